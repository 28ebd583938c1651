"""The limits of a run's name, tags and note, and how those of a script are fitted to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

LONGEST_NAME = 200
LONGEST_NOTE = 10_000
LONGEST_TAG = 100
MOST_TAGS = 50


def split_tags(items: Iterable[str]) -> list[str]:
    tags = (" ".join(tag.split()) for item in items for tag in item.split(","))
    return list(dict.fromkeys(filter(None, tags)))


def fit_labels(name: Any, tags: Any, note: Any, warn: Callable[[str], None]) -> dict[str, Any]:
    """Too much is cut, since no server would take the run, and a label must not stop training."""
    is_several = isinstance(tags, Iterable) and not isinstance(tags, str)
    words = split_tags(map(str, tags if is_several else [] if tags is None else [tags]))
    kept = [word[:LONGEST_TAG] for word in words[:MOST_TAGS]]
    text = "" if note is None else str(note)
    if kept != words or len(text) > LONGEST_NOTE:
        warn(
            f"The labels were cut short. A run can have {MOST_TAGS} tags of {LONGEST_TAG} "
            f"characters, and a note of {LONGEST_NOTE:,}."
        )
    title = "" if name is None else str(name).strip()[:LONGEST_NAME]
    labels = {"name": title, "tags": kept, "note": text[:LONGEST_NOTE]}
    return {key: value for key, value in labels.items() if value}
