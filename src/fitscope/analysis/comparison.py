"""Puts a job's runs side by side: one cell for each device and batch size."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import Field

from fitscope import units
from fitscope.analysis.timing import is_same_work, median_of
from fitscope.recording.events import FailureKind
from fitscope.recording.values import Record
from fitscope.schemas import RunBrief, Status


class Cell(Record):
    device: str = Field(examples=["cpu"])
    device_label: str = Field(examples=["CPU"])
    device_name: str | None = None
    batch_size: int | None = Field(examples=[256])
    status: Status
    epoch_seconds: float | None = Field(None, examples=[0.24])
    """The median over its runs that succeeded or were stopped, or else those still running."""
    samples_per_second: float | None = Field(None, examples=[33_300])
    epoch_seconds_min: float | None = None
    """With `epoch_seconds_max`, the spread: of the runs, or of the epochs if there is one run."""
    epoch_seconds_max: float | None = None
    warmup_seconds: float | None = None
    samples_per_epoch: float | None = None
    repeats: int = 0
    """How many runs the figures come from."""
    provisional: bool = False
    """True while more of its runs or epochs are still to come."""
    diverged: bool = False
    error: str | None = None
    error_kind: FailureKind | None = None
    run_ids: list[str]


class Comparison(Record):
    cells: list[Cell]
    summary: str | None = None
    """What was measured, in a sentence."""
    notes: list[str] = []
    """What to keep in mind when reading the cells."""


def compare(runs: Sequence[RunBrief]) -> Comparison:
    groups: dict[tuple[str | None, int | None], list[RunBrief]] = defaultdict(list)
    for run in runs:
        groups[run.device, run.overrides.batch_size].append(run)
    labels = device_labels(runs)
    devices = list(labels)
    cells = [_cell(group, labels) for group in groups.values()]
    cells.sort(key=lambda cell: (devices.index(cell.device), cell.batch_size or 0))
    return Comparison(cells=cells, summary=_summary(cells), notes=_notes(cells, runs))


def device_labels(runs: Sequence[RunBrief]) -> dict[str, str]:
    """The shortest names that tell the devices apart."""
    short = {
        run.device or "": "CPU" if run.device_kind == "cpu" else run.device_name or "GPU"
        for run in runs
    }
    taken = list(short.values())
    return {
        device: label if taken.count(label) == 1 else f"{label} ({device})"
        for device, label in short.items()
    }


def cell_label(cell: Cell) -> str:
    batch = f"batch {cell.batch_size:,}" if cell.batch_size else "the script's batch size"
    return f"{cell.device_label} at {batch}"


def _cell(runs: list[RunBrief], labels: dict[str, str]) -> Cell:
    # A run that broke may have been slowed by what broke it. One that was only stopped was not.
    timed = [run for run in runs if run.epoch_seconds]
    counted = [run for run in timed if run.status == "succeeded" or _was_stopped(run)]
    counted = counted or [run for run in timed if run.status == "running"]
    failure = next((run for run in runs if run.status == "failed"), None)
    seconds = [run.epoch_seconds for run in counted if run.epoch_seconds is not None]
    epoch_seconds = median_of(seconds)
    samples = median_of(run.samples_per_epoch for run in counted)
    low, high = min(seconds, default=None), max(seconds, default=None)
    if len(counted) == 1:
        low, high = counted[0].epoch_seconds_min, counted[0].epoch_seconds_max
    statuses = {run.status for run in runs}
    order: tuple[Status, ...] = ("running", "queued", "succeeded", "failed", "cancelled")
    return Cell(
        device=runs[0].device or "",
        device_label=labels[runs[0].device or ""],
        device_name=next((run.device_name for run in runs if run.device_name), None),
        batch_size=next((run.batch_size for run in runs if run.batch_size), None),
        status=next(status for status in order if status in statuses),
        epoch_seconds=epoch_seconds,
        samples_per_second=samples / epoch_seconds if samples and epoch_seconds else None,
        epoch_seconds_min=low,
        epoch_seconds_max=high,
        warmup_seconds=median_of(run.warmup_seconds for run in counted or runs),
        samples_per_epoch=samples,
        repeats=len(counted),
        provisional=bool(statuses & {"running", "queued"}),
        diverged=any(run.diverged for run in runs),
        error=failure.error if failure else None,
        error_kind=failure.error_kind if failure else None,
        run_ids=[run.id for run in runs],
    )


def _was_stopped(run: RunBrief) -> bool:
    return run.status == "cancelled" or run.error_kind == "time_limit"


def _summary(cells: list[Cell]) -> str | None:
    timed = sorted(
        (cell for cell in cells if cell.samples_per_second and not cell.diverged),
        key=lambda cell: -(cell.samples_per_second or 0),
    )
    if len(timed) < 2 or any(cell.provisional for cell in cells):
        return None
    best, worst = timed[0], timed[-1]
    if not _is_apart(best, worst):
        return (
            f"No clear difference: the spreads of {cell_label(best)} and "
            f"{cell_label(worst)} overlap, or rest on a single epoch."
        )
    ratio = (best.samples_per_second or 0) / (worst.samples_per_second or 1)
    sentence = (
        f"{cell_label(best)} trained {units.number(best.samples_per_second)} samples a second, "
        f"{ratio:.{1 if ratio >= 1.5 else 2}f} times as many as {cell_label(worst)}."
    )
    if not _is_apart(best, timed[1]):
        sentence += f" It is not clearly ahead of {cell_label(timed[1])}."
    return sentence


def _is_apart(faster: Cell, slower: Cell) -> bool:
    if any(cell.epoch_seconds_min == cell.epoch_seconds_max for cell in (faster, slower)):
        return False
    slowest = (faster.epoch_seconds_max or 0) / (faster.samples_per_epoch or 1)
    return slowest < (slower.epoch_seconds_min or 0) / (slower.samples_per_epoch or 1)


def _notes(cells: list[Cell], runs: Sequence[RunBrief]) -> list[str]:
    notes = []
    timed = [cell for cell in cells if cell.epoch_seconds]
    samples = [cell.samples_per_epoch for cell in timed if cell.samples_per_epoch]
    if not is_same_work(samples):
        notes.append(
            f"The cells did different amounts of work: from {min(samples):,.0f} to "
            f"{max(samples):,.0f} samples an epoch. Compare throughput, not epoch time."
        )
    if diverged := [cell_label(cell) for cell in cells if cell.diverged]:
        notes.append(f"The loss became NaN or infinite on {', '.join(diverged)}.")
    if any(run.status == "succeeded" and run.epochs_done and not run.steady_epochs for run in runs):
        notes.append(
            "A run had only its warm-up epoch. Runs that are compared end with the script's first "
            "fit, so ask for three epochs or more."
        )
    if any(_was_stopped(run) and run.epoch_seconds for run in runs):
        notes.append(
            "Runs that were cancelled or met the time limit count with their whole epochs."
        )
    if len(timed) > 1 and any(cell.repeats == 1 and not cell.provisional for cell in timed):
        notes.append(
            "Where a cell has one run, its spread is that of the run's epochs, which understates "
            "how much runs differ. Ask for three repeats or more before acting on a small gap."
        )
    if len({cell.batch_size for cell in timed}) > 1:
        notes.append("More samples a second is not always faster learning: check the loss too.")
    return notes
