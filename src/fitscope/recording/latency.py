"""What a latency run is asked to time, and what it records."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat

from fitscope.recording.values import Count, Ordinal, Record, Seconds, Text

Way = Literal[
    "predict",
    "predict_on_batch",
    "direct",
    "compiled",
    "xla",
    "predict_loop",
    "compiled_loop",
    "compiled_rollout",
    "xla_rollout",
]
WayState = Literal[
    "waiting",
    "timing",
    "measured",
    "unsupported",
    "failed",
    "out_of_memory",
    "crashed",
    "hung",
    "not_reached",
]


class LatencyPlan(Record):
    batch_sizes: list[Ordinal] = []
    """Empty is 1, or the one size that the model takes."""
    rollout_steps: Count | None = None
    """Null is 10 for a sequence model. 0 is no rollout."""
    sequence_length: Ordinal | None = None
    seconds_per_way: PositiveFloat


class TimedModel(Record):
    name: Text
    origin: Literal["file", "script"]
    """A file's inputs are generated. A script's are its fit's own, and its model is untrained."""
    parameters: Count | None = None
    backend: Text
    inputs: list[Text] = []
    """The type and shape of one sample of each."""
    open_length: Count | None = None
    """What stood for the axes that a saved model leaves open."""
    half_precision: bool = False
    load_seconds: Seconds | None = None
    first_call_seconds: Seconds | None = None
    """The process' first prediction, which also starts the framework's runtime."""


class WayBrief(Record):
    way: Way
    batch_size: Ordinal
    steps: Ordinal | None = None
    """Of a rollout. Null for a single call."""
    state: WayState
    reason: Text | None = None
    """Why it was not measured."""
    code: Text | None = None
    """The very source that was timed. It expects `model`, and defines `infer(x)`."""
    cold_seconds: Seconds | None = None
    """Setting the way up and its first call, with tracing and compiling."""
    calls: Count = 0
    reference: Way | None = None
    """The way whose outputs these were compared with."""
    difference: NonNegativeFloat | None = None
    """The largest in any output, over that output's largest value. Null if they are not alike."""
    unchecked: Text | None = None
    """Why the outputs could not be compared."""


class TimedWay(WayBrief):
    ranked_seconds: list[Seconds] = []
    """Each call's time, in order. Of over 100 calls, percentiles 1 to 100 by nearest rank."""


class Latency(Record):
    model: TimedModel
    ways: list[TimedWay] = []
