"""Appends events to a run's journal: one JSON object a line."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping
from typing import Any

from fitscope.probe.reporting.guarded_descriptor import GuardedDescriptor

JOURNAL_FORMAT = 1


def encode_event(event_type: str, fields: Mapping[str, Any]) -> bytes:
    event = {"type": event_type, "time": time.time(), **fields}
    text = json.dumps(event, separators=(",", ":"), allow_nan=False)
    # The first newline ends whatever a killed writer left unfinished.
    return f"\n{text}\n".encode("ascii")


class JournalWriter:
    """Safe to use from several threads and processes: each event is one appending write."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        flags = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)
        self._file = GuardedDescriptor(os.open(path, flags | os.O_CREAT, 0o600), path, flags)

    def write(self, event_type: str, /, **fields: Any) -> None:
        """Raises OSError when the disk is full, and ValueError for NaN or infinity."""
        record = encode_event(event_type, fields)
        if os.write(self.fileno(), record) < len(record):
            raise OSError("The disk is full: an event was only partly written.")

    def fileno(self) -> int:
        """Good for one use, since the script may close it."""
        return self._file.fileno()

    def close(self) -> None:
        self._file.close()
