"""`fitscope compare`: two runs or jobs, from files, the server or the local runs."""

import math
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fitscope.client.result_file import read_result
from fitscope.comparison import ComparedRuns, compare
from fitscope.comparison.cells import group_runs
from fitscope.comparison.gate import Match, match_up, unpaired
from fitscope.comparison.tuned import as_tuned, describe_proofs
from fitscope.local.stored.choice import open_results
from fitscope.recording.script_profile import SourceFile
from fitscope.schemas import Job, Run
from fitscope.schemas.tuning import TuneResult
from fitscope.units import join


class Outcome(NamedTuple):
    compared: ComparedRuns
    sentences: list[str]
    is_too_slow: bool
    why_undecided: str | None


class _Side(NamedTuple):
    runs: list[Run]
    tunings: dict[str, TuneResult]
    sources: list[SourceFile]
    """Of its first run."""


def compare_two(
    before: str, after: str, percent: float | None, say: Callable[[str], None]
) -> Outcome:
    """`percent` is how much slower B may be. Raises FitscopeError if they cannot be compared."""
    say = cache(say)  # Both sides may be local, which is said once.
    a, b = _load("A", before, say), _load("B", after, say)
    ours, theirs, tunings = a.runs, b.runs, a.tunings | b.tunings
    runs = ours + theirs
    ours, theirs = as_tuned(ours, tunings), as_tuned(theirs, tunings)
    matches, withheld = match_up(ours, theirs, as_gate=percent is not None)
    lines = [match.text for match in matches]
    if len(matches) > 1:
        lines.append("These intervals are widened, so that all hold at once with 95% confidence.")
    lines += describe_proofs(group_runs(ours + theirs), tunings)
    if left_out := unpaired(ours, theirs):
        lines.append(f"These were not compared: {join(left_out)}.")
    has_failed = percent is not None and any(match.is_slower_by(percent) for match in matches)
    # A slowdown that the undisturbed cells show stands. A pass needs every cell.
    is_undecided = percent is not None and withheld and not has_failed
    if withheld and not is_undecided:
        lines.append(withheld)
    if percent is not None and not is_undecided:
        lines.append(_describe_gate(matches, percent))
    comparison = compare(
        runs, None, None, tunings, lambda run: (a if run.name == "A" else b).sources
    )
    compared = ComparedRuns(runs=runs, comparison=comparison)
    return Outcome(compared, lines, has_failed, withheld if is_undecided else None)


def _load(letter: str, name: str, say: Callable[[str], None]) -> _Side:
    """Named by their letter, and kept apart even where one file is a copy of the other."""
    runs, tuning, sources = _read(name, say)
    for run in runs:
        run.name, run.id = letter, f"{letter}-{run.id}"
        run.job_id = run.job_id and f"{letter}-{run.job_id}"
    if tuning is None or not runs:
        return _Side(runs, {}, sources)
    for side in (side for each in tuning.finalists for side in (each.before, each.after)):
        side.run_ids = [f"{letter}-{run_id}" for run_id in side.run_ids]
    return _Side(runs, {runs[0].job_id or "": tuning}, sources)


def _read(
    name: str, say: Callable[[str], None]
) -> tuple[list[Run], TuneResult | None, list[SourceFile]]:
    if not re.fullmatch(r"[0-9a-f]{12}", name) or Path(name).exists():
        return *read_result(Path(name)), []
    client = open_results(say, name)
    if not isinstance(item := client.find(name), Job):
        return [item], None, client.sources(item)
    tuning = item.result if isinstance(item.result, TuneResult) else TuneResult()
    runs = client.whole_job(item).runs
    return runs, tuning if item.kind == "tune" else None, client.sources(runs[0])


def _describe_gate(matches: list[Match], percent: float) -> str:
    if any(match.is_slower_by(percent) for match in matches):
        return f"Failed: B is more than {percent:g}% slower, with 95% confidence."
    worst = max(1 / match.ratio.interval[0] for match in matches)
    if worst <= 1 + percent / 100:
        return f"Passed: B is not more than {percent:g}% slower."
    return (
        f"Passed: B is not shown to be more than {percent:g}% slower. These runs cannot rule out "
        f"that it is {math.ceil(100 * (worst - 1))}% slower. Add repeats to narrow that."
    )
