"""A local run's place in the outbox, with the journal that it begins there."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn

from fitscope.errors import FitscopeError
from fitscope.probe.outbox.data_folder import OUTBOX, make_folder_in
from fitscope.probe.outbox.labels import LONGEST_NAME
from fitscope.probe.outbox.ownership import mark_node, own
from fitscope.probe.outbox.run_priority import claim_for_run
from fitscope.probe.reporting.journal import JOURNAL_FORMAT, JournalWriter

JOURNAL = "journal.jsonl"
_RESERVE_BYTES = 2**17


class OutboxFolder:
    def __init__(self, home: Path, source: str, script: str, details: Mapping[str, Any]) -> None:
        """`details` are more fields of `begin`. Raises FitscopeError if nothing can be recorded."""
        self.run_id = os.urandom(6).hex()
        self.path = make_folder_in(home, OUTBOX, self.run_id)
        self.journal = self.path / JOURNAL
        self._reserve = self.path / "reserve"
        self._held = ExitStack()
        identity = {"run_id": self.run_id, "attempt": 1, "source": source}
        names = dict.fromkeys(("script", "name"), script[:LONGEST_NAME])
        try:
            self._held.enter_context(own(self.path))
            self._held.enter_context(claim_for_run(home))
            mark_node(self.path)
            self._reserve.write_bytes(bytes(_RESERVE_BYTES))
            self.writer = JournalWriter(self.journal)
            self._held.callback(self.writer.close)
            self.writer.write("begin", format=JOURNAL_FORMAT, **{**identity, **names, **details})
        except OSError as error:
            self.give_up(error)

    def give_up(self, error: OSError) -> NoReturn:
        self.remove()
        raise FitscopeError(f"Cannot write to {self.path.parent}: {error.strerror}.") from None

    def make_room(self) -> None:
        """So that the run's end can be written even if the disk has filled."""
        with suppress(OSError):
            self._reserve.unlink()

    def release(self) -> None:
        """From now on, any server or command may deliver it."""
        self._held.close()

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.release()
