"""Which lines gained or lost time. Their numbers shift, so they are matched through the diff."""

import math
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

from fitscope.comparison.student_t import t_quantile
from fitscope.proving.pairs import Pair, missing_seconds, script_epochs, whole_seconds
from fitscope.recording.proving import Hunk, Revisions
from fitscope.recording.script_profile import LineTime
from fitscope.schemas import Run
from fitscope.schemas.proving import CodeTime, LineChange
from fitscope.tuning.measures import whole_epochs

_MOST_CHANGES = 10
_LEAST_SHARE = 0.01
_LEAST_SECONDS = 0.05
_CONFIDENCE = 0.975

_Key = tuple[str, bool, str, int]
"""The file, whether it ran in the background, and a line of the base or the number of a hunk."""


@dataclass
class _Code:
    """One side of a line or of a hunk."""

    by_pair: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    costliest: LineTime | None = None

    def add(self, pair: int, line: LineTime, seconds: float) -> None:
        self.by_pair[pair] += seconds
        if self.costliest is None or line.seconds > self.costliest.seconds:
            self.costliest = line

    def describe(self, pairs: int) -> CodeTime | None:
        if (line := self.costliest) is None:
            return None
        seconds = sum(self.by_pair.values()) / pairs
        return CodeTime(file=line.file, line=line.line, text=line.text, seconds=seconds)


def line_changes(pairs: Sequence[Pair], revisions: Revisions) -> list[LineChange]:
    """Only those that stand out from the noise between pairs."""
    pairs = [pair for pair in pairs if all(run.evidence.lines for run in pair)]
    if len(pairs) < 2:
        return []
    found: dict[_Key, list[_Code]] = defaultdict(lambda: [_Code(), _Code()])
    for number, pair in enumerate(pairs):
        for side, run in enumerate(pair):
            epochs = script_epochs(run) or len(whole_epochs(pairs[0].base))
            for line, seconds in _whole_script(run, epochs):
                found[_key(line, side, revisions)][side].add(number, line, seconds)
    _join_moved(found)
    whole = fmean(whole_seconds(pair.base) or 0 for pair in pairs)
    least = max(_LEAST_SECONDS, _LEAST_SHARE * whole)
    changes = []
    for (_, in_background, _, _), (before, after) in found.items():
        savings = [before.by_pair[n] - after.by_pair[n] for n in range(len(pairs))]
        if abs(saved := fmean(savings)) > max(least, _noise(savings)):
            change = LineChange(
                base=before.describe(len(pairs)),
                candidate=after.describe(len(pairs)),
                saved_seconds=saved,
                in_background=in_background,
            )
            changes.append(change)
    return sorted(changes, key=lambda each: -abs(each.saved_seconds))[:_MOST_CHANGES]


def _whole_script(run: Run, epochs: int) -> list[tuple[LineTime, float]]:
    """With steady time stretched to that many epochs, as the whole time is."""
    if (summary := run.evidence.lines) is None:
        return []
    steady = summary.phases.steady
    more = max(-1, missing_seconds(run, epochs) / steady) if steady else 0
    return [(line, line.seconds + more * line.phases.steady) for line in summary.lines]


def _key(line: LineTime, side: int, revisions: Revisions) -> _Key:
    shift = 0
    for number, hunk in enumerate(_hunks_of(line.file, revisions)):
        start, end = hunk[2 * side : 2 * side + 2]
        if line.line < start:
            break
        if line.line < end:
            return line.file, line.in_background, "hunk", number
        shift = hunk.base_end - end
    return line.file, line.in_background, "line", line.line + shift


def _hunks_of(file: str, revisions: Revisions) -> list[Hunk]:
    """A file is named from the script's folder, or else from the folder above its package."""
    beside = posixpath.join(posixpath.dirname(revisions.script), file)
    if beside in revisions.hunks or beside == revisions.script:
        return revisions.hunks.get(beside, [])
    alike = [hunks for path, hunks in revisions.hunks.items() if f"/{path}".endswith(f"/{file}")]
    return alike[0] if len(alike) == 1 else []


def _join_moved(found: dict[_Key, list[_Code]]) -> None:
    """A diff shows a line that moved, or whose file was renamed, as removed and added."""
    removed = {
        (before.costliest.text, key[1]): key
        for key, (before, after) in found.items()
        if before.costliest and before.costliest.text and not after.costliest
    }
    for key, sides in list(found.items()):
        old, new = (each.costliest for each in sides)
        if new and not old and (origin := removed.pop((new.text or "", key[1]), None)):
            sides[0] = found.pop(origin)[0]


def _noise(savings: Sequence[float]) -> float:
    count = len(savings)
    return t_quantile(count - 1, _CONFIDENCE) * stdev(savings) / math.sqrt(count)
