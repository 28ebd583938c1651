"""A job that a command plans as the queue does, and runs here, one trial after another."""

from collections.abc import Callable
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

from fitscope.comparison import WholeJob, compare
from fitscope.errors import FitscopeError, quoted
from fitscope.hardware.devices import Device, Inventory
from fitscope.interpreter import choose_interpreter
from fitscope.jobs import grid
from fitscope.jobs.answer import answer_job
from fitscope.jobs.planning import default_devices, plan_runs
from fitscope.jobs.request import JobRequest
from fitscope.local.delivery.uplink import WAITS_FOR_SERVE
from fitscope.local.jobs.trials import LocalTrials
from fitscope.masking.secrets import Secrets
from fitscope.processes import stop_on_signals
from fitscope.recording.overrides import Overrides, Plan, PlannedRun
from fitscope.runs.series import Series
from fitscope.schemas import Run, TuneResult, job_status, new_id
from fitscope.schemas.field_errors import InvalidError
from fitscope.schemas.jobs import JobResult
from fitscope.settings import load_settings
from fitscope.worker.files.staging import Staged, needs_fresh_start, source_of
from fitscope.workloads import built_ins
from fitscope.workloads.limits import kind_of
from fitscope.workloads.notebook import open_notebook
from fitscope.workloads.source import check_script, find_parameters, read_script

_MOST_OUTPUT_LINES = 12

Result = TypeVar("Result", bound=WholeJob | tuple[WholeJob, Any])
Say = Callable[[str], None]
"""Shows the user a line of progress."""


class _UnusableGpuError(Exception):
    """The first trial could not use a GPU that nobody had asked for."""


class LocalJob:
    """Run its trials inside `with job.trials:`, in a function that is given to `execute`."""

    def __init__(
        self,
        request: JobRequest,
        python: str | None,
        say: Say,
        *,
        script: Path | None = None,
        unconfined: bool = False,
    ) -> None:
        """`script` is one that was made to run the workload."""
        other_python = choose_interpreter(python, say)
        self.request, self.id, self.say = request, new_id(), say
        self._secrets = Secrets.of_job(request.model_dump())
        self.script = script or _find_script(request.workload)
        self._notebook = open_notebook(self.script)
        is_built_in = self.script != Path(request.workload)
        self.script_name = request.workload if is_built_in else self.script.name
        settings = load_settings(confinement="off" if unconfined else None)
        self._new_trials = partial(LocalTrials, settings, other_python, stop_on_signals())
        self.trials = self._new_trials()
        self.devices = _choose_devices(request, self.trials.inventory)
        self.runs: list[Run] = []
        self.samples: dict[str, Series] = {}
        self.failure_lines: list[str] = []
        for note in self._notebook.notes if self._notebook else []:
            say(note)

    @property
    def is_stopping(self) -> bool:
        return self.trials.stopping.is_set()

    @property
    def whereabouts(self) -> str:
        url = self.trials.uplink.url
        return f"{url}/jobs/{self.id}" if url else WAITS_FOR_SERVE

    def execute(self, work: Callable[["LocalJob"], Result]) -> Result:
        """`work` returns the whole job, alone or before its result."""
        try:
            result = self._on_a_usable_device(work)
        except FitscopeError as error:
            if self.runs:
                failed = self.to_job(is_cut_short=False).model_copy(update={"status": "failed"})
                self.trials.teller.tell_end_of_job(failed, str(error))
            raise
        self.trials.teller.tell_end_of_job(result if isinstance(result, WholeJob) else result[0])
        return result

    def _on_a_usable_device(self, work: Callable[["LocalJob"], Result]) -> Result:
        """A job that named no device starts again on the CPU if the GPU cannot be used."""
        try:
            return work(self)
        except _UnusableGpuError as error:
            self.say(f"{error} `fitscope doctor` checks the GPU. Starting again on the CPU.")
        self.id, self.trials = new_id(), self._new_trials()
        on_cpu = self.request.model_copy(update={"devices": ["cpu"]})
        self.devices = _choose_devices(on_cpu, self.trials.inventory)
        return work(self)

    def first_runs(self) -> list[PlannedRun]:
        """Masked, as are the runs from which later ones are planned. Only `stage` unmasks."""
        kinds = {name: device.kind for name, device in self.devices.items()}
        runs = plan_runs(
            self.request, kinds, find_parameters(source_of(self.script, self._notebook))
        )
        hide = self._secrets.hide_overrides
        return [
            each._replace(overrides=Overrides(**hide(each.overrides.model_dump()))) for each in runs
        ]

    def stage(self, planned: PlannedRun) -> Staged:
        overrides = Overrides(**self._secrets.reveal(planned.overrides.model_dump()))
        args = grid.fill_arguments(self.request.args, overrides.arguments)
        is_fresh = needs_fresh_start(self.script, self._notebook)
        staged = Staged(self.script, Path.cwd(), args, overrides, is_fresh)
        staged.command_folder, staged.notebook = Path.cwd(), self._notebook
        if self._notebook:  # Jupyter runs it in its own folder.
            staged.script = self.script.resolve()
            staged.folder = staged.script.parent
        return staged

    def run(self, planned: PlannedRun) -> Run:
        staged = self.stage(planned)
        plan, device = self.plan(planned), self.devices[planned.device]
        trial = self.trials.run(self.script_name, staged, plan, device)
        is_by_default = device.kind == "gpu" and not (self.request.devices or self.runs)
        if is_by_default and trial.run.error_kind == "device_unavailable" and not self.is_stopping:
            raise _UnusableGpuError(trial.run.error)
        self.runs.append(trial.run)
        self.samples[trial.run.id] = trial.samples
        if trial.run.error_kind in ("script_error", "crashed") and not self.failure_lines:
            last = trial.last_output.splitlines()[-_MOST_OUTPUT_LINES:]
            self.failure_lines = ["The first failure's last output:", *(f"  {x}" for x in last)]
        return trial.run

    def plan(self, planned: PlannedRun) -> Plan:
        args = grid.fill_arguments(self.request.args, planned.overrides.arguments)
        limit = planned.time_limit_seconds or self.request.time_limit_seconds
        return Plan(
            job_id=self.id,
            job_name=self.request.name or self.script_name,
            job_kind=self.request.kind,
            request=self._recorded_request(),
            device_kind=self.devices[planned.device].kind,
            args=self._secrets.hide_arguments(args),
            **planned._replace(time_limit_seconds=limit)._asdict(),
        )

    def to_job(self, *, is_cut_short: bool, result: JobResult | None = None) -> WholeJob:
        outcomes = ((run.status, run.error_kind) for run in self.runs)
        is_refused = isinstance(result, TuneResult) and result.is_refused
        status = job_status(outcomes, self.request.kind, is_refused=is_refused)
        tunings = {self.id: result} if isinstance(result, TuneResult) else {}
        job = WholeJob(
            id=self.id,
            kind=self.request.kind,
            source="sweep",
            name=self.runs[0].name,
            tags=self.request.tags,
            note=self.request.note,
            workload=self.script_name,
            status="cancelled" if is_cut_short and not is_refused else status,
            request=self._recorded_request(),
            created_at=self.runs[0].created_at,
            started_at=self.runs[0].started_at,
            ended_at=self.runs[-1].ended_at,
            runs_done=len(self.runs),
            fraction_done=1,
            runs=self.runs,
            result=result,
            comparison=compare(self.runs, tunings=tunings),
        )
        job.answer = answer_job(job, job.comparison)
        return job

    def _recorded_request(self) -> dict[str, Any]:
        return self._secrets.hide_request(self.request.model_dump(exclude_defaults=True))


def _find_script(name: str) -> Path:
    script = Path(name)
    if not script.exists() and name in built_ins():
        folder = resources.files("fitscope.workloads") / "scripts"
        return Path(str(folder / built_ins()[name].file_name))
    if not script.exists() and not script.suffix:
        offered = ", ".join(built_ins())
        raise FitscopeError(f"There is no script {name}. The built-in ones are {offered}.")
    if kind_of(name) == "notebook":
        return script
    if kind_of(name) in ("project", "model"):
        raise FitscopeError(f"Send a {script.suffix} file to a server, with `fitscope submit`.")
    try:
        check_script(script.name, read_script(script))
    except OSError as error:
        raise FitscopeError(f"Cannot read {name}: {error.strerror}.") from None
    return script


def _choose_devices(request: JobRequest, inventory: Inventory) -> dict[str, Device]:
    known = {device.id: device for device in inventory.devices}
    known |= {device.kind: device for device in reversed(inventory.devices)}
    chosen: dict[str, Device] = {}
    names = request.devices or default_devices(request.kind, has_gpu="gpu" in known)
    for name in map(str.lower, names):
        if name == "gpu" and name not in known:
            raise InvalidError({"devices": f"This machine has no GPU. {inventory.gpu_note or ''}"})
        if name not in known:
            offered = ", ".join(sorted(known, key=len))
            raise InvalidError({"devices": f"There is no device {quoted(name)}. Use {offered}."})
        if known[name] not in chosen.values():
            chosen[name] = known[name]
    return chosen
