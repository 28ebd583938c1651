"""The source of a run's files, with each line's time beside it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fitscope.recording.script_profile import LineTime, ScriptProfile, SourceFile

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


def list_files(
    profile: ScriptProfile, sources: Sequence[SourceFile], *, whole: bool
) -> list[Listing]:
    """Costliest first. Unless `whole`, only the costliest lines and those around them."""
    times: dict[str, list[LineTime]] = defaultdict(list)
    for line in profile.lines:
        times[line.file].append(line)
    known = {source.file: source for source in sources}
    notable = [
        e for e in profile.lines[:_MOST_NOTABLE] if e.seconds > _NOTABLE_SHARE * profile.seconds
    ]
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
