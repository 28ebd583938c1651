"""The source of a run's files, with each line's time beside it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fitscope.recording.script_profile import (
    LineSummary,
    LineTime,
    PhaseSeconds,
    ScriptProfile,
    SourceFile,
)

_NOTABLE_SHARE = 0.01
_LINES_AROUND = 2
_MOST_NOTABLE = 12


class ListedLine(NamedTuple):
    number: int
    text: str
    own: LineTime | None
    """On the script's own thread."""
    background_seconds: float
    follows_gap: bool


class Listing(NamedTuple):
    file: str
    reason: str | None
    lines: list[ListedLine]
    is_notable: bool
    """True when it has one of the costliest lines."""


def by_line(summary: LineSummary) -> list[LineTime]:
    """Costliest first. A line's lambdas and comprehensions, which are timed apart, join it."""
    joined: dict[tuple[str, int, bool], LineTime] = {}
    for each in summary.lines:
        key = each.file, each.line, each.in_background
        joined[key] = _add(joined[key], each) if key in joined else each
    return sorted(joined.values(), key=lambda line: -line.seconds)


def _add(line: LineTime, other: LineTime) -> LineTime:
    waits = [each.waiting_seconds for each in (line, other) if each.waiting_seconds is not None]
    phases = {name: seconds + getattr(other.phases, name) for name, seconds in line.phases}
    return line.model_copy(
        update={
            "seconds": line.seconds + other.seconds,
            "waiting_seconds": sum(waits) if waits else None,
            "phases": PhaseSeconds(**phases),
        }
    )


def list_files(
    profile: ScriptProfile, sources: Sequence[SourceFile], *, whole: bool
) -> list[Listing]:
    """Costliest first. Unless `whole`, only the costliest lines and those around them."""
    times: dict[str, list[LineTime]] = defaultdict(list)
    timed = by_line(profile)
    for line in timed:
        times[line.file].append(line)
    known = {source.file: source for source in sources}
    notable = [e for e in timed[:_MOST_NOTABLE] if e.seconds > _NOTABLE_SHARE * profile.seconds]
    listings = []
    for file in dict.fromkeys([*times, *known]):
        source = known.get(file) or SourceFile(file=file, reason="Its source was not kept.")
        texts = (
            dict(enumerate(source.text.removesuffix("\n").split("\n"), 1)) if source.text else {}
        )
        texts = {each.line: each.text or "" for each in times[file]} | texts
        around = range(-_LINES_AROUND, _LINES_AROUND + 1)
        near = {each.line + step for each in notable if each.file == file for step in around}
        if shown := {line: text for line, text in texts.items() if whole or line in near}:
            lines = _list_lines(shown, times[file])
            listings.append(Listing(file, source.reason, lines, is_notable=bool(near)))
    return listings


def _list_lines(texts: dict[int, str], times: list[LineTime]) -> list[ListedLine]:
    own = {each.line: each for each in times if not each.in_background}
    others = {each.line: each.seconds for each in times if each.in_background}
    first = min(texts)
    return [
        ListedLine(n, texts[n], own.get(n), others.get(n, 0), n != first and n - 1 not in texts)
        for n in sorted(texts)
    ]
