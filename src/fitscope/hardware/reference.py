"""Times a fixed piece of work, which shows when a machine itself has become faster or slower."""

import time

_LOOPS = 100_000
_TRIES = 5


def reference_seconds() -> float:
    """The median of a few tries, which take some 20 ms in all."""
    return sorted(_try_once() for _ in range(_TRIES))[_TRIES // 2]


def _try_once() -> float:
    began, total = time.perf_counter(), 0
    for number in range(_LOOPS):
        total += number
    return time.perf_counter() - began
