"""Sends a journal to the server. Sending twice is harmless, so any failure is simply retried."""

from pathlib import Path

from fitscope.connection import Connection
from fitscope.recording.events import EndEvent, Event
from fitscope.recording.protocol import EventBatch, Receipt
from fitscope.recording.reader import read_events

_BATCH_BYTES = 2**20


class Shipper:
    def __init__(self, connection: Connection, journal: Path, run_id: str, attempt: int) -> None:
        self._connection = connection
        self._journal = journal
        self._path = f"/runs/{run_id}/attempts/{attempt}/events"
        self._received = 0

    def ship(self, *, hold_end: bool = False) -> Receipt:
        """Send all that is new, or an empty batch, which renews the lease. Raises ServerError.

        `hold_end` keeps the last event back, so that the run does not yet count as finished.
        """
        while True:
            events, more = self._next_events(hold_end)
            batch = EventBatch.model_construct(after=self._received, events=events)
            receipt = self._connection.post(self._path, batch, Receipt)
            expected = events[-1][0] if events else self._received
            self._received = receipt.received
            if receipt.deleted or (receipt.received == expected and not more):
                return receipt

    def _next_events(self, hold_end: bool) -> tuple[list[tuple[int, Event]], bool]:
        events: list[tuple[int, Event]] = []
        for number, event in read_events(self._journal, self._received):
            if hold_end and isinstance(event, EndEvent):
                break
            events.append((number, event))
            if number - self._received >= _BATCH_BYTES:
                return events, True
        return events, False
