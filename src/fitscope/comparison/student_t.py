"""Student's t quantile. SciPy has it, but is 140 MB, and its new releases replace an old NumPy."""

import math
from functools import lru_cache
from statistics import NormalDist

_PRECISION = 1e-12
_MOST_STEPS = 200


@lru_cache(maxsize=4096)
def t_quantile(freedom: float, probability: float) -> float:
    """The value that this share of the distribution lies below."""
    if probability < 0.5:
        return -t_quantile(freedom, 1 - probability)
    log_beta = math.lgamma(freedom / 2) + math.lgamma(0.5) - math.lgamma((freedom + 1) / 2)
    # The tail is convex, so Newton's steps rise to the answer from the normal's quantile.
    t = NormalDist().inv_cdf(probability)
    for _ in range(_MOST_STEPS):
        density = math.exp(-(freedom + 1) / 2 * math.log1p(t * t / freedom) - log_beta)
        density /= math.sqrt(freedom)
        step = (_tail(freedom, t, density) - (1 - probability)) / density
        t += step
        if step <= _PRECISION * t:
            break
    return t


def _tail(freedom: float, t: float, density: float) -> float:
    """The incomplete beta function, by its series from whichever end is nearer."""
    x, top = t * t / (freedom + t * t), (freedom + 1) / 2
    if x <= 0.5:
        return 0.5 - t * density * _series(top, 1.5, x)
    return t * density / freedom * _series(top, freedom / 2 + 1, 1 - x)


def _series(top: float, bottom: float, x: float) -> float:
    total, term = 0.0, 1.0
    while total + term != total:
        total += term
        term *= top / bottom * x
        top, bottom = top + 1, bottom + 1
    return total
