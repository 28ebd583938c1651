"""`fitscope compare`: two runs or jobs, from files or from the server."""

import math
import re
from pathlib import Path

from fitscope.analysis.comparison import ComparedRuns, compare
from fitscope.analysis.comparison.gate import Match, match_up, unpaired
from fitscope.analysis.comparison.wording import join
from fitscope.cli.outputs import check_writable
from fitscope.cli.results import Files, deliver
from fitscope.client import Client
from fitscope.client.result_file import read_result
from fitscope.errors import FitscopeError
from fitscope.schemas import Job, Run


def compare_two(before: str, after: str, fail_slower: str | None, files: Files) -> bool:
    """Returns whether the gate fails. Raises FitscopeError if they cannot be compared."""
    percent = None if fail_slower is None else _read_percent(fail_slower)
    check_writable(*files.values(), inputs=(before, after))
    ours, theirs = _as_side("A", _load(before)), _as_side("B", _load(after))
    matches = match_up(ours, theirs, as_gate=percent is not None)
    lines = [f"B against A. {match.text}." for match in matches]
    if left_out := unpaired(ours, theirs):
        lines.append(f"Not compared: {join(left_out, '; ')}.")
    if percent is not None:
        lines.append(_describe_gate(matches, percent))
    runs = ours + theirs
    deliver(ComparedRuns(runs=runs, comparison=compare(runs)), lines, files, with_verdict=False)
    return percent is not None and any(match.is_slower_by(percent) for match in matches)


def _read_percent(text: str) -> float:
    try:
        if 0 <= (percent := float(text.strip().removesuffix("%"))) < math.inf:
            return percent
    except ValueError:
        pass
    raise FitscopeError(f"--fail-slower takes a percentage, such as 5, and not “{text[:40]}”.")


def _load(name: str) -> list[Run]:
    if not re.fullmatch(r"[0-9a-f]{12}", name) or Path(name).exists():
        return read_result(Path(name))
    with Client() as client:
        item = client.find(name)
        return client.whole_job(item).runs if isinstance(item, Job) else [item]


def _as_side(letter: str, runs: list[Run]) -> list[Run]:
    """Named by their letter, and kept apart even where one file is a copy of the other."""
    for run in runs:
        run.name, run.id = letter, f"{letter}-{run.id}"
        run.job_id = run.job_id and f"{letter}-{run.job_id}"
    return runs


def _describe_gate(matches: list[Match], percent: float) -> str:
    if any(match.is_slower_by(percent) for match in matches):
        return f"Failed: B is more than {percent:g}% slower, with 95% confidence."
    worst = max(1 / match.ratio.interval[0] for match in matches)
    if worst <= 1 + percent / 100:
        return f"Passed: B is not more than {percent:g}% slower."
    return (
        f"Passed: B is not shown to be more than {percent:g}% slower. These runs cannot rule out "
        f"{100 * (worst - 1):.0f}%; more repeats narrow that."
    )
