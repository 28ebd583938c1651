"""What a job asks for, read as generously as is safe."""

import re
import shlex
from types import GenericAlias
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from fitscope.jobs import latency_request, proving_request, typed_lists
from fitscope.recording.axes import AXES, BY_FIELD, Axis
from fitscope.recording.labels import Note, Origin, Tags
from fitscope.recording.overrides import JobKind
from fitscope.recording.proving import ProvingPlan
from fitscope.recording.values import Record, Text, storable
from fitscope.schemas.field_errors import InvalidError, from_validation
from fitscope.workloads.worker_places import read_data_folder, read_environment

MAX_RUNS = typed_lists.MOST_ITEMS
MAX_EPOCHS = 10**7
BATCH_SIZE_PLACEHOLDER = "{batch_size}"

_DEFAULT_BUDGET_SECONDS = 300
_LONGEST_ARGUMENTS = 10_000
_AUTO = re.compile(r"\bauto(matic)?\b", re.IGNORECASE)
# They choose none of a job's settings or trials, so every kind of job takes them.
_AROUND_THE_JOB = {"secrets_from", "tags", "note", "origin", "environment", "data_folder"}
_OF_ANY_KIND = {"workload", "kind", "args", "entry", "data", "name", "devices", "parameters", "fit"}
_OF_TUNING = {*_OF_ANY_KIND, "epochs", "budget_seconds", "metric", "trial"}


class _Subject(Record):
    """Comes first, because each later field is checked against the kind."""

    workload: Text = Field(min_length=1, max_length=1000)
    """A built-in workload's id, an upload's, or the absolute path of a .py on the worker's disk."""
    kind: JobKind = "train"
    """`train` times training, `tune` makes it faster, `latency` times predictions, and `prove`
    times one git revision against another."""


def _list_field(axis: Axis) -> Any:
    description = f"{axis.meaning} Give a list, or text such as `{axis.example}`."
    return GenericAlias(list, axis.value_type), Field([], description=description)


if TYPE_CHECKING:  # Code reads these fields through `values_on`.
    _WithAxes = _Subject
else:
    _WithAxes = create_model(
        "_WithAxes", __base__=_Subject, **{axis.field: _list_field(axis) for axis in AXES}
    )


class JobRequest(_WithAxes):
    """Only `workload` is required. What is left out stays as the script has it."""

    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "examples": [
                {
                    "workload": "tabular-mlp",
                    "devices": ["cpu"],
                    "batch_sizes": [10, 256],
                    "epochs": 3,
                    "repeats": 1,
                }
            ]
        },
    )

    args: list[Text] = []
    """A list, or text to split as a shell would. `{batch_size}` becomes the run's batch size."""
    entry: Text | None = Field(None, max_length=1100)
    """The script or notebook to run inside a project. Left out: the obvious one."""
    data: Text | None = Field(None, max_length=200)
    """For a model, the id of an uploaded .npz. Left out: generated data."""
    environment: Text | None = Field(None, max_length=1000)
    """An environment on the worker: its path, a conda environment's name, or `worker` for the
    worker's own. Left out: one built from a project's requirements, or else the worker's own."""
    data_folder: Text | None = Field(None, max_length=1000)
    """The path of a folder on the worker, which the script finds as `data`. To put it in another
    place, give both, as in `data/cats=/datasets/cats`."""
    name: Text | None = Field(None, max_length=200)
    """A name to find the job by."""
    tags: Tags = []
    """Tags to find the job by. Give a list, or text with commas."""
    note: Note = None
    """A note to keep with the job."""
    origin: Origin | None = None
    """The project and the commit that an upload was made from, which `fitscope submit` fills in."""
    devices: list[Annotated[Text, Field(max_length=200)]] = Field([], max_length=MAX_RUNS)
    """Kinds (`cpu`, `gpu`) or ids. Left out: a GPU if one is online, or else the CPU."""
    auto_range: bool = False
    """Double the batch size until throughput flattens or memory runs out, as `auto` does."""
    vary: dict[Text, list[Any]] = Field({}, max_length=10)
    """Values to try for a top-level constant, a `{name}` in `args`, or a `--flag` to add."""
    quick: bool = False
    """Time a few steps of each run, and project the epoch."""
    profile: bool = False
    """Capture a few steps with the backend's profiler, and end there."""
    fit: int | None = None
    """Which fit or hand-written loop to time, from 1. Left out: the one that takes longest."""
    epochs: int | None = None
    """How many epochs to train. The first is warm-up, so a timing needs two."""
    repeats: int = 1
    """How many times to run each configuration."""
    parameters: dict[Text, Any] = Field({}, max_length=200)
    """New values for the script's top-level constants, by name in any case."""
    secrets_from: Text | None = Field(None, max_length=200)
    """The id of a job of yours, whose secrets the stars in this request stand for."""
    time_limit_seconds: float | None = Field(None, gt=0, le=10**8)
    """The time limit for each run. Left out: none."""
    trial: bool = False
    """End with the script's first `fit`, and discard its saves. Several runs are always trials."""
    budget_seconds: float | None = Field(None, ge=10, le=10**6)
    """How long a tuning or a proof may take. Left out: five minutes, or ten for a gate."""
    base: Text | None = Field(None, max_length=250)
    """For a job of the kind prove, which needs it: the git revision to compare against."""
    candidate: Text | None = Field(None, max_length=250)
    """The revision to compare with `base`. Left out: the working tree."""
    fail_slower_percent: float | None = None
    """Makes a proof a gate, which fails if the candidate is slower by more than this."""
    metric: Text | None = Field(None, max_length=200)
    """The metric that quality is judged by. Left out: what the script monitors, or its loss."""
    deadline_seconds: float | None = Field(None, gt=0, le=10**6)
    """For a latency job, what p99 must not pass. Seconds, or text such as `20 ms`."""
    rollout_steps: int | None = Field(None, ge=0, le=10**4)
    """The steps of a latency job's rollout, or 0 for none. Left out: 10 for a sequence model."""
    sequence_length: int | None = Field(None, ge=1, le=10**6)
    """For a latency job, the length of the axes that a saved model leaves open. Left out: 64."""
    seconds_per_way: float | None = Field(None, gt=0, le=3600)
    """How long a latency job times each way for. Left out: 3."""
    trained_by: latency_request.TrainedBy | None = None
    """Set by `POST /runs/{id}/latency`: where the model came from."""

    @classmethod
    def read(cls, /, **fields: Any) -> Self:
        """Raises InvalidError, which says what is wrong with each field."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise from_validation(error.errors()) from None

    def values_on(self, axis: Axis) -> list[Any]:
        return list(getattr(self, axis.field))

    @property
    def tuning_seconds(self) -> float:
        return self.budget_seconds or _DEFAULT_BUDGET_SECONDS

    @property
    def proving_plan(self) -> ProvingPlan:
        """Raises InvalidError without a base."""
        if self.base is None:
            raise InvalidError({"base": "Name the git revision to compare against, such as main."})
        return ProvingPlan(
            **self.model_dump(include={*proving_request.OWN_FIELDS, "metric"}),
            budget_seconds=self.budget_seconds
            or proving_request.default_budget(self.fail_slower_percent),
        )

    _read_environment = field_validator("environment", mode="before")(read_environment)
    _read_data_folder = field_validator("data_folder", mode="before")(read_data_folder)
    _read_ref = field_validator("base", "candidate", mode="before")(proving_request.read_ref)
    _read_percent = field_validator("fail_slower_percent", mode="before")(
        proving_request.read_percent
    )

    @field_validator("deadline_seconds", "seconds_per_way", mode="before")
    @classmethod
    def _read_duration(cls, value: Any) -> Any:
        return latency_request.read_duration(value)

    @field_validator("*")
    @classmethod
    def _check_it_suits_the_kind(cls, value: Any, info: ValidationInfo) -> Any:
        name, is_tuning = info.field_name or "", info.data.get("kind") == "tune"
        if value == cls.model_fields[name].default or "kind" not in info.data:
            return value
        if name in _AROUND_THE_JOB:
            return value
        if info.data["kind"] == "prove":
            proving_request.check_field(name, value)
            return value
        if name in proving_request.OWN_FIELDS:
            raise ValueError("This is only for a job of the kind prove")
        if info.data["kind"] == "latency":
            latency_request.check_field(name, value)
        elif name in latency_request.OWN_FIELDS:
            raise ValueError("This is only for a job of the kind latency")
        if is_tuning and name not in _OF_TUNING:
            raise ValueError("A tuning chooses its own settings and trials, so leave this out")
        if name in ("budget_seconds", "metric") and not is_tuning:
            raise ValueError(f"Only a job of the kind tune or prove has a {name.split('_')[0]}")
        return value

    @field_validator("args", mode="before")
    @classmethod
    def _read_args(cls, value: Any) -> Any:
        items = value if isinstance(value, list) else [value]
        if sum(len(str(item)) + 1 for item in items) > _LONGEST_ARGUMENTS:
            raise ValueError(f"The arguments may have up to {_LONGEST_ARGUMENTS:,} characters")
        if not isinstance(value, str):
            return [str(item) if type(item) in (int, float) else item for item in items if value]
        try:
            return shlex.split(re.sub(r"\\\r?\n", "", value))
        except ValueError:
            raise ValueError("A quotation mark is not closed, or a backslash comes last") from None

    @field_validator("devices", mode="before")
    @classmethod
    def _read_devices(cls, value: Any) -> Any:
        return re.findall(r"[^\s,;]+", value) if isinstance(value, str) else value or []

    @model_validator(mode="before")
    @classmethod
    def _read_auto(cls, fields: Any) -> Any:
        sizes = fields.get("batch_sizes") if isinstance(fields, dict) else None
        if isinstance(sizes, str) and _AUTO.search(sizes):
            return fields | {"batch_sizes": _AUTO.sub("", sizes), "auto_range": True}
        if isinstance(sizes, list) and "auto" in sizes:
            return fields | {"batch_sizes": [n for n in sizes if n != "auto"], "auto_range": True}
        return fields

    @field_validator(*BY_FIELD, mode="before")
    @classmethod
    def _read_axis(cls, value: Any, info: ValidationInfo) -> list[Any]:
        return typed_lists.axis_values(value, BY_FIELD[info.field_name or ""].values)

    @field_validator("vary", mode="before")
    @classmethod
    def _read_vary(cls, value: Any) -> Any:
        lists = typed_lists.named_lists(value) if isinstance(value, str) else value or {}
        if not isinstance(lists, dict):
            return lists
        return {
            name: typed_lists.items_of(
                typed_lists.values_of(values) if isinstance(values, str) else values
            )
            for name, values in storable(lists).items()
        }

    @field_validator("epochs", "repeats", "fit", mode="before")
    @classmethod
    def _read_count(cls, value: Any, info: ValidationInfo) -> int | None:
        name = info.field_name
        if value is None or (isinstance(value, str) and not value.strip()):
            return 1 if name == "repeats" else None
        what = "The number of the fit" if name == "fit" else f"The number of {name}"
        return typed_lists.whole_number(value, what, MAX_RUNS if name == "repeats" else MAX_EPOCHS)

    @field_validator("parameters", mode="before")
    @classmethod
    def _read_parameters(cls, value: Any) -> Any:
        return storable(value) if value is not None else {}
