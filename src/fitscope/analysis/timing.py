"""A run's headline figures, and how long it has left."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import Protocol

from fitscope.recording.measurements import Progress
from fitscope.recording.values import Record


class TimedEpoch(Protocol):
    @property
    def stage(self) -> int: ...
    @property
    def warmup(self) -> bool: ...
    @property
    def partial(self) -> bool: ...
    @property
    def seconds(self) -> float: ...
    @property
    def samples(self) -> int | None: ...
    @property
    def batch_size(self) -> int | None: ...
    @property
    def step_median_seconds(self) -> float | None: ...


class Timing(Record):
    """Where a script trains several models, these describe the one that took the most time."""

    epoch_seconds: float | None = None
    """The median wall time of the epochs after warm-up. Null until there is one."""
    samples_per_second: float | None = None
    """An epoch's samples over `epoch_seconds`."""
    epoch_seconds_min: float | None = None
    epoch_seconds_max: float | None = None
    step_seconds: float | None = None
    """The median of those epochs' median step times."""
    warmup_seconds: float | None = None
    """The wall time of the first epoch, which traces and compiles."""
    samples_per_epoch: float | None = None
    steady_epochs: int = 0
    """How many epochs `epoch_seconds` is the median of."""
    stage: int | None = None
    """The stage that these figures describe."""
    stages: int = 0


def main_stage(epochs: Iterable[TimedEpoch]) -> list[TimedEpoch]:
    """The epochs of the stage with the most steady time: two models' epochs are never mixed."""
    stages: dict[int, list[TimedEpoch]] = defaultdict(list)
    for epoch in epochs:
        stages[epoch.stage].append(epoch)
    return max(stages.values(), key=_weight, default=[])


def summarise(epochs: Sequence[TimedEpoch]) -> Timing:
    stage = main_stage(epochs)
    if not stage:
        return Timing()
    steady = _steady(stage)
    seconds = [epoch.seconds for epoch in steady]
    epoch_seconds = median_of(seconds)
    samples = median_of(epoch.samples for epoch in steady or stage)
    return Timing(
        epoch_seconds=epoch_seconds,
        samples_per_second=samples / epoch_seconds if samples and epoch_seconds else None,
        epoch_seconds_min=min(seconds, default=None),
        epoch_seconds_max=max(seconds, default=None),
        step_seconds=median_of(epoch.step_median_seconds for epoch in steady),
        warmup_seconds=next((epoch.seconds for epoch in stage if epoch.warmup), None),
        samples_per_epoch=samples,
        steady_epochs=len(steady),
        stage=stage[0].stage,
        stages=len({epoch.stage for epoch in epochs}),
    )


def commonest_batch_size(epochs: Sequence[TimedEpoch]) -> int | None:
    sizes = Counter(epoch.batch_size for epoch in main_stage(epochs) if epoch.batch_size)
    return sizes.most_common(1)[0][0] if sizes else None


def median_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(median(known)) if known else None


def fraction_done(progress: Progress, first_epoch: int = 1) -> float | None:
    """Of the fit in progress."""
    if not progress.epochs or progress.epochs < first_epoch:
        return None
    within = min(1.0, progress.step / progress.steps) if progress.steps else 0.0
    return min(1.0, (progress.epoch - first_epoch + within) / (progress.epochs - first_epoch + 1))


def seconds_left(progress: Progress, epoch_seconds: float | None) -> float | None:
    """An estimate for the fit in progress. What the script does after it cannot be known."""
    if progress.epochs is None:
        return None
    if progress.steps and progress.step_seconds:
        this_epoch = max(0, progress.steps - progress.step) * progress.step_seconds
        epoch_seconds = epoch_seconds or progress.steps * progress.step_seconds
    elif epoch_seconds:
        this_epoch = max(0.0, epoch_seconds - progress.elapsed_seconds)
    else:
        return None
    return this_epoch + max(0, progress.epochs - progress.epoch) * epoch_seconds


def _steady(epochs: Iterable[TimedEpoch]) -> list[TimedEpoch]:
    return [epoch for epoch in epochs if not epoch.warmup and not epoch.partial]


def _weight(stage: list[TimedEpoch]) -> tuple[float, float]:
    return sum(epoch.seconds for epoch in _steady(stage)), sum(epoch.seconds for epoch in stage)
