"""Times short pieces of work by their quicker repeats, since interruptions only add time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import perf_counter

_LEAST_REPEATS = 3


def lower_quartile(values: Sequence[float]) -> float:
    return sorted(values)[len(values) // 4]


def seconds_of(work: Callable[[], object], budget_seconds: float) -> float:
    """The first call, which may compile, is not counted."""
    work()
    times: list[float] = []
    deadline = perf_counter() + budget_seconds
    while len(times) < _LEAST_REPEATS or perf_counter() < deadline:
        began = perf_counter()
        work()
        times.append(perf_counter() - began)
    return lower_quartile(times)
