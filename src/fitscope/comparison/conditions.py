"""What could make a comparison unfair: disturbed runs, and differences that nobody asked for."""

from collections.abc import Iterator, Sequence

from fitscope.comparison.cells import Group, disturbance_causes, list_labels, was_stopped
from fitscope.comparison.differences import Difference
from fitscope.comparison.quality import skips_earlier_fits
from fitscope.comparison.statistics import ENOUGH_REPEATS
from fitscope.findings.feeding import restart_stall
from fitscope.runs.disturbance import shared_gpu_time, was_card_idle
from fitscope.runs.longest_training import describe_choice, timed_overrides
from fitscope.runs.timing import is_same_work
from fitscope.schemas import Run
from fitscope.units import join

_MOST_NOTICES = 6


def warnings(groups: Sequence[Group], found: Sequence[Difference]) -> Iterator[str]:
    cells = [group.cell for group in groups]
    samples = [cell.samples_per_epoch for cell in cells if cell.samples_per_epoch]
    if not is_same_work(samples):
        yield (
            f"The configurations did different amounts of work, from {min(samples):,.0f} to "
            f"{max(samples):,.0f} samples per epoch. Compare their throughput, not epoch time."
        )
    if surprises := [each.quoted for each in found if not each.expected]:
        yield f"The configurations also differ in ways you did not vary: {join(surprises, '; ')}."
    runs = [run for group in groups for run in group.counted]
    yield from _describe_disturbances(groups)
    if stalled := sum(
        any(each.id == restart_stall.RULE.id for each in run.findings) for run in runs
    ):
        yield (
            f"TensorFlow stalled between epochs in {stalled:,} of {len(runs):,} timed runs, which "
            "makes their times noisy. To avoid that, start it as `chrt --batch 0 fitscope ...`."
        )
    if diverged := list_labels(group for group in groups if group.cell.diverged):
        yield f"The loss became NaN or infinite, so the ranking leaves out {diverged}."
    if failed := [cell for cell in cells if cell.error_kind not in (None, "out_of_memory")]:
        yield f"Runs failed on {join([cell.quoted for cell in failed])}. {failed[0].error}"
    if short := list_labels(g for g in groups if any(e.ran_out for r in g.runs for e in r.epochs)):
        yield (
            f"The data ran out before steps_per_epoch on {short}. Compute steps_per_epoch from "
            "the batch size, or leave it unset."
        )
    if any(cell.against_baseline and cell.against_baseline.machine_changed for cell in cells):
        yield "The machine's own speed changed between configurations, so the intervals are wider."
    notices = (notice for group in groups for run in group.runs for notice in run.notices)
    yield from list(dict.fromkeys(notices))[:_MOST_NOTICES]
    if len({cell.projected for cell in cells if cell.repeats}) > 1:
        yield "Some configurations are projected from a few steps, while others ran whole epochs."


def choice_of_training(runs: Sequence[Run]) -> list[str]:
    """With what only a survey has said, such as that it did not see every training."""
    surveys = {
        run.job_id: (run, overrides.fit)
        for run, overrides in zip(runs, timed_overrides(runs), strict=True)
        if overrides.fit and overrides.fit != run.overrides.fit and run.status == "succeeded"
    }
    said = {notice for run in runs if not run.overrides.survey for notice in run.notices}
    lines = [describe_choice(run, fit) for run, fit in surveys.values() if len(run.fits) > 1]
    lines += [each for run, _ in surveys.values() for each in run.notices if each not in said]
    return list(dict.fromkeys(lines))[: 1 + _MOST_NOTICES]


def notes(groups: Sequence[Group]) -> Iterator[str]:
    runs = [run for group in groups for run in group.runs]
    timed = [group.cell for group in groups if group.is_timed]
    if all(run.trial for run in runs):
        number = runs[0].overrides.fit
        fit = f"training {number} of the script" if number else "the script's first training"
        yield f"Each run timed {fit} and ended there. The rest of the script did not run."
    if len(timed) > 1 and any(map(skips_earlier_fits, runs)):
        yield "There is no time to quality for a later fit, as the earlier ones are not timed."
    if any(cell.projected for cell in timed):
        yield "Projected figures come from a few steady steps, without end-of-epoch callbacks."
    if any(run.status == "succeeded" and _has_only_warm_up(run) for run in runs):
        yield "A run had only its warm-up epoch, so it has no timing. Use three epochs or more."
    if any(was_stopped(run) and run.epoch_seconds for run in runs):
        yield "For runs that were cancelled or hit the time limit, only finished epochs count."
    if len(timed) > 1 and any(c.repeats < ENOUGH_REPEATS and not c.provisional for c in timed):
        yield (
            "With fewer than three repeats, the intervals assume that runs vary by 10% or more, "
            "and a single run's range is that of its epochs. Add repeats before you act on a "
            "small difference."
        )
    if len({group.side for group in groups if group.is_timed}) > 1:
        yield (
            "These runs were not interleaved in one job, so the intervals are wider, to allow "
            "for drift in the machine's speed."
        )


def _describe_disturbances(groups: Sequence[Group]) -> Iterator[str]:
    disturbed = [run for group in groups for run in group.disturbed]
    calm = [run for group in groups if not group.cell.disturbances for run in group.counted]
    if disturbed:
        yield (
            f"{len(disturbed):,} of {len(disturbed) + len(calm):,} timed runs were disturbed: "
            f"{join(disturbance_causes(disturbed))}. They are left out of the verdict."
        )
    if any(shared_gpu_time(run) and was_card_idle(run) for run in calm):
        yield "Other processes were on the GPU, though they were idle before training began."


def _has_only_warm_up(run: Run) -> bool:
    return bool(run.epochs) and not run.projected and all(epoch.warmup for epoch in run.epochs)
