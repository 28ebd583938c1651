"""Time to the same quality, since more samples a second is not always faster learning."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate
from statistics import median

from fitscope import units
from fitscope.analysis.comparison.cells import Group, fastest_first
from fitscope.analysis.comparison.statistics import Ratio, speedup
from fitscope.analysis.comparison.wording import describe_ratio, join
from fitscope.errors import FitscopeError
from fitscope.recording.values import Record
from fitscope.schemas import Run

_LOWER = re.compile(r"loss|err|entropy|perplex|diverg|hinge|cosh|(^|_)(r?ms|ma)l?p?e($|_)|false_")
_HIGHER = re.compile(r"acc|auc|precision|recall|f1|fbeta|iou|io_u|dice|r2|psnr|ssim|true_")
_NOT_QUALITY = ("lr", "learning_rate")

Curve = list[tuple[float, float]]
"""The seconds of training so far, and the metric, at each epoch's end."""


class Quality(Record):
    metric: str
    metrics: list[str]
    """All that the cells have in common."""
    higher_is_better: bool
    target: float
    fastest: str | None = None
    """The label of the first cell to the target."""
    lead: Ratio | None = None
    """Its lead over the cell that is fastest per epoch, where that is another that got there."""
    sentences: list[str] = []


def curve(run: Run, metric: str) -> Curve:
    """Of the stage that was timed. A value that is not finite is left out."""
    epochs = [epoch for epoch in run.epochs if epoch.stage == run.stage]
    points = zip(accumulate(epoch.seconds for epoch in epochs), epochs, strict=True)
    return [(at, value) for at, epoch in points if (value := epoch.metrics.get(metric)) is not None]


def has_curves(group: Group) -> bool:
    is_whole = all(run.epochs and len(run.epochs) >= run.epochs_done for run in group.counted)
    return group.is_ranked and is_whole and not group.cell.projected


def time_to_quality(
    groups: Sequence[Group], metric: str | None, target: float | None
) -> Quality | None:
    """Also sets each cell's `seconds_to_target` and `best_quality`."""
    groups = [group for group in groups if has_curves(group)]
    common = _common_metrics(groups)
    if metric and common and metric not in common:
        raise FitscopeError(f"Not every run has that metric. They all have {join(common)}.")
    if len(groups) < 2 or not common:
        return None
    metric = metric or common[0]
    curves = [[curve(run, metric) for run in group.counted] for group in groups]
    sign = 1 if _is_higher_better(metric, curves) else -1
    # From here on, higher is better.
    curves = [[[(at, sign * value) for at, value in each] for each in cell] for cell in curves]
    level = _choose_target(curves) if target is None else sign * target
    arrivals = {}
    for group, of_cell in zip(groups, curves, strict=True):
        times = [next((at for at, value in each if value >= level), math.inf) for each in of_cell]
        arrivals[id(group)] = times
        group.cell.seconds_to_target = median(times) if median(times) < math.inf else None
        group.cell.best_quality = sign * median(max(v for _, v in each) for each in of_cell)
    quality = Quality(metric=metric, metrics=common, higher_is_better=sign > 0, target=sign * level)
    _conclude(quality, groups, arrivals)
    return quality


def _common_metrics(groups: Sequence[Group]) -> list[str]:
    """The default first: validation loss, another validation metric, or else the training loss."""
    of_runs = [
        dict.fromkeys(
            name
            for epoch in run.epochs
            if epoch.stage == run.stage
            for name, value in epoch.metrics.items()
            if value is not None and name not in _NOT_QUALITY
        )
        for group in groups
        for run in group.counted
    ]
    common = [name for name in next(iter(of_runs), {}) if all(name in each for each in of_runs)]
    return sorted(
        common, key=lambda name: (not name.startswith("val_"), name not in ("val_loss", "loss"))
    )


def _is_higher_better(metric: str, curves: list[list[Curve]]) -> bool:
    name = metric.lower()
    if _LOWER.search(name) or _HIGHER.search(name):
        return not _LOWER.search(name)
    return sum(each[-1][1] - each[0][1] for cell in curves for each in cell) > 0


def _choose_target(curves: list[list[Curve]]) -> float:
    """What half of the cells reach in every run, but no less than one reaches in an epoch."""
    bests = sorted(min(max(value for _, value in each) for each in cell) for cell in curves)
    after_one_epoch = max(min(each[0][1] for each in cell) for cell in curves)
    return max(bests[(len(bests) - 1) // 2], after_one_epoch)


def _conclude(quality: Quality, groups: list[Group], arrivals: dict[int, list[float]]) -> None:
    goal = f"{quality.metric[:60]} {units.number(quality.target)}"
    arrived = [group for group in groups if group.cell.seconds_to_target is not None]
    if not arrived:
        quality.sentences = [f"No cell reached {goal}."]
        return
    first = min(arrived, key=lambda group: group.cell.seconds_to_target or 0)
    quickest = next(iter(fastest_first(groups)), first)
    seconds = first.cell.seconds_to_target or 0
    quality.fastest = first.cell.label
    reached = f"{first.cell.label} reached {goal} first, in {units.duration(seconds)}"
    if quickest is first:
        text = f"{reached}, so the fastest per epoch was also the fastest to the target."
    elif quickest.cell.seconds_to_target is None:
        trained = median(curve(run, quality.metric)[-1][0] for run in quickest.counted)
        best = f"{units.number(quickest.cell.best_quality)} in {units.duration(trained)}"
        text = f"{reached}. {quickest.cell.label} never got there: it reached {best}."
        if trained >= max(arrivals[id(first)]):
            text = f"The fastest per epoch is not the fastest to the target. {text}"
        else:
            text += " It is the fastest per epoch, and needs more epochs to be judged."
    else:
        longer = units.duration(quickest.cell.seconds_to_target)
        text = f"{reached}. {quickest.cell.label} took {longer}"
        ours, theirs = arrivals[id(first)], arrivals[id(quickest)]
        if all(0 < each < math.inf for each in ours + theirs):
            quality.lead = speedup(first.timings(ours), quickest.timings(theirs))
        if quality.lead and quality.lead.outcome == "faster":
            text = f"The fastest per epoch is not the fastest to the target. {text}"
            text += f", so the first is {describe_ratio(quality.lead)}."
        else:
            doubt = describe_ratio(quality.lead) if quality.lead else "not every run got there"
            text += f", though it is the fastest per epoch; {doubt}."
    quality.sentences = [text]
    if not quality.metric.startswith("val_"):
        quality.sentences.append("That is a training metric, which does not show overfitting.")
