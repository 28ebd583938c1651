"""What a request of the kind latency may hold."""

import re
import unicodedata
from typing import Any

from fitscope.errors import quoted
from fitscope.recording.axes import AXES, BATCH_SIZE, BY_FIELD
from fitscope.recording.values import Record, Text, storable

DEFAULT_SECONDS_PER_WAY = 3
OWN_FIELDS = {"deadline_seconds", "rollout_steps", "sequence_length", "seconds_per_way"}
OPTIONS = {*OWN_FIELDS, "devices", "batch_sizes", "threads", "name", "time_limit_seconds"}
"""Those that say how to time a model, and not which."""
SCRIPT_ONLY = (
    *("args", "parameters"),
    *(axis.field for axis in AXES if axis.latency == "script only"),
    "fit",
)
"""Those that change how a script builds its model, and so cannot apply to a saved one."""

_OF_THE_MODEL = {"workload", "kind", "args", "entry", "parameters", "fit", "trial", "trained_by"}
_MOST_BATCH_SIZES = 12
_SECONDS_IN = {"": 1.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6}
_DURATION = re.compile(r"([0-9]*\.?[0-9]+(?:e-?[0-9]+)?)\s*(|s|ms|us|μs)")


class TrainedBy(Record):
    run_id: Text
    file: Text | None = None
    """The run's file that is timed. Null if it saved none."""


def read_duration(value: Any) -> Any:
    """Seconds, from a number or from text such as `20 ms`."""
    if not isinstance(value, str):
        return value
    text = unicodedata.normalize("NFKC", value[:100]).strip().lower()
    if not (found := _DURATION.fullmatch(text)):
        raise ValueError(f"Give a time such as 20ms or 0.5s, not {quoted(storable(value))}")
    return float(found[1]) * _SECONDS_IN[found[2]]


def check_field(name: str, value: Any) -> None:
    """For a field that is given. Raises ValueError."""
    if name == BATCH_SIZE.field:
        if len(value) > _MOST_BATCH_SIZES:
            raise ValueError(f"A latency job takes up to {_MOST_BATCH_SIZES} batch sizes")
    elif name in BY_FIELD and BY_FIELD[name].latency:
        if len(value) > 1:
            raise ValueError("A latency job takes only one of these. Make a job for each")
    elif name == "auto_range":
        raise ValueError("A latency job needs its batch sizes as numbers, and not auto")
    elif name == "args" and any("{batch_size}" in each for each in value):
        raise ValueError("A latency job builds one model, so {batch_size} has no value")
    elif name not in OPTIONS | _OF_THE_MODEL:
        raise ValueError("A latency job does not use this setting, so leave it out")
