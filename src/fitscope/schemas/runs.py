"""A run, as the API returns it."""

import secrets
from typing import Literal

from pydantic import Field, NonNegativeFloat, computed_field

from fitscope.recording.events import Build, FailureKind, OtherProcess, Source
from fitscope.recording.evidence import Evidence
from fitscope.recording.labels import Origin
from fitscope.recording.measurements import Calls, Epoch, Fit, Progress, Projection
from fitscope.recording.overrides import DeviceKind, Overrides
from fitscope.recording.script_profile import ConfigFile
from fitscope.recording.values import Json, Record
from fitscope.schemas.findings import Badge, Diagnosis, Finding

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE: tuple[Status, ...] = ("queued", "running")


def new_id() -> str:
    return secrets.token_hex(6)


class Timing(Record):
    """A run's speed. With several models or batch sizes, that of the one that took longest."""

    epoch_seconds: NonNegativeFloat | None = None
    """The median wall time of the epochs after warm-up. Null until there is one."""
    samples_per_second: NonNegativeFloat | None = None
    """An epoch's samples over `epoch_seconds`."""
    epoch_seconds_min: NonNegativeFloat | None = None
    epoch_seconds_max: NonNegativeFloat | None = None
    step_seconds: NonNegativeFloat | None = None
    """The median of those epochs' median step times."""
    warmup_seconds: NonNegativeFloat | None = None
    """The wall time of the first epoch, which traces and compiles."""
    samples_per_epoch: NonNegativeFloat | None = None
    steady_epochs: int = 0
    """How many epochs `epoch_seconds` is the median of."""
    stage: int | None = None
    """The stage that these figures describe."""
    stages: int = 0
    """How many models, compilations or batch sizes the run's epochs are of."""
    samples_vary: bool = False
    """True when those epochs differed in size, so that no one epoch time describes them."""
    projected: bool = False
    """True when these figures are extrapolated from a few steps."""


class Load(Record):
    """Means over steady training, or over the run if it never trained. Memory is at its peak."""

    gpu_percent: float | None = None
    gpu_power_watts: float | None = None
    cpu_percent: float | None = None
    process_cpu_percent: float | None = None
    steal_percent: float | None = None
    cpu_throttled_percent: float | None = None
    cpu_mhz: float | None = None
    gpu_percent_before: float | None = None
    """The load before the script could use Keras, which comes from other programs."""
    gpu_clock_mhz: float | None = None
    gpu_peak_clock_mhz: float | None = None
    gpu_throttle_reasons: int | None = None
    """A bit mask of every throttling reason that was seen."""
    gpu_throttled: float | None = None
    """The share of the time, from 0 to 1."""
    gpu_other_processes: float | None = None
    process_memory_bytes: float | None = None
    gpu_memory_used_bytes: float | None = None
    framework_peak_bytes: float | None = None
    samples: int = 0
    """How many samples the means are of."""


class Timeline(Record):
    first_use_at: float | None = None
    """Of a model, by `fit` or any counted call."""
    fit_seconds: float = 0
    """Of the fits that have ended. One inside another is not counted twice."""
    open_fit: int | None = None
    open_since: float = 0
    last_fit: int = 0
    latest_at: float | None = None

    def reach(self, time: float) -> None:
        self.latest_at = max(time, self.latest_at or 0)

    def begin_fit(self, fit: int, time: float) -> None:
        if fit > self.last_fit:
            self.last_fit, self.first_use_at = fit, self.first_use_at or time
            if self.open_fit is None:
                self.open_fit, self.open_since = fit, time

    def end_fit(self, fit: int, time: float) -> None:
        if fit == self.open_fit:
            self.fit_seconds += max(0, time - self.open_since)
            self.open_fit = None

    @property
    def seconds_in_fits(self) -> float:
        going = 0 if self.open_fit is None else (self.latest_at or 0) - self.open_since
        return self.fit_seconds + max(0, going)


class MeasuredEpoch(Epoch):
    @computed_field  # type: ignore[prop-decorator]
    @property
    def samples_per_second(self) -> float | None:
        return self.samples / self.seconds if self.samples and self.seconds else None


class Slowdown(Record):
    """The same work came to take at least twice as long."""

    of: Literal["epoch", "step"]
    """What the times are of. An epoch's are without validation and checkpoints."""
    epoch: int
    """The one in which it became clear."""
    before_seconds: float
    after_seconds: float


class RunFile(Record):
    path: str = Field(examples=["model.keras"])
    """Relative to the script's folder, with `_parent` for each `..`."""
    size_bytes: int


class Attempt(Record):
    """An earlier try at a run, which was interrupted."""

    number: int
    status: Status
    error: str | None = None
    device_id: str | None = None
    started_at: float
    ended_at: float | None = None
    epochs: list[MeasuredEpoch] = []
    files: list[RunFile] = []


class RunBrief(Timing):
    """A run without its lists. Times named `_at` are Unix seconds."""

    id: str = Field(examples=["5c1e0a9b7d42"])
    job_id: str | None = None
    name: str = Field(examples=["tabular-mlp"])
    tags: list[str] = []
    note: str | None = None
    origin: Origin = Origin()
    owner: str | None = Field(None, examples=["admin"])
    """The name of the token that submitted or delivered it. Null until it reaches a server."""
    source: Source = "queue"
    """`command` is `fitscope run`. `callback` is `fitscope.Callback` or `fitscope.record`.
    `sweep` is `fitscope sweep`, `tune` or `latency`, `log` is pasted output, and `attach` is
    `fitscope attach`."""
    script: str | None = Field(None, examples=["train.py"])
    """A built-in's id or a file's name, which stays the same as the file is edited."""
    workload: str | None = Field(None, examples=["tabular-mlp"])
    status: Status
    error: str | None = None
    error_kind: FailureKind | None = None
    device: str | None = Field(None, examples=["cpu"])
    """The device as the job named it: a kind or an id."""
    device_kind: DeviceKind | None = None
    device_id: str | None = Field(None, examples=["lab-1-cpu"])
    """The device that took the run."""
    device_name: str | None = None
    batch_size: int | None = Field(None, examples=[256])
    """The size asked for, or else the commonest size of the script's own batches."""
    overrides: Overrides = Overrides()
    args: list[str] = []
    """A queued script's arguments, with `{batch_size}` filled in."""
    entry: str | None = None
    """In a project, the script or notebook that runs."""
    data: str | None = None
    """For a model, the id of its .npz. Null when its data is generated."""
    repeat: int = 1
    trial: bool = False
    """True when the run ends with the `fit` that it times, and its saves are discarded."""
    attempt: int = 0
    """How many times it has been started."""
    time_limit_seconds: float | None = None
    created_at: float
    started_at: float | None = None
    """When its environment was ready, if that had to be built."""
    build: Build | None = None
    """Null unless it is of a project that has requirements."""
    ended_at: float | None = None
    cancel_requested: bool = False
    queue_position: int | None = None
    """Its place among all queued runs, from 1."""
    waiting_for: str | None = None
    """Why a queued run is waiting, if it is for more than its turn in the queue."""
    epochs_done: int = 0
    progress: Progress | None = None
    """Null outside `fit`."""
    fraction_done: float | None = None
    seconds_left: float | None = None
    """An estimate, for the `fit` in progress."""
    metrics: dict[str, float | None] = {}
    """The metrics of the latest epoch."""
    logged: dict[str, float | None] = {}
    """The figures that the script gave to `fitscope.log`."""
    diverged: bool = False
    """True once a loss has been NaN or infinite."""
    slowdown: Slowdown | None = None
    """The first sharp one, if there has been any."""
    badge: Badge | None = None
    """Its diagnosis in brief. Null until it starts."""
    load: Load = Load()
    projection: Projection | None = None
    """What a quick trial timed."""

    @property
    def is_building(self) -> bool:
        return self.status == "running" and self.build is not None and self.build.seconds is None


class Run(RunBrief):
    epochs: list[MeasuredEpoch] = []
    findings: list[Finding] = []
    """Problems before notes, the costliest first, and a cause before its symptoms."""
    diagnosis: Diagnosis = Diagnosis()
    evidence: Evidence = Evidence()
    timeline: Timeline = Timeline()
    attempts: list[Attempt] = []
    fits: list[Fit] = []
    calls: dict[str, Calls] = {}
    """The script's own calls of `predict`, `evaluate` and the `*_on_batch` methods."""
    environment: dict[str, Json] = {}
    configs: list[ConfigFile] = []
    """The small config files that the script read."""
    applied_overrides: dict[str, str] = {}
    """For each override, how it reached the script."""
    notices: list[str] = []
    unavailable: dict[str, str] = {}
    """Why columns of its samples are null."""
    other_processes: list[OtherProcess] = []
    """Processes seen on its GPU that were not its own."""
    files: list[RunFile] = []
    """What the script wrote in its folder."""
    traceback: str | None = None
    exit_code: int | None = None

    @property
    def timed_fit(self) -> Fit | None:
        """The one that its headline figures describe."""
        number = next((epoch.fit for epoch in self.epochs if epoch.stage == self.stage), None)
        found = [fit for fit in self.fits if fit.fit == number] or self.fits
        return found[-1] if found else None

    def number(self, *path: str) -> float | None:
        """A positive figure from its environment."""
        value: object = self.environment
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        try:
            number = float(value) if isinstance(value, int | float | str) else 0
        except (ValueError, OverflowError):
            return None
        return number if 0 < number < 2**63 else None


class Output(Record):
    text: str
    """Whole lines of standard output and error."""
    pending: str = ""
    """The line still being written."""
    next: str
    """Pass it as `cursor` to get only what follows."""
    more: bool = False
    """True when more lines are already waiting."""
    skipped: bool = False
    """True when `tail` left earlier lines out."""
