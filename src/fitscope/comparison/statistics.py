"""The ratio of two sets of timings, with its interval. See `docs/reference/comparing.md`.

It works on logarithms, since noise in timings is in proportion to them. Each run gives one figure:
the epochs of one process are not independent.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev
from typing import Literal

from fitscope.comparison.student_t import t_quantile
from fitscope.recording.values import Record

CONFIDENCE = 0.95
ENOUGH_REPEATS = 3

_LEAST_NOISE = 0.01
_ASSUMED_NOISE = 0.10
_LEAST_DRIFT = 0.03
_DRIFT_PER_NOISE = 0.4

Outcome = Literal["faster", "slower", "no_clear_difference", "too_few_repeats"]


@dataclass(frozen=True)
class Timings:
    seconds_by_round: Mapping[int, float]
    """Each run's time for the same work."""
    job_id: str | None = None
    epoch_noise: float = 0
    """How much the epochs of one run differ, as a fraction."""
    reference_seconds: Sequence[float] = ()
    """How long the machine took over a fixed piece of work, before each run."""


class Ratio(Record):
    speedup: float
    """Above 1 is faster. It is the ratio of the medians."""
    interval: tuple[float, float]
    """The 95% confidence interval of `speedup`."""
    outcome: Outcome
    repeats: int
    """The repeats of the side with fewer. Below three, the noise is assumed, not measured."""
    interleaved: bool
    """False when the two come from different jobs, so that the interval allows for drift."""
    machine_changed: bool = False
    """True when the interval was widened, because the machine's own speed differed."""

    @property
    def is_clear(self) -> bool:
        return self.outcome in ("faster", "slower")


@dataclass(frozen=True)
class _Variance:
    value: float
    freedom: float = math.inf


def speedup(of: Timings, over: Timings, confidence: float = CONFIDENCE) -> Ratio:
    ours, theirs = _logs(of), _logs(over)
    rounds = sorted(ours.keys() & theirs.keys())
    is_interleaved = of.job_id is not None and of.job_id == over.job_id and bool(rounds)
    if is_interleaved:
        gaps = [theirs[number] - ours[number] for number in rounds]
        centre, repeats = fmean(gaps), len(gaps)
        parts = [_of_mean(gaps, max(of.epoch_noise, over.epoch_noise), runs_in_each=2)]
    else:
        centre = fmean(theirs.values()) - fmean(ours.values())
        repeats = min(len(ours), len(theirs))
        parts = [*_between_jobs(of), *_between_jobs(over)]
    margin = _margin(parts, confidence)
    point = median(over.seconds_by_round.values()) / median(of.seconds_by_round.values())
    # A change in the machine's own speed may explain all of its size, or none.
    is_cancelled = is_interleaved and repeats >= ENOUGH_REPEATS
    slowing = 0 if is_cancelled else _machine_slowing(of, over)
    centres = (centre, centre + slowing)
    low = min(point, math.exp(min(centres) - margin))
    high = max(point, math.exp(max(centres) + margin))
    return Ratio(
        speedup=point,
        interval=(low, high),
        outcome=outcome_of((low, high), repeats),
        repeats=repeats,
        interleaved=is_interleaved,
        machine_changed=abs(slowing) > _LEAST_DRIFT,
    )


def outcome_of(interval: tuple[float, float], repeats: int) -> Outcome:
    unclear: Outcome = "too_few_repeats" if repeats < ENOUGH_REPEATS else "no_clear_difference"
    return "faster" if interval[0] > 1 else "slower" if interval[1] < 1 else unclear


def _logs(timings: Timings) -> dict[int, float]:
    return {number: math.log(seconds) for number, seconds in timings.seconds_by_round.items()}


def _of_mean(values: list[float], epoch_noise: float, runs_in_each: int = 1) -> _Variance:
    count = len(values)
    seen = stdev(values) ** 2 if count > 1 else 0.0
    if count < ENOUGH_REPEATS:
        return _Variance(max(seen, runs_in_each * max(_ASSUMED_NOISE, epoch_noise) ** 2) / count)
    return _Variance(max(seen, _LEAST_NOISE**2) / count, count - 1)


def _between_jobs(timings: Timings) -> list[_Variance]:
    """A job's own noise, and its drift, which no repeat averages out. Noisy machines drift more."""
    values = list(_logs(timings).values())
    noise = _of_mean(values, timings.epoch_noise)
    more_drift = max(0.0, _DRIFT_PER_NOISE**2 * noise.value * len(values) - _LEAST_DRIFT**2)
    return [_Variance(noise.value + more_drift, noise.freedom), _Variance(_LEAST_DRIFT**2)]


def _machine_slowing(one: Timings, other: Timings) -> float:
    """Only the gap between their ranges, since so short a measurement is noisy itself."""
    ours, theirs = one.reference_seconds, other.reference_seconds
    if not (ours and theirs):
        return 0
    return max(0, math.log(min(ours) / max(theirs))) - max(0, math.log(min(theirs) / max(ours)))


def _margin(parts: list[_Variance], confidence: float) -> float:
    total = sum(part.value for part in parts)
    doubt = sum(part.value**2 / part.freedom for part in parts)  # Welch and Satterthwaite.
    freedom = total**2 / doubt if doubt else 10**6
    return t_quantile(freedom, (1 + confidence) / 2) * math.sqrt(total)
