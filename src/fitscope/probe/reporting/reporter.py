"""Sends events without ever costing the script its training."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol


def say(message: str) -> None:
    with contextlib.suppress(Exception):  # the script may have closed or replaced the stream
        print(f"fitscope: {message}", file=sys.stderr)


class EventSink(Protocol):
    def write(self, event_type: str, /, **fields: Any) -> None: ...


class Reporter:
    """Passes events to a sink. It never raises, and is silent in the script's forked children."""

    def __init__(self, sink: EventSink | None) -> None:
        self.listeners: list[Callable[[str, Mapping[str, Any]], None]] = []
        """They hear of each event before it is written."""
        self._sink = sink
        self._process_id = os.getpid()
        self._notices: set[str] = set()
        self._lost_events = 0
        self._warned = False

    @property
    def in_own_process(self) -> bool:
        return os.getpid() == self._process_id

    @property
    def is_closed(self) -> bool:
        return self._sink is None

    def write(self, event_type: str, /, **fields: Any) -> None:
        sink = self._sink
        if sink is None or not self.in_own_process:
            return
        try:
            for listen in self.listeners:
                listen(event_type, fields)
            self._report_losses(sink)
            sink.write(event_type, **fields)
        except Exception as error:
            self._lost_events += 1
            self.warn(f"Could not write to the journal: {error}")

    def close(self) -> None:
        """Whatever is reported after the run's end is dropped."""
        sink, self._sink = self._sink, None
        if sink is not None and self.in_own_process:
            with contextlib.suppress(OSError):
                self._report_losses(sink)

    def _report_losses(self, sink: EventSink) -> None:
        if self._lost_events:
            message = f"{self._lost_events} events could not be written, and are missing."
            sink.write("notice", message=message)
            self._lost_events = 0

    def notice(self, message: str) -> None:
        """Sent once, however many fits give rise to it."""
        if message not in self._notices:
            self._notices.add(message)
            self.write("notice", message=message)

    def warn(self, message: str) -> None:
        """Only the first warning is printed, since the output belongs to the script."""
        if self._warned or not self.in_own_process:
            return
        self._warned = True
        say(f"{message} (training goes on)")

    def broke(self, consequence: str, error: Exception) -> None:
        cause = f"{type(error).__name__}: {error}"
        message = f"{consequence}, because fitscope's measuring code failed: {cause}"[:500]
        self.warn(message)
        self.notice(message)

    @contextlib.contextmanager
    def guard(self, consequence: str) -> Iterator[None]:
        """Turns an error of the probe's own into a notice that starts with `consequence`."""
        try:
            yield
        except Exception as error:
            self.broke(consequence, error)
