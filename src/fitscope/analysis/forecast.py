"""How far a job has got, and how long it has left."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from fitscope.schemas import ACTIVE, RunBrief


def job_fraction_done(runs: Sequence[RunBrief]) -> float:
    done = sum((run.fraction_done or 0) if run.status in ACTIVE else 1 for run in runs)
    return done / len(runs)


def job_seconds_left(runs: Sequence[RunBrief], now: float) -> float | None:
    """None until every device that still has work has a run to judge by.

    A queued run is taken to last as long as those of its cell, or else of its device.
    """
    lengths: dict[object, list[float]] = defaultdict(list)
    for run in runs:
        if (length := _expected_length(run, now)) is not None:
            lengths[run.device].append(length)
            lengths[run.device, run.overrides.batch_size].append(length)
    typical = {group: median(values) for group, values in lengths.items()}
    active = [run for run in runs if run.status in ACTIVE]
    cpu_seconds = 0.0
    gpu_seconds: dict[str | None, float] = defaultdict(float)
    for run in active:
        left = run.seconds_left
        if left is None:
            whole = typical.get((run.device, run.overrides.batch_size), typical.get(run.device))
            spent = now - run.started_at if run.status == "running" and run.started_at else 0
            if whole is None or spent > whole:
                return None
            left = whole - spent
        if run.device_kind == "cpu":  # It has its host to itself.
            cpu_seconds += left
        else:
            gpu_seconds[run.device] += left / _cards_at_work(run.device, active)
    return cpu_seconds + max(gpu_seconds.values(), default=0) if active else None


def _expected_length(run: RunBrief, now: float) -> float | None:
    if run.started_at and run.ended_at and run.status == "succeeded":
        return max(0.0, run.ended_at - run.started_at)
    if run.started_at and run.seconds_left is not None:
        return now - run.started_at + run.seconds_left
    return None


def _cards_at_work(device: str | None, active: list[RunBrief]) -> int:
    return max(1, sum(run.device == device and run.status == "running" for run in active))
