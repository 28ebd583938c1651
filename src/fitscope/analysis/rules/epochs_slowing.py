"""Each epoch takes longer than the one before."""

from statistics import fmean, median

from fitscope import units
from fitscope.analysis.rules.case import Case, Part
from fitscope.analysis.rules.rule import Hit, describe_place, rule
from fitscope.analysis.rules.trend import find_rise
from fitscope.analysis.timing import is_same_work
from fitscope.recording.measurements import Epoch

_SLOWER = 1.4
_GROWING: dict[Part, str] = {
    "input": "the wait for the loader",
    "step": "the step itself",
    "callback": "the callbacks",
    "validation": "validation",
}


@rule("epochs-slowing", follows=("gpu-throttled", "cpu-throttled", "cpu-contention"))
def check(case: Case) -> Hit | None:
    """The time for the same work rises from epoch to epoch, to 1.4 times the first or more. A rank
    test keeps noise out, and a single step up does not count. It names the part that grew."""
    epochs = [epoch for epoch in case.steady if epoch.steps]
    rise = find_rise([_per_step(epoch, None) for epoch in epochs])
    if not is_same_work([epoch.samples for epoch in epochs if epoch.samples]):
        return None
    if not (case.pace and rise and rise.is_steady and rise.late >= _SLOWER * rise.early > 0):
        return None
    edge = max(1, len(epochs) // 4)

    def growth(part: Part) -> float:
        first, last = (
            median(_per_step(e, part) for e in ends) for ends in (epochs[:edge], epochs[-edge:])
        )
        return last - first

    part = max(_GROWING, key=growth)
    # The first epoch is the least slowed, and shows what the others could take.
    best = min(rise.early, _per_step(case.stage[0], None) if case.stage[0].steps else rise.early)
    mean = fmean(_per_step(epoch, None) for epoch in epochs)
    spot = (
        case.loader.hotspots[0]
        if part == "input" and case.loader and case.loader.hotspots
        else None
    )
    where = f", mostly in {describe_place(spot)}" if spot else ""
    steps, grown = case.pace.steps, _GROWING[part]
    return Hit(
        "Each epoch takes longer than the one before",
        f"Epochs went from {units.duration(rise.early * steps)} to "
        f"{units.duration(rise.late * steps)} for the same work. What grew is {grown}{where}.",
        "Look for something that is kept and gone through again, such as a list that only grows."
        + (" Or the machine may be heating up, or short of memory." * (part == "step")),
        share=case.stage_weight * max(0, 1 - best / mean),
        is_estimate=False,
        place=spot.own_place if spot else None,
    )


def _per_step(epoch: Epoch, part: Part | None) -> float:
    whole = max(0, epoch.seconds - (epoch.breakdown.compile_seconds or 0))
    seconds = getattr(epoch.breakdown, f"{part}_seconds") or 0 if part else whole
    return seconds / (epoch.steps or 1)
