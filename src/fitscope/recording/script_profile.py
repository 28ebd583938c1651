"""Where the whole script's time went, line by line, and the files that it ran and read."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from fitscope.masking.config_text import hide_in_config
from fitscope.masking.secrets import hide_in_source
from fitscope.recording.measurements import Place
from fitscope.recording.values import Count, Record, Seconds, Text

Code = Annotated[Text, AfterValidator(hide_in_source)]
_LINES_IN_A_SUMMARY = 30


class PhaseSeconds(Record):
    """Wall time by what the script was doing. The parts do not overlap."""

    imports: Seconds = 0
    preparation: Seconds = 0
    """Before the first training."""
    warmup: Seconds = 0
    """In the first epoch of each training."""
    steady: Seconds = 0
    """In its later epochs."""
    between: Seconds = 0
    """Between two trainings."""
    after: Seconds = 0
    """After the last training."""


class LineTime(Place):
    """The time in which this was the innermost line of the user's code, library calls included."""

    seconds: Seconds
    waiting_seconds: Seconds | None = None
    """The part of that in which the process computed nothing, as while it waits for storage."""
    phases: PhaseSeconds = PhaseSeconds()
    in_background: bool = False
    """True on a thread other than the script's own. That time overlaps with other lines'."""
    library: Text | None = None
    """What it called for most of that time, such as `numpy.concatenate`. Null is plain Python."""
    text: Code | None = None
    """Only the costliest lines have it."""

    @property
    def place(self) -> Place:
        return Place(file=self.file, line=self.line, function=self.function)


class LineSummary(Record):
    seconds: Seconds
    """From the script's first line to the latest sample, without fitscope's own measurements."""
    accounted_seconds: Seconds
    """The part of that which belongs to a line."""
    phases: PhaseSeconds = PhaseSeconds()
    lines: list[LineTime] = Field([], max_length=1000)
    """Costliest first."""
    unseen: list[Text] = []
    """Sentences on what could not be seen, such as child processes."""


class StackTime(Record):
    frames: list[Count] = Field(max_length=100)
    """Indexes into the profile's frames, outermost first."""
    seconds: Seconds
    in_background: bool = False


class ScriptProfile(LineSummary):
    """Totals so far. Its size is bounded however long the script runs."""

    frames: list[Place] = []
    """One with an empty `file` is the library function that the line before it called."""
    stacks: list[StackTime] = Field([], max_length=1000)

    @model_validator(mode="after")
    def _check_indexes(self) -> Self:
        if any(index >= len(self.frames) for stack in self.stacks for index in stack.frames):
            raise ValueError("A stack names a frame that is not in `frames`.")
        return self

    def summarise(self) -> LineSummary:
        fields = {name: getattr(self, name) for name in LineSummary.model_fields}
        return LineSummary(**fields | {"lines": self.lines[:_LINES_IN_A_SUMMARY]})


Doing = Literal["step", "input", "validation", "callback", "predict", "tracing", "own_code"]
"""What the training's thread is doing. It does one of these at a time, or none."""
Sign = Literal[
    "fit", "loader", "mapped", "model", "eager", "eager_overhead", "gradient", "set_up", "backlog"
]
"""These overlap with those. `loader` is a generator or PyDataset on any thread, and `mapped` is
a `py_function` of tf.data. `model` is running the model or waiting for its batch, for any purpose.
`set_up` is starting a call of the method that it names. `backlog` is waiting, at the end of an
epoch, for steps that were queued."""


class Activity(Record):
    kind: Doing | Sign
    name: Text | None = None
    """Of the callback or the method. A fetch may be `tf.data`, and tracing the `first`."""
    seconds: Seconds
    times: Count = 0
    """How often the training's thread was seen to begin it. Short ones go uncounted."""
    place: Place | None = None
    """The user's line that most of it was in."""


class Watch(Record):
    """What `fitscope attach` has seen so far. Its size is bounded however long it watches."""

    seconds: Seconds
    """For which its stacks were sampled."""
    activities: list[Activity] = Field([], max_length=200)
    """Costliest first."""
    memory: list[tuple[Seconds, Count]] = Field([], max_length=200)
    """Its resident bytes, at even intervals since it was first seen to train."""
    has_exited: bool = False


class SourceFile(Record):
    file: Annotated[Text, Field(max_length=600)]
    """As places name it."""
    text: Code | None = Field(None, examples=["import keras\n"])
    """As it was when it ran, with secrets masked."""
    reason: Text | None = None
    """Why there is no text."""


class ConfigFile(Record):
    file: Annotated[Text, Field(max_length=600)]
    """Its path from the script's folder."""
    text: Annotated[Text, Field(max_length=100_000), AfterValidator(hide_in_config)]
    """As it was when the script read it, with secrets masked."""
