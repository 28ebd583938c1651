"""Decides, by a training's own pace, when it has gone too long without a step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

DEFAULT_SECONDS = 45.0
_BEFORE_THE_FIRST_STEP = 4
"""Times the patience, since a loader may be starting or filling a buffer."""
_WHILE_AT_WORK = 20
_TIMES_THE_LONGEST = 5
_STEPS = 50
"""A device may have 32 steps queued, which the host then waits for."""
_BUSY_SHARE = 0.1
"""Of a core. fitscope's own threads use a little even while the script waits."""


class Patience:
    """Two clocks run from the last progress: one while the process waits, and one regardless."""

    def __init__(self, seconds: float) -> None:
        self.silent_seconds = 0.0
        self.has_stepped = False
        self._least = seconds
        self._waited = self._used = self._worked = 0.0
        self._longest_wait = self._longest_silence = self._step_seconds = 0.0
        self._last: tuple[Any, int, float] | None = None

    def begin_training(self) -> None:
        self.has_stepped, self._last = False, None
        self.restart()

    def follow(self, progress: Mapping[str, Any]) -> None:
        epoch, step = (progress["fit"], progress["epoch"]), progress["step"]
        now, last = progress["elapsed_seconds"], self._last
        if last is not None and last[0] == epoch and 0 < last[1] < step:
            self._step_seconds = (now - last[2]) / (step - last[1])
        self._last = epoch, step, now
        self.restart()
        self.has_stepped |= step > 0

    def restart(self) -> None:
        """What it has come back from is part of its pace. A first compilation is not."""
        self._longest_wait = max(self._longest_wait, self._waited)
        if self.has_stepped:
            self._longest_silence = max(self._longest_silence, self.silent_seconds)
        self.silent_seconds = self._waited = self._used = self._worked = 0.0

    def pass_time(
        self, seconds: float, cpu_seconds: float, *, is_saving: bool, runs_model: bool
    ) -> None:
        """`runs_model` is for the script's own calls of a framework, as in a validation loop."""
        self.silent_seconds += seconds
        self._waited, self._used = self._waited + seconds, self._used + cpu_seconds
        is_busy = cpu_seconds > _BUSY_SHARE * seconds
        # A moment's work, such as a collection of garbage, does not end a wait.
        if is_saving or (is_busy and self._used > _BUSY_SHARE * self._waited):
            self._longest_wait = max(self._longest_wait, self._waited - seconds)
            self._waited = self._used = 0.0
        self._worked = 0.0 if is_busy and runs_model else self._worked + seconds

    @property
    def waits_too_long(self) -> bool:
        least = self._least * (1 if self.has_stepped else _BEFORE_THE_FIRST_STEP)
        usual = max(_TIMES_THE_LONGEST * self._longest_wait, _STEPS * self._step_seconds)
        return self._waited > max(least, usual)

    @property
    def works_too_long(self) -> bool:
        """Never before the first step, since compiling can take any time."""
        usual = max(_TIMES_THE_LONGEST * self._longest_silence, _STEPS * self._step_seconds)
        return self.has_stepped and self._worked > max(_WHILE_AT_WORK * self._least, usual)
