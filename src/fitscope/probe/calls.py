"""Counts and times the script's own calls of `predict`, `evaluate` and the `*_on_batch` methods."""

from __future__ import annotations

import functools
import math
import sys
import threading
from collections.abc import Callable
from time import perf_counter
from typing import Any

from fitscope.probe.frames import is_keras_fit, is_probe
from fitscope.probe.patches import ClassPatches
from fitscope.probe.reporter import Reporter

METHODS = ("predict", "predict_on_batch", "train_on_batch", "test_on_batch", "evaluate")
INTERVAL_SECONDS = 1.0


class CallCounter:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._totals: dict[str, dict[str, float]] = {}
        self._this_thread = threading.local()
        self._lock = threading.RLock()  # a signal handler may call the model
        self._unreported = False
        self._timer_is_set = False
        self._due = -math.inf

    def install(self, keras: Any, patches: ClassPatches) -> None:
        for name in METHODS:
            patches.set(keras.Model, name, self._counted(name, getattr(keras.Model, name)))

    def report(self) -> None:
        """Write the totals, if they have changed."""
        if not self._reporter.in_own_process:  # the lock may have been held at the fork
            return
        with self._lock:
            self._timer_is_set = False
            if self._unreported:
                self._unreported = False
                self._due = perf_counter() + INTERVAL_SECONDS
                totals = {name: dict(total) for name, total in self._totals.items()}
                self._reporter.write("calls", calls=totals)

    def _counted(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        state = self._this_thread

        @functools.wraps(method)
        def counted(*args: Any, **kwargs: Any) -> Any:
            nested = getattr(state, "in_call", False)
            if nested or (name == "evaluate" and _is_validation(kwargs)):
                return method(*args, **kwargs)
            began = perf_counter()
            try:
                state.in_call = True
                return method(*args, **kwargs)
            finally:
                state.in_call = False
                with self._reporter.guard("Calls of the model were not counted"):
                    self._add(name, perf_counter() - began)

        return counted

    def _add(self, name: str, seconds: float) -> None:
        if not self._reporter.in_own_process:
            return
        with self._lock:
            total = self._totals.setdefault(name, {"count": 0, "seconds": 0.0})
            total["count"] += 1
            total["seconds"] += seconds
            self._unreported = True
            if not self._timer_is_set:
                self._report_when_due()

    def _report_when_due(self) -> None:
        """By a timer, since the script may be killed long after a last burst of calls."""
        wait = self._due - perf_counter()
        if wait <= 0:
            self.report()
            return
        timer = threading.Timer(wait, self.report)
        timer.daemon = True
        try:
            timer.start()
            self._timer_is_set = True
        except RuntimeError:  # no thread starts once Python is shutting down
            self.report()


def _is_validation(keyword_arguments: dict[str, Any]) -> bool:
    if keyword_arguments.get("_use_cached_eval_dataset"):
        return True
    # A model's own `evaluate` may stand between, and drop that argument.
    frame: Any = sys._getframe(1)
    while frame is not None and (is_probe(frame) or frame.f_code.co_name == "evaluate"):
        frame = frame.f_back
    return frame is not None and is_keras_fit(frame)
