"""Tests whether a changed script is no worse than a margin, from pairs of runs that share a seed.

`docs/reference/tuning.md` gives the rule and its error rates.
"""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from fitscope import units
from fitscope.comparison.student_t import t_quantile
from fitscope.schemas.quality import MetricCheck, QualityCheck, QualityOutcome

FEWEST_PAIRS, MOST_PAIRS = 3, 12
LEAST_MARGIN = 0.02
"""Of the original's value. The spread between its seeds is the margin where that is more."""
# Stricter than the rates that are promised, since the test is repeated as pairs are added.
_PASS_CONFIDENCE, _FAIL_CONFIDENCE = 0.99, 0.98
_FAR_TOO_MANY = 100


def check_metric(
    metric: str, before: Sequence[float], after: Sequence[float], *, sign: int = 1, tests: int = 1
) -> MetricCheck:
    """`sign` is -1 where higher is better. `tests` is how many metrics must all hold."""
    gaps = [sign * (new - old) for old, new in zip(before, after, strict=True)]
    worse_by, noise, spread = fmean(gaps), stdev(gaps), stdev(before)
    margin = max(LEAST_MARGIN * abs(fmean(before)), spread)

    def decide(pairs: int) -> QualityOutcome:
        if worse_by <= margin:
            is_bounded = worse_by + _reach(noise, pairs, _PASS_CONFIDENCE) <= 2 * margin
            return "held" if is_bounded else "undecided"
        is_real = worse_by > _reach(noise, pairs, 1 - (1 - _FAIL_CONFIDENCE) / tests)
        return "worse" if is_real else "undecided"

    deciding = (n for n in range(len(gaps), _FAR_TOO_MANY) if decide(n) != "undecided")
    return MetricCheck(
        metric=metric,
        outcome=decide(len(gaps)),
        before=fmean(before),
        after=fmean(after),
        spread=spread,
        margin=margin,
        worse_by_at_most=worse_by + _reach(noise, len(gaps), _PASS_CONFIDENCE),
        pairs_needed=next(deciding, _FAR_TOO_MANY),
    )


def conclude(checks: Sequence[MetricCheck], pairs: int) -> QualityCheck:
    found = {each.outcome for each in checks}
    order: tuple[QualityOutcome, ...] = ("worse", "undecided", "held")
    outcome = next(each for each in order if each in found)
    figures = " ".join(
        f"Over {pairs} seeds, {each.metric[:60]} was {units.number(each.after)} against "
        f"{units.number(each.before)}, with a margin of {units.number(each.margin)}."
        for each in checks
        if each.outcome == outcome
    )
    verdict = {
        "held": "The quality held.",
        "worse": "It learnt less.",
        "undecided": "The seeds differ too much to tell whether the quality held.",
    }[outcome]
    return QualityCheck(
        outcome=outcome, pairs=pairs, metrics=list(checks), sentence=f"{verdict} {figures}"
    )


def _reach(noise: float, pairs: int, confidence: float) -> float:
    return t_quantile(pairs - 1, confidence) * noise / math.sqrt(pairs)
