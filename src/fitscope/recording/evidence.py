"""What the probe finds out beyond timings, for the rules to weigh. Unknown is null."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat

from fitscope.recording.checkup import Checkup
from fitscope.recording.latency import Latency
from fitscope.recording.log_evidence import LogEvidence
from fitscope.recording.measurements import CallSite, Epoch, Place
from fitscope.recording.proving import Revisions
from fitscope.recording.script_profile import LineSummary, Watch
from fitscope.recording.step_parts import StepParts
from fitscope.recording.tuning import CompilePlace, FileRead, Patch, Preparation, TrialStart
from fitscope.recording.values import Count, Ordinal, Record, Seconds, Text, UnixTime


class Calibration(Record):
    """What the device can do, with this backend and these threads."""

    device_kind: Literal["cpu", "gpu"]
    step_seconds: PositiveFloat
    """Wall time for each step of a `fit` that has next to nothing to compute, fetch included."""
    fetch_seconds: Seconds | None = None
    """The part of that which is fetching a batch from arrays."""
    operation_seconds: PositiveFloat | None = None
    """For each of a step's operations, on tensors too small to matter."""
    bytes_per_second: PositiveFloat | None = None
    """Of memory, read or written by element-wise operations on large tensors."""
    flops_per_second: dict[Text, PositiveFloat] = {}
    """Of large matrix products, by dtype: float32, and any other that the model computes in."""
    predict_setup_seconds: PositiveFloat | None = None
    """What a call of `predict` takes beyond one of `predict_on_batch`."""
    eager_seconds_per_variable: PositiveFloat | None = None
    """What eager mode adds to a step, for each trainable variable. Only if the fit is eager."""
    machine_was_busy: bool = False
    """Other work was using the CPU while it was measured, so the device may be quicker."""


class StepCost(Record):
    """The work in one training step. Loops count each turn."""

    fit: Ordinal
    batch_size: Count | None = None
    flops: NonNegativeFloat | None = None
    """Of matrix products and convolutions, forward and backward."""
    operations: Count | None = None
    """TensorFlow's operations, JAX's equations, or the operations that PyTorch dispatches."""
    weight_bytes: NonNegativeFloat | None = None
    """Memory traffic that does not grow with the batch: weights, gradients and optimizer state."""
    reason: Text | None = None
    """Why FLOPs could not be counted."""


class Hotspot(Place):
    share: NonNegativeFloat
    """Of the stack samples that found the loader at work."""
    in_library: bool = False
    """True if no frame was the user's own. It is then a library's function, at its first line."""

    @property
    def own_place(self) -> Place | None:
        """A line that the user can change."""
        if self.in_library:
            return None
        return Place(file=self.file, line=self.line, function=self.function)


class InputStage(Record):
    """One transformation of a tf.data pipeline."""

    name: Text
    """As the script calls it, such as `map`, `shuffle`, `from_generator` or `cache`."""
    place: Place | None = None
    """Of the function that it applies, or else of the call that added it."""
    is_parallel: bool | None = None
    is_random: bool = False
    """True if its function has one of TensorFlow's random operations."""
    buffer_size: Count | None = None
    element_bytes: Count | None = None
    """Of each element that it gives, where their shapes are fixed."""
    share: NonNegativeFloat | None = None
    """Of the pipeline's own time, where that was measured."""


class Loader(Record):
    fit: Ordinal
    class_name: Text | None = None
    workers: Count | None = None
    uses_processes: bool = False
    """True if the workers are processes, which cannot be sampled."""
    hotspots: list[Hotspot] = []
    """Busiest first. They are sampled only while input is waited for, or that wait is unseen."""
    stages: list[InputStage] = []
    """From the source on."""
    validation_stages: list[InputStage] = []
    busy_share: NonNegativeFloat | None = None
    """Of the sampled time in which a thread was in the loader's Python code. With several
    workers or parallel calls, each thread counts for its part."""


class OperationTime(Record):
    name: Text
    """An operation's type, or a layer's name."""
    seconds: Seconds
    """For each step."""
    share: NonNegativeFloat
    count: Count | None = None
    """For each step."""


class Profile(Record):
    """A few steps, as the backend's profiler saw them."""

    fit: Ordinal
    steps: Count = 0
    operations: list[OperationTime] = []
    layers: list[OperationTime] = []
    on_cpu: list[OperationTime] = []
    """In a GPU run, the model's operations that ran on the CPU."""
    trace: Text | None = None
    """The trace's file, among the run's."""
    reason: Text | None = None
    """Why there is no profile, or what its tables lack."""


class CompiledFunction(Record):
    """One of the user's functions under `tf.function` or `jax.jit`."""

    place: Place
    trains: bool = False
    """True if it takes a gradient."""
    calls: Count
    seconds: Seconds
    traces: Count
    """How many of its calls traced."""
    tracing_seconds: Seconds
    """Of those calls."""
    first_seconds: Seconds = 0
    cause: Literal["shape", "value", "new function"] | None = None
    """What most often made it trace again. `value` is that of a Python object."""
    argument: Text | None = None
    examples: list[Text] = []
    """That argument's first shapes or values."""
    signature: Text | None = None
    """An `input_signature` that fits every call so far, if one does."""


class NotebookCells(Record):
    """A notebook runs as one script, whose lines are those that places count."""

    file: Text
    starts: list[tuple[Count, Count]]
    """For each code cell, its first line in that script and its place among all the cells."""


class Hang(Record):
    """A time in which training made no progress, for far longer than its own pace."""

    number: Ordinal
    since: UnixTime
    seconds: Seconds
    """Until it was noticed or, once it is over, until training went on."""
    is_over: bool = False
    is_waiting: bool
    """False if the process was computing or saving."""
    after_epoch: Ordinal | None = None
    """The last one of its fit to have ended."""
    place: Place | None = None
    text: Text | None = None
    """Of that line."""
    library: Text | None = None
    """What the line had called."""
    waiting_place: Place | None = None
    """If `place` is in a loader's thread, the line that was waiting for its batch."""


class Evidence(Record):
    imported_at: UnixTime | None = None
    """When the import of Keras ended."""
    own_seconds: Seconds | None = None
    """What calibrating and counting have taken so far, outside epochs."""
    calibration: Calibration | None = None
    step_cost: StepCost | None = None
    step_parts: list[StepParts] | None = None
    """Of the three longest trainings, as far as their first steps showed their lengths."""
    step_costs: list[StepCost] | None = None
    """Every one that was counted. `step_cost` is the last."""
    loader: Loader | None = None
    functions: list[CompiledFunction] | None = None
    call_sites: list[CallSite] | None = None
    """The 20 costliest."""
    epoch_so_far: Epoch | None = None
    """A long epoch that is still going, as if it had ended at its latest step."""
    hangs: list[Hang] | None = None
    """The last 10."""
    lines: LineSummary | None = None
    """The script's costliest lines."""
    profile: Profile | None = None
    checkup: Checkup | None = None
    """The doctor's, for a run that did not get its GPU."""
    log: LogEvidence | None = None
    watch: Watch | None = None
    """What `fitscope attach` saw."""
    latency: Latency | None = None
    cells: NotebookCells | None = None
    compile_places: list[CompilePlace] | None = None
    """In a tuning's first trial."""
    files_read: list[FileRead] | None = None
    """In a tuning's first trial, the user's modules and configs that the script read."""
    patch: Patch | None = None
    """In a tuning, the edits that the script ran with."""
    start: TrialStart | None = None
    preparation: Preparation | None = None
    preload_seconds: Seconds | None = None
    """What importing Keras took in the process that trials can be forked from, if there is one."""
    revisions: Revisions | None = None
    """In a job of the kind prove, what its two sides are and how they differ."""
