"""Measures a fit, and counts its step's work at a moment that no epoch's time includes."""

from __future__ import annotations

import weakref
from time import perf_counter
from typing import Any

from fitscope.probe.backends import Backend
from fitscope.probe.capacity.own_time import OwnTime
from fitscope.probe.capacity.step_cost import count_step
from fitscope.probe.epoch_report import EpochTally
from fitscope.probe.fit_description import FitDescription
from fitscope.probe.fit_meter import EARLY_CALLS, FitMeter

_MOST_COUNTS = 4
_LONG_EPOCH_SECONDS = 5.0


class CountedSteps:
    """One for each run, which may compile thousands of models."""

    def __init__(self, own_time: OwnTime) -> None:
        self.own_time = own_time
        self._count = 0
        self._sizes: weakref.WeakKeyDictionary[Any, set[int | None]] = weakref.WeakKeyDictionary()

    def count(self, fit: FitDescription, backend: Backend, batch_size: int | None) -> None:
        def find() -> dict[str, Any] | None:
            if not self._claim(fit.model.train_function, batch_size):
                return None
            return {"fit": fit.number, **count_step(fit.model, backend, batch_size)}

        self.own_time.report("step_cost", find, "The step's work was not counted")

    def _claim(self, train_function: Any, batch_size: int | None) -> bool:
        """Whether this step is still to be counted. It is not, from now on."""
        if self._count >= _MOST_COUNTS or train_function is None:
            return False
        sizes = self._sizes.setdefault(train_function, set())
        if batch_size in sizes:
            return False
        sizes.add(batch_size)
        self._count += 1
        return True


class CountingMeter(FitMeter):
    def __init__(self, *args: Any, counted: CountedSteps) -> None:
        super().__init__(*args)
        self._counted = counted
        self._is_uncounted = True

    def after_step(self, now: float, compiled: bool) -> None:
        super().after_step(now, compiled)
        if self._is_uncounted:
            epoch, began = self._tally, perf_counter()
            loop = epoch.training
            if began - epoch.began >= _LONG_EPOCH_SECONDS and loop.calls >= EARLY_CALLS:
                self._count(self._counter.training(loop).batch_size)
                self._leave_out(perf_counter() - began)

    def _leave_out(self, seconds: float) -> None:
        """Keeps what the probe has just done, between two steps, out of the epoch's time."""
        self._tally.began += seconds
        self._tally.training.skip_own_time()

    def _send_epoch(self, epoch: EpochTally, fields: dict[str, Any]) -> None:
        super()._send_epoch(epoch, fields)
        if self._is_uncounted and epoch.training.calls:
            self._count(fields["batch_size"])

    def _count(self, batch_size: int | None) -> None:
        self._is_uncounted = False
        self._counted.count(self._fit, self._backend, batch_size)
