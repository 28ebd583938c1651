"""Applies CUDA_VISIBLE_DEVICES, which NVML ignores, by CUDA's rules."""

from collections.abc import Sequence
from typing import NamedTuple


class Selection(NamedTuple):
    uuids: list[str]
    invalid_entry: str | None = None  # The entry that ended the list early.


def select_visible(uuids: Sequence[str], setting: str | None) -> Selection:
    """The cards that the setting leaves visible, in the order in which it names them."""
    if setting is None:
        return Selection(list(uuids))
    visible: list[str] = []
    for entry in (part.strip() for part in setting.split(",")):
        uuid = _resolve(entry, uuids)
        if uuid is None:
            return Selection(visible, entry)
        if uuid not in visible:
            visible.append(uuid)
    return Selection(visible)


def _resolve(entry: str, uuids: Sequence[str]) -> str | None:
    if entry.startswith("GPU-"):
        matches = [uuid for uuid in uuids if uuid.lower().startswith(entry.lower())]
        return matches[0] if len(matches) == 1 else None
    try:
        index = int(entry)
    except ValueError:
        return None
    return uuids[index] if 0 <= index < len(uuids) else None
