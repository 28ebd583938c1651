"""Temporary replacements for an object's attributes."""

from __future__ import annotations

from typing import Any

_ABSENT = object()


class Patches:
    """Writes straight to `__dict__`, so that Keras does not track or save the replacements."""

    def __init__(self) -> None:
        self._made: list[tuple[dict[str, Any], str, Any]] = []

    def set(self, target: Any, name: str, value: Any) -> None:
        attributes = vars(target)
        self._made.append((attributes, name, attributes.get(name, _ABSENT)))
        attributes[name] = value

    def undo(self) -> None:
        while self._made:
            attributes, name, previous = self._made.pop()
            if previous is _ABSENT:
                attributes.pop(name, None)
            else:
                attributes[name] = previous
