"""Expands a job's request into queued runs."""

import secrets
import time
from collections import Counter
from typing import NamedTuple, TypeVar

from sqlalchemy.orm import Session

from fitscope.app import devices, jobs, runs
from fitscope.app.context import Context
from fitscope.app.problems import ConflictError, InvalidError, quoted
from fitscope.app.queue import inputs, parameters
from fitscope.app.queue.request import BATCH_SIZE_PLACEHOLDER, MAX_RUNS, JobRequest
from fitscope.app.store.database import after_commit
from fitscope.app.store.tables import DeviceRow, HostRow, JobRow, RunRow
from fitscope.recording.protocol import Overrides

Cell = TypeVar("Cell")


class Target(NamedTuple):
    device: str
    kind: str
    name: str | None


def new_id() -> str:
    return secrets.token_hex(6)


def search_text(*parts: str | None) -> str:
    """Folded here, because SQLite's own case-insensitive match knows only ASCII."""
    return " ".join(filter(None, parts)).casefold()


def submit(context: Context, request: JobRequest) -> str:
    """Queue a job, and return its id."""
    workload = inputs.choose_workload(context, request)  # Before the lock: it may open a project.
    with context.database.write() as session:
        data = inputs.hold_uploads(session, workload, request.data)
        targets = _find_targets(session, request.devices)
        constants = parameters.resolve(request.parameters, workload)
        sizes: list[int | None] = [*request.batch_sizes] or [None]
        _check_size(len(targets), len(sizes), request.repeats)
        name = (request.name or "").strip() or (workload.id if workload.built_in else workload.name)
        job_id = new_id()
        words = search_text(job_id, name, workload.id, workload.file_name, workload.entry)
        shared = {"name": name, "workload": workload.id, "status": "queued"}
        job = JobRow(id=job_id, kind="train", search_text=words, created_at=time.time(), **shared)
        job.request = request.model_dump(exclude_defaults=True)
        session.add(job)
        session.flush()
        plan = interleave([(each, size) for size in sizes for each in targets], request.repeats)
        for repeat, (target, size) in plan:
            run_id = new_id()
            overrides = Overrides(batch_size=size, epochs=request.epochs, constants=constants)
            run = RunRow(
                id=run_id,
                job_id=job_id,
                search_text=search_text(run_id, words, *target),
                overrides=overrides.model_dump(),
                args=[each.replace(BATCH_SIZE_PLACEHOLDER, str(size)) for each in request.args],
                entry=workload.entry,
                data=data,
                repeat=repeat,
                trial=request.trial or len(plan) > 1,
                time_limit_seconds=request.time_limit_seconds,
                created_at=job.created_at,
                **shared,
            )
            run.device, run.device_kind, run.device_name = target
            session.add(run)
        context.hub.announce(session, "job", job_id=job_id, status="queued")
        after_commit(session, context.queue_changed.set)
    return job_id


def repeat_job(context: Context, job_id: str) -> str:
    with context.database.read() as session:
        request = jobs.find(session, job_id).request
    return submit(context, JobRequest.model_validate(request))


def repeat_run(context: Context, run_id: str) -> str:
    """Queue a job of that one run, and return the job's id. A trial stays a trial."""
    with context.database.read() as session:
        run = runs.find_row(session, run_id)
        if run.job_id is None:
            raise ConflictError(
                "This run did not come from the queue. Start it again where it ran."
            )
        asked = jobs.find(session, run.job_id).request
    overrides = Overrides(**run.overrides)
    request = JobRequest(
        workload=run.workload or "",
        args=asked.get("args"),  # With the placeholder, for a copy at another batch size.
        entry=run.entry,
        data=run.data,
        name=run.name,
        devices=[run.device] if run.device else [],
        batch_sizes=[overrides.batch_size] if overrides.batch_size else [],
        epochs=overrides.epochs,
        parameters=overrides.constants,
        time_limit_seconds=run.time_limit_seconds,
        trial=run.trial,
    )
    return submit(context, request)


def interleave(cells: list[Cell], repeats: int) -> list[tuple[int, Cell]]:
    """Every cell once a round, and every other round backwards, so that drift favours none."""
    return [
        (repeat, cell)
        for repeat in range(1, repeats + 1)
        for cell in (cells if repeat % 2 else cells[::-1])
    ]


def _check_size(device_count: int, size_count: int, repeats: int) -> None:
    if (total := device_count * size_count * repeats) > MAX_RUNS:
        message = (
            f"Devices × batch sizes × repeats is {device_count} × {size_count} × {repeats} = "
            f"{total:,} runs, and a job may have up to {MAX_RUNS}."
        )
        raise InvalidError({"repeats" if repeats > size_count else "batch_sizes": message})


def _find_targets(session: Session, names: list[str]) -> list[Target]:
    known = devices.all_rows(session)
    if not names:
        has_gpu = any(row.kind == "gpu" and devices.is_online(row) for row in known)
        names = ["gpu" if has_gpu else "cpu"]
    targets: dict[frozenset[str], Target] = {}
    for name in names:
        target, members = _find_target(session, name.strip(), known)
        targets.setdefault(members, target)  # "cpu" and the only CPU's id are one device.
    return list(targets.values())


def _find_target(
    session: Session, name: str, known: list[DeviceRow]
) -> tuple[Target, frozenset[str]]:
    for row in known:
        if row.id == name:
            return Target(row.id, row.kind, row.name), frozenset([row.id])
    kind = name.lower()
    of_kind = [row for row in known if row.kind == kind]
    if choices := [row for row in of_kind if devices.is_online(row)] or of_kind:
        model = Counter(row.name for row in choices).most_common(1)[0][0]
        members = frozenset(row.id for row in choices if row.name == model)
        return Target(kind, kind, model), members
    if kind == "cpu":  # Every worker has one, and the first may be about to report.
        return Target(kind, kind, None), frozenset()
    if kind == "gpu":
        notes = {note for (note,) in session.query(HostRow.gpu_note) if note}
        raise InvalidError({"devices": " ".join(["No worker has a GPU.", *sorted(notes)])})
    options = dict.fromkeys(["cpu", *(row.kind for row in known), *(row.id for row in known)])
    message = f"There is no device {quoted(name)}. Use one of {', '.join(options)}."
    raise InvalidError({"devices": message})
