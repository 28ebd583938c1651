"""Appends events to a run's journal: one JSON object a line."""

from __future__ import annotations

import json
import os
import time
from typing import Any


class JournalWriter:
    """Safe to use from several threads and processes: each event is one appending write."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
        self._descriptor = os.open(path, flags, 0o600)

    def write(self, event_type: str, /, **fields: Any) -> None:
        """Raises OSError when the disk is full, and ValueError for NaN or infinity."""
        event = {"type": event_type, "time": time.time(), **fields}
        text = json.dumps(event, separators=(",", ":"), allow_nan=False)
        # The first newline ends whatever a killed writer left unfinished.
        record = f"\n{text}\n".encode("ascii")
        if os.write(self._descriptor, record) < len(record):
            raise OSError("The disk is full: an event was only partly written.")

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        os.close(self._descriptor)
