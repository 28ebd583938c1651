"""Looks once a second whether training has moved. It hears of progress, and never of a step."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from types import FrameType
from typing import Any

from fitscope.probe.hangs import stuck_line
from fitscope.probe.hangs.patience import DEFAULT_SECONDS, Patience
from fitscope.probe.lines.stacks import Stack, StackReader
from fitscope.probe.reporting.reporter import Reporter
from fitscope.probe.session import Session
from fitscope.probe.ticker import Tick, Ticker
from fitscope.probe.training.calls import MEASURED_NOW

_LOOK_SECONDS = 1.0
_LONGEST_TICK_SECONDS = 2.0
"""A longer one means that the machine slept or the process was stopped, which is no hang."""
_DYING_SECONDS = 5.0
"""Ctrl-C ends a fit too, so the script must outlive a fit that hung for that to be over."""
_MOST_KEPT = 10


class HangWatch:
    """Make it on the script's own thread. It ends when its reporter is closed."""

    def __init__(self, reporter: Reporter, seconds: float | None, *, with_text: bool) -> None:
        self._reporter, self._with_text = reporter, with_text
        self._patience = Patience(seconds or DEFAULT_SECONDS)
        self._stacks = StackReader()
        self._lock = threading.RLock()
        self._thread = threading.get_ident()
        self._open_fits: dict[int, int] = {}
        """The thread of each."""
        self._last_fit = 0
        self._epoch: int | None = None
        self._hangs: list[dict[str, Any]] = []
        self._is_hung = False
        self._seconds_outside = 0.0
        reporter.listeners.append(self._follow)
        self._ticker = Ticker(self._look, lambda: _LOOK_SECONDS, self._give_up)

    def _follow(self, event_type: str, fields: Mapping[str, Any]) -> None:
        if event_type == "progress":
            with self._lock:
                self._end_hang()
                self._patience.follow(fields)
        elif event_type == "epoch" and not fields.get("partial"):
            with self._lock:  # epochs of milliseconds may pass without a word of progress
                self._epoch, self._patience.has_stepped = fields["epoch"], True
        elif event_type == "fit" and fields["fit"] > self._last_fit:
            with self._lock:
                self._end_hang()
                if not self._open_fits:
                    self._patience.begin_training()
                self._last_fit, self._epoch = fields["fit"], None
                self._open_fits[fields["fit"]] = threading.get_ident()
        elif event_type == "fit_end":
            with self._lock:
                self._open_fits.pop(fields["fit"], None)

    def _look(self, tick: Tick) -> None:
        if self._reporter.is_closed:
            self._ticker.stop()
            return
        seconds = min(tick.seconds, _LONGEST_TICK_SECONDS)
        with self._lock:
            thread = next(reversed(self._open_fits.values()), self._thread)
            own = tick.frames.pop(thread, None)
            stack = own and self._stacks.read(own, in_background=False)
            if own is None or stack is None or not self._is_training(own):
                self._rest(seconds, is_script_going=bool(stack and stack.places))
                return
            self._seconds_outside = 0.0
            patience = self._patience
            patience.has_stepped &= bool(self._open_fits)
            patience.pass_time(
                seconds,
                tick.seconds - tick.idle_seconds,
                is_saving=stuck_line.is_saving(own),
                runs_model=stuck_line.runs_model(stack),
            )
            if not self._is_hung and (patience.waits_too_long or patience.works_too_long):
                self._begin_hang(stack, tick)

    def _is_training(self, own: FrameType) -> bool:
        if not self._open_fits:  # Keras fetches a batch before it calls any hook
            return stuck_line.is_in_fit(own)
        if Session.current is not None and Session.current.is_in_marked_loop:
            return bool(MEASURED_NOW)  # after a marked epoch, nothing says whether another follows
        # A meter that broke reports no more progress.
        return all(getattr(each, "active", True) for each in tuple(MEASURED_NOW))

    def _rest(self, seconds: float, *, is_script_going: bool) -> None:
        self._seconds_outside += seconds * is_script_going
        if self._seconds_outside > _DYING_SECONDS:
            self._end_hang()
        if not self._is_hung:
            self._patience.restart()

    def _begin_hang(self, stack: Stack, tick: Tick) -> None:
        patience = self._patience
        hang = {
            "number": self._hangs[-1]["number"] + 1 if self._hangs else 1,
            "since": time.time() - patience.silent_seconds,
            "seconds": patience.silent_seconds,
            "is_waiting": patience.waits_too_long,
            "after_epoch": self._epoch if self._open_fits else None,
            **stuck_line.locate(
                self._stacks, stack, tick.frames.values(), with_text=self._with_text
            ),
        }
        self._hangs, self._is_hung = [*self._hangs, hang][-_MOST_KEPT:], True
        self._reporter.write("evidence", hangs=self._hangs)

    def _end_hang(self) -> None:
        if self._is_hung:
            self._is_hung = False
            self._hangs[-1].update(is_over=True, seconds=self._patience.silent_seconds)
            self._reporter.write("evidence", hangs=self._hangs)

    def _give_up(self, error: Exception) -> None:
        self._reporter.broke("A hang would not have been noticed", error)
