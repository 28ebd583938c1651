"""Says what the form will queue, from the very runs that the queue has planned for it."""

from collections.abc import Iterator, Sequence
from typing import Any

from fitscope.jobs.planning import is_trial
from fitscope.jobs.request import JobRequest
from fitscope.recording.axes import AXES, BATCH_SIZE
from fitscope.recording.overrides import PlannedRun

_MOST_VALUES_SHOWN = 8
_LONGEST_VALUE = 40


def describe_plan(request: JobRequest, runs: Sequence[PlannedRun]) -> list[str]:
    """A sentence each. For a tuning, which plans as it goes, only what it sets."""
    values: dict[str, dict[str, None]] = {}
    for run in runs:
        for name, value in _settings(run):
            values.setdefault(name, {})[str(value)] = None
    devices = dict.fromkeys(run.device for run in runs)
    varied = [f"the device: {_listed(list(devices))}"] if len(devices) > 1 else []
    if request.auto_range:
        varied.append(f"batch size: {_listed(list(values.pop(BATCH_SIZE.noun)))}, then doubled")
    varied += [f"{name}: {_listed(list(each))}" for name, each in values.items() if len(each) > 1]
    fixed = [f"{name} to {_listed(list(each))}" for name, each in values.items() if len(each) == 1]
    return [
        *([] if request.kind == "tune" else [_count(request, runs)]),
        *(f"Varies {each}." for each in varied),
        *([f"Sets {', '.join(fixed)}."] if fixed else []),
    ]


def _count(request: JobRequest, runs: Sequence[PlannedRun]) -> str:
    if request.kind == "prove":
        candidate = _quoted(request.candidate) if request.candidate else "the working tree"
        return f"Times {candidate} against {_quoted(request.base or '')}, in pairs of trials."
    count = "1 run" if len(runs) == 1 else f"{len(runs)} runs"
    if request.auto_range:
        count = "As many runs as it takes"
    elif request.repeats > 1:
        count += f", with {request.repeats} repeats"
    if request.kind != "train":
        return f"{count}."
    if not is_trial(request, runs):
        return f"{count}, of the whole script."
    fit = f"training {request.fit}" if request.fit else "longest training"
    fit = "first training" if not request.fit and (request.quick or request.profile) else fit
    return (
        f"{count}. A run ends with the script's {fit}, and any files that it saves are discarded."
    )


def _settings(run: PlannedRun) -> Iterator[tuple[str, Any]]:
    for axis in AXES:
        if (value := getattr(run.overrides, axis.override)) is not None:
            yield axis.noun, axis.as_typed(value)
    for name, value in run.overrides.constants.items():
        yield name, _quoted(value) if isinstance(value, str) else value
    for name, value in run.overrides.arguments.items():
        if name != "batch_size":
            yield name if name.startswith("-") else f"{{{name}}}", _quoted(value)


def _quoted(text: str) -> str:
    """So that a reader sees where each value ends."""
    return f"“{text}”"


def _listed(values: list[str]) -> str:
    shown = [
        each if len(each) <= _LONGEST_VALUE else f"{each[:_LONGEST_VALUE]}…"
        for each in values[:_MOST_VALUES_SHOWN]
    ]
    more = len(values) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")
