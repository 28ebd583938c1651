"""Sends a journal to the server. Sending twice is harmless, so any failure is simply retried."""

from pathlib import Path

from fitscope.connection import Connection
from fitscope.journal.reader import read_events
from fitscope.recording.events import EndEvent, Event
from fitscope.recording.protocol import EventBatch, Receipt, is_packable

BATCH_EVENTS = 10_000
_BATCH_BYTES = 2**20
"""Of the events that are not packed, which take far longer to store."""


class Shipper:
    def __init__(self, connection: Connection, journal: Path, run_id: str, attempt: int) -> None:
        self._connection = connection
        self._journal = journal
        self._path = f"/runs/{run_id}/attempts/{attempt}/events"
        self._received = 0
        self._is_heard = True
        self._farewell: Receipt | None = None

    def catch_up(self) -> int:
        """Skips what the server has already, and returns the number of its last event."""
        self._received = self._connection.post(self._path, EventBatch(after=0), Receipt).received
        return self._received

    def ship(self, *, hold_end: bool = False) -> Receipt:
        """Send all that is new, or an empty batch, which renews the lease. Raises ServerError.

        `hold_end` keeps the last event back, so that the run does not yet count as finished.
        """
        while self._farewell is None:  # Starting again would bring a deleted local run back.
            # While the server is away, each try must cost little: ask with one event only.
            events, more = self._next_events(hold_end, BATCH_EVENTS if self._is_heard else 1)
            self._is_heard = False
            batch = EventBatch.pack(self._received, events)
            receipt = self._connection.post(self._path, batch, Receipt)
            self._is_heard = True
            expected = events[-1][0] if events else self._received
            self._received = receipt.received
            if receipt.deleted:
                self._farewell = receipt
            elif receipt.received == expected and not more:
                return receipt
        return self._farewell

    def _next_events(self, hold_end: bool, most: int) -> tuple[list[tuple[int, Event]], bool]:
        events: list[tuple[int, Event]] = []
        size, start = 0, self._received
        for number, event in read_events(self._journal, self._received):
            if hold_end and isinstance(event, EndEvent):
                break
            events.append((number, event))
            size, start = size + (0 if is_packable(event) else number - start), number
            if len(events) >= most or size >= _BATCH_BYTES:
                return events, True
        return events, False
