"""What workers and the server say to each other over HTTP."""

import math
import operator
import re
import struct
from collections.abc import Iterable
from typing import Annotated, Literal, Self, TypeGuard

from pydantic import ConfigDict, Field, model_validator

from fitscope.recording.checkup import Checkup, CheckupState
from fitscope.recording.events import Event, OtherProcess, SampleEvent
from fitscope.recording.overrides import DeviceKind, Kind, Overrides
from fitscope.recording.values import Count, Json, Record, Seconds, Text, UnixTime

PROTOCOL = 3
"""Goes up when a worker would misread an assignment, as by ignoring a new override."""
PROTOCOL_HEADER = "Fitscope-Protocol"
ADMINS_ONLY = "admins_only"
"""True among a device's details where its worker cannot confine a run."""

MAX_DEVICES = 64
MAX_REPORTED_SAMPLES = 1500
MAX_EVENTS = 50_000
MAX_FILE_BYTES = 2**30
"""The most that the files of one run may take up on the server."""
MAX_FILES = 1000
MAX_KEPT = 10_000
_ATTEMPT_NAME = r"^[A-Za-z0-9_]{1,64}-[0-9]{1,7}$"

DeviceId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$")]
Sentence = Annotated[Text, Field(max_length=4000)]
StopReason = Literal["cancelled", "superseded"]
_Column = Annotated[bytes, Field(max_length=8 * MAX_EVENTS)]


class DeviceSample(Record):
    time: UnixTime
    values: dict[str, float | None] = Field(max_length=200)


class DeviceReport(Record):
    id: DeviceId
    kind: DeviceKind
    name: Text = Field(max_length=500)
    memory_bytes: Count | None = None
    details: dict[Text, Json] = Field({}, max_length=200)
    problem: Sentence | None = None
    """Why it cannot take runs now."""
    samples: list[DeviceSample] = Field([], max_length=MAX_REPORTED_SAMPLES)
    unavailable: dict[Text, Sentence] = Field({}, max_length=200)
    other_processes: list[OtherProcess] = Field([], max_length=1000)


class CheckupReport(Record):
    state: CheckupState | None = None
    result: Checkup | None = None
    """Sent until one heartbeat has delivered it."""
    answers: UnixTime | None = None
    """The request that the result is for."""


class Heartbeat(Record):
    devices: list[DeviceReport] = Field(max_length=MAX_DEVICES)
    broker: Sentence | None = None
    """Which one its workers listen to."""
    clock_offset_seconds: float = Field(0, ge=-(10**10), le=10**10)
    """What to add to this machine's times to get the server's."""
    gpu_note: Sentence | None = None
    """Why the machine has no GPU, or why a GPU was left out."""
    checkup: CheckupReport = CheckupReport()


class HeartbeatReply(Record):
    busy: bool
    """Whether a run is on any of the machine's devices."""
    checkup_request: UnixTime | None = None
    """When a checkup was asked for, until a result answers that."""
    time: UnixTime | None = None
    """By the server's clock."""
    pause_seconds: Seconds = 0
    """A busy server asks for this long between heartbeats."""


def is_attempt_name(name: str) -> bool:
    """A worker names an attempt's folder by its run's id and its number."""
    return bool(re.fullmatch(_ATTEMPT_NAME, name))


class KeptFiles(Record):
    """What a worker holds of the files that the server did not take."""

    folder: Sentence
    sizes_bytes: dict[Annotated[str, Field(pattern=_ATTEMPT_NAME)], Count] = Field(
        max_length=MAX_KEPT, json_schema_extra={"additionalProperties": False}
    )
    """By the name of each attempt's folder."""


class DeletedRuns(Record):
    names: list[str]
    """The folders whose runs were deleted."""


class Claim(Record):
    device_id: DeviceId


class Assignment(Record):
    run_id: str
    attempt: int
    job_id: str | None = None
    workload: str
    """An id, or the absolute path of a script on the worker's disk."""
    kind: Kind = "script"
    file_name: str
    entry: str | None = None
    args: list[str] = []
    data: str | None = None
    environment: str | None = None
    data_folder: str | None = None
    notes: list[str] = []
    """To record as the run's notices."""
    overrides: Overrides
    trial: bool
    owner: str | None = None
    by_admin: bool = False
    """Anyone else's job is kept from the worker's variables, and from writing to its disk."""
    time_limit_seconds: float | None = None


class PackedSamples(Record):
    """Sample events as columns of equal length, which are far quicker to store."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    numbers: list[Count] = Field([], max_length=MAX_EVENTS, fail_fast=True)
    """Their event numbers, rising. These place them among the batch's other events."""
    time: list[UnixTime] = Field([], max_length=MAX_EVENTS, fail_fast=True)
    values: dict[str, _Column] = Field({}, max_length=200)
    """Each is little-endian float64, with NaN for unknown, in base64."""

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        lengths = {len(self.time), *(len(column) / 8 for column in self.values.values())}
        if lengths != {len(self.numbers)}:
            raise ValueError("Each column must be as long as `numbers`.")
        if not all(map(operator.lt, self.numbers, self.numbers[1:])):
            raise ValueError("`numbers` must rise.")
        return self


class EventBatch(Record):
    after: Count
    """The number of the last event that the sender believes has arrived, or 0."""
    events: list[tuple[Count, Event]] = Field([], max_length=MAX_EVENTS)
    """Each event with its number, which is the journal's length once it was written."""
    samples: PackedSamples = Field(default_factory=PackedSamples)

    @classmethod
    def pack(cls, after: int, events: Iterable[tuple[int, Event]]) -> "EventBatch":
        plain, others = {}, []
        for number, event in events:
            if is_packable(event):
                plain[number] = event
            else:
                others.append((number, event))
        names = dict.fromkeys(name for each in plain.values() for name in each.values)
        samples = PackedSamples.model_construct(
            numbers=list(plain),
            time=[each.time for each in plain.values()],
            values={name: _pack_column(plain.values(), name) for name in names},
        )
        return cls.model_construct(after=after, events=others, samples=samples)


def is_packable(event: Event) -> TypeGuard[SampleEvent]:
    """Whether it is a sample that carries nothing but readings."""
    return isinstance(event, SampleEvent) and not (event.unavailable or event.other_processes)


def _pack_column(samples: Iterable[SampleEvent], name: str) -> bytes:
    values = [math.nan if (value := each.values.get(name)) is None else value for each in samples]
    return struct.pack(f"<{len(values)}d", *values)


class Receipt(Record):
    received: int
    """The number of the last event stored. The sender goes on from there."""
    stop: StopReason | None = None
    deleted: bool = False
    """True when the run no longer exists, so that nothing more need be sent."""
    pause_seconds: Seconds = 0
    """A busy server asks for this long between batches, unless the run ends."""
