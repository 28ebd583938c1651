"""`fitscope sweep`: plans as the queue does, and runs each trial here."""

import sys
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fitscope import units
from fitscope.analysis import forecast
from fitscope.analysis.comparison import WholeJob, compare
from fitscope.analysis.comparison.cells import group_runs
from fitscope.analysis.series import Series
from fitscope.app.problems import InvalidError, from_validation, quoted
from fitscope.app.queue import auto_range, grid
from fitscope.app.queue.grid import PlannedRun
from fitscope.app.queue.request import JobRequest
from fitscope.errors import FitscopeError
from fitscope.hardware.devices import Device, Inventory
from fitscope.local.command_line import hide_secrets
from fitscope.processes import stop_on_signals
from fitscope.recording.overrides import Plan
from fitscope.report import plain
from fitscope.schemas import Run, job_status, new_id
from fitscope.settings import load_settings
from fitscope.worker.local_trials import LocalTrials, Trial
from fitscope.worker.staging import Staged, needs_fresh_start
from fitscope.workloads import built_ins
from fitscope.workloads.source import check_script, find_parameters, set_parameter

_FLAGS = {"parameters": "--set", "args": "ARGS", "time_limit_seconds": "--time-limit"}
_MOST_OUTPUT_LINES = 12


@dataclass
class SweepResult:
    job: WholeJob
    samples: dict[str, Series]
    lines: list[str]


def read_request(**fields: Any) -> JobRequest:
    try:
        return JobRequest.model_validate(fields)
    except ValidationError as error:
        raise _as_flags(from_validation(error.errors())) from None


def run_sweep(request: JobRequest, other_python: str | None) -> SweepResult:
    script = _find_script(request.workload)
    resolve = partial(set_parameter, parameters=find_parameters(script.read_bytes()))
    trials = LocalTrials(load_settings(), other_python, stop_on_signals())
    devices = _choose_devices(request.devices, trials.inventory)
    try:
        planned = grid.plan(request, list(devices), resolve)
    except InvalidError as error:
        raise _as_flags(error) from None
    sweep = _Sweep(request, script, devices, trials, deque(planned))
    with trials:
        sweep.run()
    lines = [*sweep.lines, "It appears in the dashboard when you start `fitscope serve`."]
    if trials.uplink.url:
        lines[-1] = f"{trials.uplink.url}/jobs/{sweep.job_id}"
    return SweepResult(sweep.to_job(), sweep.samples, lines)


@dataclass
class _Sweep:
    request: JobRequest
    script: Path
    devices: dict[str, Device]
    trials: LocalTrials
    waiting: deque[PlannedRun]
    job_id: str = field(default_factory=new_id)
    runs: list[Run] = field(default_factory=list)
    samples: dict[str, Series] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)

    @property
    def script_name(self) -> str:
        is_built_in = self.script != Path(self.request.workload)
        return self.request.workload if is_built_in else self.script.name

    def run(self) -> None:
        _say(f"Timing {self.script_name}. Ctrl-C stops, and compares what there is.")
        while self.waiting:
            trial = self._try(self.waiting.popleft())
            self.runs.append(trial.run)
            self.samples[trial.run.id] = trial.samples
            if self.trials.stopping.is_set():
                return
            self._attend_to_failure(trial)
            if not self.waiting and self.request.auto_range:
                tried = [auto_range.Tried.of(run) for run in self.runs]
                self.waiting += auto_range.next_runs(tried, self.request.repeats)
            _say(self._describe_progress(trial.run))

    def to_job(self) -> WholeJob:
        status = job_status((run.status, run.error_kind) for run in self.runs)
        return WholeJob(
            id=self.job_id,
            source="sweep",
            name=self.runs[0].name,
            workload=self.script_name,
            status="cancelled" if self.waiting and self.trials.stopping.is_set() else status,
            request=self._recorded_request(),
            created_at=self.runs[0].created_at,
            started_at=self.runs[0].started_at,
            ended_at=self.runs[-1].ended_at,
            runs_done=len(self.runs),
            fraction_done=1,
            runs=self.runs,
            comparison=compare(self.runs),
        )

    def _try(self, planned: PlannedRun) -> Trial:
        args = grid.fill_arguments(self.request.args, planned.overrides.arguments)
        is_fresh = needs_fresh_start(self.script)
        staged = Staged(self.script, Path.cwd(), args, planned.overrides, is_fresh)
        device, limit = self.devices[planned.device], self.request.time_limit_seconds
        return self.trials.run(self.script_name, staged, self._plan(planned), device, limit)

    def _plan(self, planned: PlannedRun) -> Plan:
        args = grid.fill_arguments(self.request.args, planned.overrides.arguments)
        return Plan(
            job_id=self.job_id,
            job_name=self.request.name or self.script_name,
            request=self._recorded_request(),
            device_kind=self.devices[planned.device].kind,
            args=hide_secrets(args),
            **planned._asdict(),
        )

    def _recorded_request(self) -> dict[str, Any]:
        hidden = self.request.model_copy(update={"args": hide_secrets(self.request.args)})
        return hidden.model_dump(exclude_defaults=True)

    def _attend_to_failure(self, trial: Trial) -> None:
        """What fails in one round fails in the next, so a cell that failed is not repeated."""
        run = trial.run
        if run.error_kind in ("script_error", "crashed") and not self.lines:
            self.lines = ["The first failure's last output:"]
            self.lines += [
                f"  {line}" for line in trial.last_output.splitlines()[-_MOST_OUTPUT_LINES:]
            ]
        is_untimed = not (run.epoch_seconds or run.samples_per_second)
        if is_untimed and run.repeat == 1:
            cell = (run.device, run.overrides)
            self.waiting = deque(each for each in self.waiting if each[:2] != cell)

    def _describe_progress(self, run: Run) -> str:
        queued = [
            Run(id=new_id(), status="queued", created_at=0, **self._plan(each).run_fields())
            for each in self.waiting
        ]
        groups = group_runs([*self.runs, *queued])
        label = next(group.cell.label for group in groups if run.id in group.cell.run_ids)
        result = run.error or f"{units.duration(run.epoch_seconds)} an epoch"
        if run.projected:
            result = f"{units.number(run.samples_per_second)} samples a second, projected"
        is_open = self.request.auto_range and self.waiting and self.waiting[-1].repeat == 1
        count = (
            f"{len(self.runs)}" if is_open else f"{len(self.runs)}/{len(self.runs) + len(queued)}"
        )
        # One after another, as a CPU's are.
        in_turn = [each.model_copy(update={"device_kind": "cpu"}) for each in [*self.runs, *queued]]
        left = None if is_open else forecast.job_seconds_left(in_turn, time.time())
        outlook = f" About {units.rough_duration(left)} left." if left else ""
        return f"[{count}] {label}: {result.rstrip('.')}.{outlook}"


def _find_script(name: str) -> Path:
    script = Path(name)
    if not script.exists() and name in built_ins():
        folder = resources.files("fitscope.workloads") / "scripts"
        return Path(str(folder / built_ins()[name].file_name))
    if script.suffix.lower() in (".ipynb", ".zip", ".keras", ".h5"):
        raise FitscopeError(f"Sweep a {script.suffix} file with `fitscope submit`.")
    try:
        check_script(script.name, script.read_bytes())
    except OSError as error:
        raise FitscopeError(f"Cannot read {name}: {error.strerror}.") from None
    return script


def _choose_devices(names: list[str], inventory: Inventory) -> dict[str, Device]:
    known = {device.id: device for device in inventory.devices}
    known |= {device.kind: device for device in reversed(inventory.devices)}
    chosen: dict[str, Device] = {}
    for name in map(str.lower, names or ["gpu" if "gpu" in known else "cpu"]):
        if name == "gpu" and name not in known:
            raise FitscopeError(f"--devices: This machine has no GPU. {inventory.gpu_note or ''}")
        if name not in known:
            offered = ", ".join(sorted(known, key=len))
            raise FitscopeError(f"--devices: There is no device {quoted(name)}. Use {offered}.")
        if known[name] not in chosen.values():
            chosen[name] = known[name]
    return chosen


def _as_flags(error: InvalidError) -> FitscopeError:
    def flag(name: str) -> str:
        name, _, constant = name.partition(".")
        return f"{_FLAGS.get(name) or '--' + name.replace('_', '-')} {constant}".strip()

    return FitscopeError(
        " ".join(f"{flag(fault.field)}: {fault.message}" for fault in error.faults)
    )


def _say(line: str) -> None:
    with suppress(OSError):
        print(plain(line), file=sys.stderr, flush=True)
