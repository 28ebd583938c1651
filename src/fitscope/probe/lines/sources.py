"""The text of the user's files, as it was when they ran."""

from __future__ import annotations

import linecache
import os
import time
import tokenize
from typing import Any, NamedTuple, Protocol

from fitscope.probe.launch import stand_ins

LARGEST_FILE_BYTES = 500_000
_MOST_CHARACTERS = 2_000_000
_MOST_FILES = 200
_CHANGED = "It changed after the script began, so its lines may have moved."


class _Source(NamedTuple):
    text: str | None
    reason: str | None = None


class _Writer(Protocol):
    def write(self, event_type: str, /, **fields: Any) -> object: ...


class Sources:
    def __init__(self, reporter: _Writer, began_at: float | None = None) -> None:
        """`began_at` is for a script that began earlier."""
        self._reporter = reporter
        self._began_at, self._is_late = began_at or time.time(), began_at is not None
        self._read: dict[str, _Source] = {}
        self._sent: set[str] = set()

    def text_of(self, path: str) -> str | None:
        """The first reading stands, whatever becomes of the file."""
        if path not in self._read and len(self._read) < _MOST_FILES:
            self._read[path] = self._load(path)
        return self._read[path].text if path in self._read else None

    def send(self, name: str, path: str) -> None:
        if name not in self._sent:
            self.text_of(path)
            if path in self._read:
                self._sent.add(name)
                self._reporter.write("source", file=name, **self._read[path]._asdict())

    def add_texts(self, lines: list[dict[str, Any]], paths: dict[str, str]) -> None:
        for line in lines:
            text = self.text_of(paths.get(line["file"], "")) or ""
            found = text.split("\n", line["line"])[line["line"] - 1 : line["line"]]
            line["text"] = "".join(found).strip() or None

    def _load(self, path: str) -> _Source:
        if sum(len(each.text or "") for each in self._read.values()) > _MOST_CHARACTERS:
            return _Source(None, "The run has more source than is kept.")
        try:
            facts = os.stat(path)
            # Over hours, a file may be replaced by one that keeps an older time, as rsync's do.
            if (facts.st_ctime if self._is_late else facts.st_mtime) > self._began_at:
                return _Source(None, _CHANGED)
            stand_in = stand_ins.CONTENTS.get(os.path.realpath(path))
            if (len(stand_in) if stand_in else facts.st_size) > LARGEST_FILE_BYTES:
                return _Source(None, "It is too large to keep.")
            with tokenize.open(path) as file:
                return _Source(file.read())
        except (OSError, SyntaxError, ValueError):  # a notebook keeps its cells in memory
            is_cell = not os.path.exists(path)
            text = "".join(linecache.getlines(path))[:LARGEST_FILE_BYTES] if is_cell else ""
            return _Source(text) if text else _Source(None, "Its source could not be read.")
