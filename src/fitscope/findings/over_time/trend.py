"""Whether a figure rises from epoch to epoch, beyond what noise would do."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations, pairwise
from statistics import NormalDist, median

_MOST_POINTS = 40
_FEWEST_TO_TEST = 5
_BY_CHANCE = 0.01
# Of the rise, in each half. With less, it stepped up once.
_LEAST_IN_EACH_HALF = 0.12


def early_and_late(values: Sequence[float]) -> tuple[float, float]:
    """The medians of the first quarter and of the last."""
    edge = max(1, len(values) // 4)
    return median(values[:edge]), median(values[-edge:])


def rises_steadily(values: Sequence[float]) -> bool:
    """By Kendall's test. Under five values, only a rise at every one that doubles it counts."""
    size = math.ceil(len(values) / _MOST_POINTS) or 1
    points = [median(values[at : at + size]) for at in range(0, len(values), size)]
    if len(points) < 3:
        return False
    edge = max(1, len(points) // 4)
    (early, late), middle = early_and_late(points), median(points[edge:-edge])
    if not min(middle - early, late - middle) >= _LEAST_IN_EACH_HALF * (late - early) > 0:
        return False
    if len(points) < _FEWEST_TO_TEST:
        return all(a < b for a, b in pairwise(points)) and points[-1] >= 2 * points[0]
    return chance_of_rise(points) < _BY_CHANCE


def chance_of_rise(points: Sequence[float]) -> float:
    """The one-sided p-value of Kendall's test against time, by the normal approximation."""
    score = sum((later > earlier) - (later < earlier) for earlier, later in combinations(points, 2))
    sizes = len(points), *Counter(points).values()
    whole, *ties = (n * (n - 1) * (2 * n + 5) / 18 for n in sizes)
    return NormalDist().cdf(-score / math.sqrt(whole - sum(ties)))
