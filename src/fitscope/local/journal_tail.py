"""Keeps up with a local run's journal, so that little is left to read when the script ends."""

import threading
from contextlib import suppress
from pathlib import Path

from fitscope.journal.reader import read_events
from fitscope.local.checkpoint import Checkpoint
from fitscope.local.replay import Replay
from fitscope.notifications.troubles import find_troubles
from fitscope.recording.events import EnvironmentEvent, Event, OutputEvent
from fitscope.schemas import Run

_MOST_UNREAD_BYTES = 2**18
# A checkpoint holds every epoch, so it is saved more rarely as it grows.
_BYTES_READ_PER_SAVED = 4


class JournalTail:
    def __init__(self, journal: Path) -> None:
        self.for_doctor: list[Event] = []
        """The environment and the output."""
        self._journal, self._replay = journal, Replay()
        self._read, self._save_at = 0, _MOST_UNREAD_BYTES
        self._lock = threading.Lock()

    def keep_up(self) -> None:
        # A journal that has gone is reported when the run ends.
        with self._lock, suppress(OSError):
            if self._journal.stat().st_size - self._read > _MOST_UNREAD_BYTES:
                self._read_on()
            if self._read > self._save_at:
                size = Checkpoint(self._replay, self._read).save(self._journal)
                self._save_at = self._read + max(_MOST_UNREAD_BYTES, _BYTES_READ_PER_SAVED * size)

    def find_troubles(self) -> list[str]:
        with self._lock, suppress(OSError):
            self._read_on()
        state = self._replay.state
        return find_troubles(state, is_trial=state.fields.get("trial", False))

    def to_run(self) -> Run:
        with self._lock:
            self._read_on()
            return self._replay.to_run()

    def _read_on(self) -> None:
        for number, event in read_events(self._journal, self._read):
            self._replay.take(event)
            self._read = number
            if isinstance(event, EnvironmentEvent | OutputEvent):
                self.for_doctor.append(event)
