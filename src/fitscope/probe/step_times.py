"""The distribution of step times, in memory that does not grow with the number of steps."""

from __future__ import annotations

import math

_BUCKETS_PER_E_FOLD = 1000  # so a percentile is within 0.1%
_SHORTEST = 1e-9


class StepTimes:
    def __init__(self) -> None:
        self.count = 0
        self.longest = 0.0
        self._buckets: dict[int, int] = {}

    def add(self, seconds: float) -> None:
        self.count += 1
        if seconds > self.longest:
            self.longest = seconds
        bucket = round(math.log(max(seconds, _SHORTEST)) * _BUCKETS_PER_E_FOLD)
        self._buckets[bucket] = self._buckets.get(bucket, 0) + 1

    def percentile(self, percent: int) -> float | None:
        """By nearest rank."""
        remaining = math.ceil(self.count * percent / 100)
        for bucket in sorted(self._buckets):
            remaining -= self._buckets[bucket]
            if remaining <= 0:
                return min(math.exp(bucket / _BUCKETS_PER_E_FOLD), self.longest)
        return None
