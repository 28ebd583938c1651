"""Puts runs side by side, and says what can be concluded from them."""

from collections.abc import Sequence

from fitscope.comparison import conditions
from fitscope.comparison.cells import Cell, Group, faster_by, group_runs
from fitscope.comparison.code_changes import CodeChanges, SourcesOf, code_changes
from fitscope.comparison.differences import Difference, find_differences
from fitscope.comparison.quality import Quality, time_to_quality
from fitscope.comparison.tuned import Tunings, before_and_after, describe_proofs
from fitscope.comparison.verdict import Verdict, judge
from fitscope.recording.values import Record
from fitscope.runs.timing import median_of
from fitscope.schemas import Job, Run

__all__ = ["Cell", "ComparedRuns", "Comparison", "WholeJob", "compare"]


class Comparison(Record):
    cells: list[Cell]
    summary: str | None = None
    """The verdict in a sentence. Null until every run has ended."""
    verdict: Verdict = Verdict()
    quality: Quality | None = None
    differences: list[Difference] = []
    """The facts that are not the same in every configuration."""
    code: list[CodeChanges] = []
    """How the source differs from the first run's or job's, where both are known."""
    warnings: list[str] = []
    """What may make the comparison unfair."""
    notes: list[str] = []
    """What to keep in mind when reading the figures."""


class ComparedRuns(Record):
    runs: list[Run]
    comparison: Comparison


class WholeJob(Job):
    runs: list[Run] = []  # type: ignore[assignment]
    comparison: Comparison


def compare(
    runs: Sequence[Run],
    metric: str | None = None,
    target: float | None = None,
    tunings: Tunings | None = None,
    sources_of: SourcesOf | None = None,
) -> Comparison:
    """`metric` and `target` replace the common quality that is otherwise chosen."""
    groups = group_runs(before_and_after(runs, tunings or {}))
    baseline = next((group for group in groups if group.is_ranked), None)
    for group in groups:
        cell = group.cell
        cell.is_baseline = group is baseline
        if baseline and group.is_ranked and not cell.is_baseline:
            cell.against_baseline = faster_by(group, baseline)
        _project_full_training(group)
    is_over = not any(group.cell.provisional for group in groups)
    verdict = judge(groups) if is_over else Verdict()
    if is_over:
        verdict.sentences[:0] = describe_proofs(groups, tunings or {})
    quality = time_to_quality(groups, metric, target)
    if quality and not is_over:
        quality.sentences = []
    differences = find_differences(groups)
    notes = [*conditions.choice_of_training(runs), *conditions.notes(groups)]
    if not quality and len({group.cell.batch_size for group in groups if group.is_timed}) > 1:
        notes.append("Higher throughput does not always mean faster learning. Check the loss too.")
    return Comparison(
        cells=[group.cell for group in groups],
        summary=next(iter(verdict.sentences), None),
        verdict=verdict,
        quality=quality,
        differences=differences,
        code=code_changes(groups, sources_of) if sources_of else [],
        warnings=list(conditions.warnings(groups, differences)),
        notes=notes,
    )


def _project_full_training(group: Group) -> None:
    cell, fit = group.cell, group.counted[0].timed_fit if group.counted else None
    if not (fit and fit.settings.script_epochs and cell.epoch_seconds):
        return
    cell.full_epochs = fit.settings.script_epochs
    first_epoch = cell.warmup_seconds or cell.epoch_seconds
    cell.full_seconds = first_epoch + (cell.full_epochs - 1) * cell.epoch_seconds
    watts = median_of(run.load.gpu_power_watts for run in group.counted)
    if watts and cell.device_kind == "gpu":
        cell.full_energy_watt_hours = watts * cell.full_seconds / 3600
