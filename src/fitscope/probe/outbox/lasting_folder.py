"""A run's folder that takes events after the run's end, for `fitscope.log` after a fit."""

from __future__ import annotations

import atexit
import os
import shutil
import threading
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fitscope.errors import FitscopeError
from fitscope.probe.outbox.data_folder import KEPT, OUTBOX, make_folder_in
from fitscope.probe.outbox.folder import OutboxFolder
from fitscope.probe.outbox.ownership import own
from fitscope.probe.reporting.journal import encode_event

_PATIENCE_SECONDS = 1
_PATIENCE_AT_EXIT_SECONDS = 3


class LastingFolder(OutboxFolder):
    """Whoever delivers a journal removes it, so this keeps a copy in memory, to put back.

    The server knows which events it has, and takes only the new ones.
    """

    def __init__(
        self,
        home: Path,
        script: str,
        labels: Mapping[str, Any],
        warn: Callable[[str], None],
    ) -> None:
        self.send: Callable[[], bool] = bool
        """Tries to deliver the journal, and says whether it is no longer needed."""
        self._home, self._warn = home, warn
        self._lock = threading.Lock()
        self._copy: bytes | None = None
        self._since_copy = bytearray()
        self._has_news = self._is_delivering = False
        super().__init__(home, "callback", script, labels)

    def release(self) -> None:
        self._keep_copy()
        super().release()

    def remove(self) -> None:
        self._keep_copy()
        super().remove()

    def write_after_end(self, event_type: str, /, **fields: Any) -> None:
        """It waits only briefly, since whoever holds the folder may wait for a silent server."""
        record = encode_event(event_type, fields)
        with self._lock:
            flags = os.O_WRONLY | os.O_APPEND  # It must not make a journal with no beginning.
            with suppress(FileNotFoundError), open(os.open(self.journal, flags), "ab") as file:
                file.write(record)
            if self._copy is not None:
                self._since_copy += record
            was_delivering, self._is_delivering, self._has_news = self._is_delivering, True, True
        if not was_delivering:
            thread = threading.Thread(target=self._deliver, name="fitscope-delivery", daemon=True)
            thread.start()
            thread.join(_PATIENCE_SECONDS)
            if thread.is_alive():
                atexit.register(thread.join, _PATIENCE_AT_EXIT_SECONDS)

    def _keep_copy(self) -> None:
        with self._lock, suppress(OSError):
            if self._copy is None:
                self._copy = zlib.compress(self.journal.read_bytes(), 1)

    def _deliver(self) -> None:
        while self._take_news():
            try:
                while not self._put_back_and_send():
                    pass
            except (FitscopeError, OSError) as error:
                self._warn(f"A logged figure was not kept: {error}")

    def _take_news(self) -> bool:
        with self._lock:
            self._is_delivering, self._has_news = self._has_news, False
            return self._is_delivering

    def _put_back_and_send(self) -> bool:
        """False if another process delivered the folder, and removed it, while this waited."""
        if (self._home / KEPT / self.run_id).exists():
            raise FitscopeError("The server would not take its run.")
        make_folder_in(self._home, OUTBOX, self.run_id)
        with suppress(FileNotFoundError), own(self.path):
            self._put_back()
            if self.send():
                shutil.rmtree(self.path, ignore_errors=True)
            return True
        return False

    def _put_back(self) -> None:
        with self._lock:
            if self.journal.exists():
                return
            if self._copy is None:
                raise FitscopeError("Its run's journal has gone.")
            draft = self.path / "draft"  # Half a journal would pass for an interrupted run.
            draft.touch(0o600)
            draft.write_bytes(zlib.decompress(self._copy) + self._since_copy)
            draft.replace(self.journal)
