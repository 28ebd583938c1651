"""What `fitscope attach` sees of a process from outside, beyond its lines and its load."""

from typing import Literal

from pydantic import Field

from fitscope.recording.measurements import Place
from fitscope.recording.values import Count, Record, Seconds, Text

Doing = Literal["step", "input", "validation", "callback", "predict", "tracing", "own_code"]
"""What the training's thread is doing. It does one of these at a time, or none."""
Sign = Literal["loader", "mapped", "model", "eager", "eager_overhead", "gradient", "set_up"]
"""These overlap with those. `loader` is a generator or PyDataset on any thread, and `mapped` is
a `py_function` of tf.data. `model` is running the model or waiting for its batch, for any purpose.
`set_up` is starting a call of the method that it names."""


class Activity(Record):
    kind: Doing | Sign
    name: Text | None = None
    """Of the callback or the method, or `tf.data` for a fetch from that."""
    seconds: Seconds
    times: Count = 0
    """How often the training's thread was seen to begin it. Short ones go uncounted."""
    place: Place | None = None
    """The user's line that most of it was in."""


class Watch(Record):
    """Totals so far. Its size is bounded however long the process is watched."""

    seconds: Seconds
    """For which its stacks were sampled."""
    activities: list[Activity] = Field([], max_length=200)
    """Costliest first."""
    memory: list[tuple[Seconds, Count]] = Field([], max_length=200)
    """Its resident bytes, at even intervals since it was first seen to train."""
    has_exited: bool = False
