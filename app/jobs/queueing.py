"""Queues a job, or one like an earlier job or run."""

import time
from collections import Counter
from typing import NamedTuple

from sqlalchemy.orm import Session

from fitscope.app.context import Context
from fitscope.app.devices import device_queries
from fitscope.app.http.problems import ConflictError
from fitscope.app.jobs import admission, copied_secrets, inputs, job_queries
from fitscope.app.jobs.run_rows import add_runs
from fitscope.app.runs import run_queries
from fitscope.app.search import search_text
from fitscope.app.store.database import after_commit
from fitscope.app.store.tables import DeviceRow, HostRow, JobRow
from fitscope.app.workloads import is_path
from fitscope.errors import quoted
from fitscope.jobs import planning, survey
from fitscope.jobs.request import JobRequest
from fitscope.recording.axes import AXES
from fitscope.recording.overrides import DeviceKind, PlannedRun
from fitscope.schemas import Workload, new_id
from fitscope.schemas.field_errors import InvalidError

_NOT_QUEUED = (
    "This was not started from the queue, so the server cannot run it again. Start it again where "
    "it ran."
)


class Target(NamedTuple):
    device: str
    kind: DeviceKind
    name: str | None


def submit(context: Context, request: JobRequest, owner: str, key: str | None = None) -> str:
    """Queue a job, and return its id. Asking again with the same `key` gives the same job."""
    request = copied_secrets.with_real_values(context, request, owner)
    workload = inputs.choose_workload(context, request)  # Before the lock: it may open a project.
    asked = request.model_dump(exclude_defaults=True)
    with context.database.write() as session:
        if earlier := admission.find_earlier(session, owner, key, asked):
            return earlier
        data = inputs.hold_uploads(session, workload, request.data)
        targets = _find_targets(session, request)
        planned = _plan(request, targets, workload)
        admission.require_room(session, owner, len(planned))
        name = (request.name or "").strip() or (workload.id if workload.built_in else workload.name)
        job_id = new_id()
        job = JobRow(
            id=job_id,
            kind=request.kind,
            name=name,
            tags=request.tags,
            note=request.note,
            workload=workload.id,
            status="queued",
            request=asked,
            owner=owner,
            idempotency_key=key,
            created_at=time.time(),
        )
        search_text.refresh_job(job)
        session.add(job)
        session.flush()
        shared = {"script": _script_name(workload), "entry": workload.entry, "data": data}
        shared_columns = {**shared, "trial": planning.is_trial(request, planned)}
        by_device = {
            device: {"device_kind": kind, "device_name": model, **shared_columns}
            for device, kind, model in targets
        }
        if shared_columns["trial"]:
            planned = survey.as_surveys(request, planned)
        add_runs(session, job, planned, by_device)
        context.hub.announce(session, "job", job_id=job_id, status="queued")
        after_commit(session, context.queue_changed.set)
    return job_id


def preview(context: Context, request: JobRequest, *, is_uploaded: bool) -> list[PlannedRun]:
    """The runs that `submit` would plan. The constants of a file not yet uploaded are unchecked."""
    workload = inputs.choose_workload(context, request) if is_uploaded else None
    with context.database.read() as session:
        return _plan(request, _find_targets(session, request), workload)


def repeat_job(context: Context, job_id: str, owner: str) -> str:
    with context.database.read() as session:
        job = job_queries.find(session, job_id)
    if job.source != "queue":
        raise ConflictError(_NOT_QUEUED)
    labels = job.model_dump(include={"name", "tags", "note"})  # They may have changed since.
    return submit(context, JobRequest.model_validate(job.request | labels), owner)


def repeat_run(context: Context, run_id: str, owner: str, *, profile: bool = False) -> str:
    """Queue a job of that one run, and return the job's id. A trial stays a trial."""
    with context.database.read() as session:
        (run,) = run_queries.without_lists(session, [run_queries.find_row(session, run_id)])
        if run.job_id is None or run.source != "queue":
            raise ConflictError(_NOT_QUEUED)
        asked = job_queries.find(session, run.job_id).request
    overrides = run.overrides
    if overrides.experiment:
        raise ConflictError("This is one trial of a tuning or a proof. Run its job again.")
    if overrides.latency and profile:
        raise ConflictError("A latency run has no training steps to profile.")
    if overrides.latency:
        return submit(context, JobRequest.model_validate({**asked, "devices": run.device}), owner)
    fields = {
        **asked,  # With any placeholder in its arguments, for a copy at another value.
        **{axis.field: getattr(overrides, axis.override) for axis in AXES},
        **run.model_dump(include={"name", "tags", "note"}),
        "devices": run.device,
        "auto_range": False,
        "repeats": 1,
        "parameters": overrides.constants,
        "vary": {k: [value] for k, value in overrides.arguments.items() if k != "batch_size"},
        "trial": run.trial,
        "fit": overrides.fit,
        **({"profile": True, "quick": False} if profile else {}),
    }
    return submit(context, JobRequest.model_validate(fields), owner)


def tune_run(context: Context, run_id: str, owner: str) -> str:
    """Queue a tuning of the script as it is written, with that run's arguments and constants."""
    with context.database.read() as session:
        (run,) = run_queries.without_lists(session, [run_queries.find_row(session, run_id)])
        if run.job_id is None or run.source != "queue":
            raise ConflictError("The server does not have this script. Use `fitscope tune` on it.")
        usable = device_queries.usable_kinds(session)
        asked = job_queries.find(session, run.job_id).request
    overrides = run.overrides
    fields = {
        **{name: getattr(run, name) for name in ("workload", "args", "entry", "data", "name")},
        **{name: asked.get(name) for name in ("environment", "data_folder", "origin")},
        "kind": "tune",
        "devices": [run.device, *sorted(usable - {run.device_kind})],
        "parameters": overrides.constants,
        "secrets_from": run.job_id,
        "fit": overrides.fit,
    }
    return submit(context, JobRequest.model_validate(fields), owner)


def _plan(
    request: JobRequest, targets: list[Target], workload: Workload | None
) -> list[PlannedRun]:
    parameters = workload.parameters if workload and not is_path(workload.id) else None
    return planning.plan_runs(request, {each.device: each.kind for each in targets}, parameters)


def _script_name(workload: Workload) -> str:
    if workload.built_in:
        return workload.id
    return f"{workload.file_name}/{workload.entry}" if workload.entry else workload.file_name


def _find_targets(session: Session, request: JobRequest) -> list[Target]:
    known = device_queries.all_rows(session)
    names = request.devices or planning.default_devices(
        request.kind, has_gpu="gpu" in device_queries.usable_kinds(session)
    )
    targets: dict[frozenset[str], Target] = {}
    for name in names:
        target, members = _find_target(session, name.strip(), known)
        targets.setdefault(members, target)  # "cpu" and the only CPU's id are one device.
    return list(targets.values())


def _kind_of(row: DeviceRow) -> DeviceKind:
    return "gpu" if row.kind == "gpu" else "cpu"


def _find_target(
    session: Session, name: str, known: list[DeviceRow]
) -> tuple[Target, frozenset[str]]:
    for row in known:
        if row.id == name:
            return Target(row.id, _kind_of(row), row.name), frozenset([row.id])
    kind = name.lower()
    of_kind = [row for row in known if row.kind == kind]
    online, unusable = (
        list(filter(device_queries.is_online, of_kind)),
        device_queries.unusable_cards(session),
    )
    if choices := [row for row in online if row.id not in unusable] or online or of_kind:
        model = Counter(row.name for row in choices).most_common(1)[0][0]
        members = frozenset(row.id for row in choices if row.name == model)
        return Target(kind, _kind_of(choices[0]), model), members
    if kind == "cpu":  # Every worker has one, and the first may be about to report.
        return Target(kind, "cpu", None), frozenset()
    if kind == "gpu":
        notes = {note for (note,) in session.query(HostRow.gpu_note) if note}
        raise InvalidError({"devices": " ".join(["No worker has a GPU.", *sorted(notes)])})
    options = dict.fromkeys(["cpu", *(row.kind for row in known), *(row.id for row in known)])
    message = f"There is no device {quoted(name)}. Use one of {', '.join(options)}."
    raise InvalidError({"devices": message})
