"""How the source that ran differs between the runs or jobs of a comparison."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from fitscope.comparison.cells import Group
from fitscope.recording.script_profile import SourceFile
from fitscope.recording.values import Record
from fitscope.runs.config_keys import flatten
from fitscope.schemas import Run

SourcesOf = Callable[[Run], Sequence[SourceFile]]
_MOST_SIDES = 6
_MOST_DIFF_LINES = 400
_MOST_LINES_TO_ALIGN = 5000


class FileChange(Record):
    file: str
    diff: str | None = None
    """A unified diff, with secrets masked."""
    remark: str | None = None
    """Why there is no diff, or that it is cut short."""


class CodeChanges(Record):
    """From the first run or job of a comparison to one of the others."""

    before: str
    after: str
    files: list[FileChange]
    """Empty when the source is the same."""


def code_changes(groups: Sequence[Group], sources_of: SourcesOf) -> list[CodeChanges]:
    """Scripts that share no file are different scripts, whose diff would say nothing."""
    sides = {group.side: group.runs[0] for group in reversed(groups)}
    order = list(dict.fromkeys(group.side for group in groups))[:_MOST_SIDES]
    if len(order) < 2:
        return []
    names = [sides[side].name for side in order]
    (before, old), *others = (
        (name if names.count(name) == 1 else f"{name} {side[:6]}", _texts(sides[side], sources_of))
        for name, side in zip(names, order, strict=True)
    )
    return [
        CodeChanges(before=before, after=after, files=list(_changes(old, new, before, after)))
        for after, new in others
        if any(old[file] and new.get(file) for file in old)
    ]


def _texts(run: Run, sources_of: SourcesOf) -> dict[str, str | None]:
    """A config that has keys is compared by them instead."""
    unparsed = {each.file: each.text for each in run.configs if not flatten(each.file, each.text)}
    return {each.file: each.text for each in sources_of(run)} | unparsed


def _changes(
    old: dict[str, str | None], new: dict[str, str | None], before: str, after: str
) -> Iterator[FileChange]:
    for file in sorted(old.keys() | new.keys()):
        old_text, new_text = old.get(file), new.get(file)
        if file not in old or file not in new:
            remark = f"It was recorded only for {before if file in old else after}."
            yield FileChange(file=file, remark=remark)
        elif old_text is None or new_text is None:
            yield FileChange(file=file, remark="Its source was not kept, so it may have changed.")
        elif old_text.splitlines() != new_text.splitlines():
            yield _diff(file, old_text, new_text)


@lru_cache(maxsize=64)  # A live page asks again with each epoch.
def _diff(file: str, old_text: str, new_text: str) -> FileChange:
    old, new = old_text.splitlines(), new_text.splitlines()
    if max(len(old), len(new)) > _MOST_LINES_TO_ALIGN:
        return FileChange(file=file, remark="It changed, but is too long to show how.")
    lines = difflib.unified_diff(old, new, f"a/{file}", f"b/{file}", lineterm="")
    diff = "\n".join(islice(lines, _MOST_DIFF_LINES))
    remark = f"Only the first {_MOST_DIFF_LINES} lines are shown." if next(lines, None) else None
    return FileChange(file=file, diff=diff, remark=remark)
