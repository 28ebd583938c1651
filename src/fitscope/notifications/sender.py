"""Sends a process's own messages in the background, where no server does it."""

import atexit
import multiprocessing
import os
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from functools import cache

from fitscope.notifications import pacing
from fitscope.notifications.destinations import (
    NO_ANSWER,
    PATIENCE_SECONDS,
    Destination,
    find_destinations,
)
from fitscope.notifications.message import Message


class Sender:
    def __init__(self, urls: str | None, allowance: int) -> None:
        """It loads Apprise now, so that this disturbs no timing and a bad URL shows at once."""
        self._lines = []
        for each in find_destinations(urls):
            if each.fault:
                _warn(f"FITSCOPE_NOTIFY cannot use {each.label}. {each.fault}")
            else:
                self._lines.append(_Line(each, allowance))
        self.destination_ids = [line.destination.id for line in self._lines]
        self._process_id = os.getpid()
        atexit.register(self.finish)
        if self._lines and multiprocessing.parent_process():
            threading.Thread(
                target=self._finish_in_child, name="fitscope-notify", daemon=False
            ).start()

    def send(self, event: str, message: Message) -> None:
        for line in self._lines:
            line.add(event, message)

    def finish(self) -> None:
        """For the process's last moment. What was held back goes now, within a bounded wait."""
        if os.getpid() != self._process_id:
            return
        deadline = time.monotonic() + PATIENCE_SECONDS
        for line in self._lines:
            line.hurry()
        with suppress(KeyboardInterrupt):
            for line in self._lines:
                line.wait(deadline - time.monotonic())

    def _finish_in_child(self) -> None:
        """A child of `multiprocessing` runs no exit handlers, but does wait for its threads."""
        threading.main_thread().join()
        self.finish()


def sender_for(urls: str | None, source: str) -> Sender:
    """A process's runs share one, and so its allowance. A forked child has none of its threads."""
    return _sender(urls, pacing.allowance(source), os.getpid())


def finish_sending() -> None:
    """For a process that will not run its exit handlers."""
    for sender in _SENDERS:
        sender.finish()


_SENDERS: list[Sender] = []


@cache
def _sender(urls: str | None, allowance: int, _process_id: int) -> Sender:
    _SENDERS.append(Sender(urls, allowance))
    return _SENDERS[-1]


class _Line:
    """One destination's messages. It has a thread only while some wait."""

    def __init__(self, destination: Destination, allowance: int) -> None:
        self.destination, self._allowance = destination, allowance
        self._waiting: dict[str, list[Message]] = {}
        self._sent_at: defaultdict[str, list[float]] = defaultdict(list)
        self._changed = threading.Condition()
        self._is_sending = self._is_hurried = self._is_given_up = False

    def add(self, event: str, message: Message) -> None:
        with self._changed:
            self._waiting.setdefault(event, []).append(message)
            self._is_given_up = False
            if not self._is_sending:
                threading.Thread(target=self._send_all, name="fitscope-notify", daemon=True).start()
                self._is_sending = True
            self._changed.notify_all()

    def hurry(self) -> None:
        with self._changed:
            self._is_hurried = True
            self._changed.notify_all()

    def wait(self, seconds: float) -> None:
        with self._changed:
            if not self._changed.wait_for(
                lambda: self._is_given_up or not self._is_sending, seconds
            ):
                self._is_given_up = True
                self._report(NO_ANSWER)

    def _send_all(self) -> None:
        while message := self._take_next():
            if fault := self.destination.send(message):
                self._report(fault)

    def _take_next(self) -> Message | None:
        with self._changed:
            while self._waiting:
                now = time.monotonic()
                turns = {
                    event: pacing.next_turn(self._sent_at[event], len(held), self._allowance, now)
                    for event, held in self._waiting.items()
                }
                event = min(turns, key=lambda each: turns[each].at)
                at, covers = turns[event]
                if at <= now or self._is_hurried:
                    held = self._waiting[event]
                    taken, held[:] = held[:covers], held[covers:]
                    if not held:
                        del self._waiting[event]
                    self._sent_at[event] = [*self._sent_at[event][-self._allowance :], now]
                    return pacing.gather(taken, len(taken))
                self._changed.wait(at - now)
            self._is_sending = False
            self._changed.notify_all()
            return None

    def _report(self, fault: str) -> None:
        _warn(f"A notification to {self.destination.label} failed. {fault}")


def _warn(message: str) -> None:
    with suppress(OSError, ValueError):  # The script may have closed the stream.
        print(f"fitscope: {message}", file=sys.stderr, flush=True)
