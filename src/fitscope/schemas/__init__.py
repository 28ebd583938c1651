"""Runs, jobs and devices as the API returns them."""

from fitscope.recording.checkup import Checkup, CheckupFinding, CheckupState
from fitscope.recording.events import FailureKind, OtherProcess, Source
from fitscope.recording.evidence import Evidence
from fitscope.recording.measurements import Calls, Epoch, Fit, Progress, Projection
from fitscope.recording.overrides import Constant, DeviceKind, JobKind, Kind, Overrides
from fitscope.recording.values import Json, Record
from fitscope.schemas.devices import Device, HostCheckup
from fitscope.schemas.findings import Badge, Diagnosis, Finding
from fitscope.schemas.jobs import Job, JobAnswer, job_status
from fitscope.schemas.latency import LatencyResult
from fitscope.schemas.runs import (
    ACTIVE,
    Attempt,
    Load,
    MeasuredEpoch,
    Output,
    Run,
    RunBrief,
    RunFile,
    Status,
    Timeline,
    Timing,
    new_id,
)
from fitscope.schemas.server import Item, NewToken, Page, Role, Storage, Token
from fitscope.schemas.tuning import TuneResult
from fitscope.schemas.workloads import Parameter, Workload

__all__ = [
    "ACTIVE",
    "Attempt",
    "Badge",
    "Calls",
    "Checkup",
    "CheckupFinding",
    "CheckupState",
    "Constant",
    "Device",
    "DeviceKind",
    "Diagnosis",
    "Epoch",
    "Evidence",
    "FailureKind",
    "Finding",
    "Fit",
    "HostCheckup",
    "Item",
    "Job",
    "JobAnswer",
    "JobKind",
    "Json",
    "Kind",
    "LatencyResult",
    "Load",
    "MeasuredEpoch",
    "NewToken",
    "OtherProcess",
    "Output",
    "Overrides",
    "Page",
    "Parameter",
    "Progress",
    "Projection",
    "Record",
    "Role",
    "Run",
    "RunBrief",
    "RunFile",
    "Source",
    "Status",
    "Storage",
    "Timeline",
    "Timing",
    "Token",
    "TuneResult",
    "Workload",
    "job_status",
    "new_id",
]
