"""Notices when the watched process stands at one line and computes nothing."""

import time
from collections.abc import Callable
from typing import Any

from fitscope.probe.hangs.patience import DEFAULT_SECONDS
from fitscope.probe.lines.stacks import Stack

# Steps cannot be seen, so it gets the patience that a run has before its first one.
_TIMES_THE_SETTING = 4
_IDLE_CORES = 0.03


class Stillness:
    def __init__(self, hang_seconds: float | None, cpu_seconds: Callable[[], float]) -> None:
        self.hang: dict[str, Any] | None = None
        """The fields of the latest `Hang`."""
        self._limit = _TIMES_THE_SETTING * (hang_seconds or DEFAULT_SECONDS)
        self._cpu_seconds = cpu_seconds
        self._stacks: tuple[Stack, ...] = ()
        self._since = self._looked_at = self._used = 0.0

    def follow(self, stacks: tuple[Stack, ...]) -> None:
        """`stacks` are where the script, and then any loader, stood for a whole window."""
        now, used = time.monotonic(), self._cpu_seconds() if stacks else 0
        is_idle = abs(used - self._used) <= _IDLE_CORES * (now - self._looked_at)
        self._looked_at, self._used = now, used
        if not (stacks and stacks == self._stacks and is_idle):
            self._stacks, self._since = stacks, now
            if self.hang:
                self.hang["is_over"] = True
        elif (seconds := now - self._since) >= self._limit:
            last = self.hang or {"number": 0, "is_over": True}
            self.hang = {
                "number": last["number"] + last["is_over"],
                "since": time.time() - seconds,
                "seconds": seconds,
                "is_over": False,
                "is_waiting": True,
                "place": stacks[-1].places[-1]._asdict(),
                "library": stacks[-1].library,
                "waiting_place": stacks[0].places[-1]._asdict() if stacks[1:] else None,
            }
