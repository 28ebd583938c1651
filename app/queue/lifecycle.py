"""Every change of a run's status, and of the job's status that follows from it."""

import logging
import time
from collections.abc import Sequence
from functools import partial

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from fitscope.app.access.people import Person
from fitscope.app.context import Context
from fitscope.app.http.problems import ConflictError, NotFoundError
from fitscope.app.jobs import tuning
from fitscope.app.jobs.run_rows import extend_range
from fitscope.app.jobs.survey_rows import follow_survey
from fitscope.app.notifications import due
from fitscope.app.queue import unusable_gpu
from fitscope.app.store import series
from fitscope.app.store.database import after_commit
from fitscope.app.store.tables import AttemptRow, JobRow, RunRow
from fitscope.errors import quoted
from fitscope.logging_setup import log_event
from fitscope.recording.events import EndEvent
from fitscope.recording.values import storable
from fitscope.runs.fold import closing_fields
from fitscope.schemas import ACTIVE, job_status

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
_LOGGED = ("job_id", "status", "error_kind", "attempt", "device_id", "owner")


def lock_run(session: Session, run_id: str) -> RunRow:
    """Locks its job first, so that the runs of one job change that job's status in turn."""
    is_it = RunRow.id == storable(run_id)
    job_id = select(RunRow.job_id).where(is_it).scalar_subquery()
    session.execute(select(JobRow.key).where(JobRow.id == job_id).with_for_update())
    if run := session.scalar(select(RunRow).where(is_it).with_for_update()):
        return run
    raise NotFoundError(f"There is no run {quoted(run_id)}.")


def end_attempt(
    context: Context, session: Session, run: RunRow, attempt: AttemptRow, end: EndEvent
) -> None:
    """An attempt that has been superseded ends too, but no longer speaks for its run."""
    attempt.assign(closing_fields(end))
    series.seal(session, series.run_samples(attempt.key))
    series.seal(session, series.run_steps(attempt.key))
    if attempt.number != run.attempt:
        return
    was_given_up, run.given_up_at = run.given_up_at and not run.cancel_requested, None
    if not (run.status in ACTIVE or was_given_up):
        return
    run.assign(closing_fields(end))
    if end.kind == "interrupted" and run.cancel_requested:
        run.status, run.error, run.error_kind = "cancelled", None, None
    elif end.kind == "interrupted" and run.source == "queue" and run.attempt < MAX_ATTEMPTS:
        run.status, run.error, run.error_kind, run.ended_at = "queued", None, None, None
    elif end.kind == "interrupted" and run.source == "queue":
        run.error = f"{end.message} It was tried {MAX_ATTEMPTS} times."
    moved = []
    is_cardless = end.kind == "device_unavailable" and run.source == "queue"
    if is_cardless and unusable_gpu.adopt_checkup(session, run, attempt):
        context.hub.announce(session, "devices")
        moved = unusable_gpu.move_to_cpu(session, run)
    if end.kind == "setup_failed" and run.source == "queue":
        moved = _fail_the_rest(session, run)
    if run.job_id:
        job = session.scalars(select(JobRow).where(JobRow.id == run.job_id)).one()
        follow_survey(session, job, run)
        extend_range(session, job)
    due.note_end_of_run(context, session, run)
    runs_changed(context, session, [run, *moved])


def _fail_the_rest(session: Session, failed: RunRow) -> list[RunRow]:
    """Its job's queued runs would only fail in the same way, one after another."""
    queued = select(RunRow).where(RunRow.job_id == failed.job_id, RunRow.status == "queued")
    rest = list(session.scalars(queued.order_by(RunRow.key).with_for_update()))
    for run in rest:
        run.status, run.ended_at = "failed", time.time()
        run.error, run.error_kind = failed.error, failed.error_kind
    return rest


def runs_changed(context: Context, session: Session, runs: Sequence[RunRow]) -> None:
    """Call after changing the status of runs of one job."""
    for run in runs:
        run.offered_to = run.offered_at = None
        context.hub.announce(session, "run", run_id=run.id, job_id=run.job_id, status=run.status)
        facts = {name: getattr(run, name) for name in _LOGGED}
        after_commit(
            session, partial(log_event, logger, f"A run is {run.status}", run_id=run.id, **facts)
        )
    if runs and runs[0].job_id:
        _refresh_job(context, session, runs[0].job_id)
    after_commit(session, context.queue_changed.set)


def cancel_run(context: Context, run_id: str, by: Person) -> None:
    context.files.room.make_way()
    with context.database.write() as session:
        _cancel(context, session, [lock_run(session, run_id)], by)


def cancel_job(context: Context, job_id: str, by: Person) -> None:
    context.files.room.make_way()
    with context.database.write() as session:
        _cancel(context, session, lock_job(session, job_id), by)


def delete_run(context: Context, run_id: str, by: Person) -> None:
    """A run in progress is stopped: its worker hears that it is gone."""
    context.files.room.make_way()
    with context.database.write() as session:
        _delete(context, session, [lock_run(session, run_id)], by)


def delete_job(context: Context, job_id: str, by: Person) -> None:
    context.files.room.make_way()
    with context.database.write() as session:
        _delete(context, session, lock_job(session, job_id), by)


def lock_job(session: Session, job_id: str) -> list[RunRow]:
    job = session.scalar(select(JobRow).where(JobRow.id == storable(job_id)).with_for_update())
    if job is None:
        raise NotFoundError(f"There is no job {quoted(job_id)}.")
    query = select(RunRow).where(RunRow.job_id == job.id).order_by(RunRow.key)
    return list(session.scalars(query.with_for_update()))


def _cancel(context: Context, session: Session, runs: list[RunRow], by: Person) -> None:
    by.require_own(runs[0].owner)
    active = [run for run in runs if run.status in ACTIVE]
    if any(run.source != "queue" for run in active):
        raise ConflictError("This was not started by the queue. Stop it where it runs.")
    for run in active:
        run.cancel_requested = True  # A running one ends when its worker has stopped it.
        if run.status == "queued":
            run.status, run.ended_at = "cancelled", time.time()
    runs_changed(context, session, active)


def _delete(context: Context, session: Session, runs: list[RunRow], by: Person) -> None:
    by.require_own(runs[0].owner)
    keys = [run.key for run in runs]
    attempts = session.scalars(select(AttemptRow.key).where(AttemptRow.run_key.in_(keys))).all()
    streams = (series.run_samples, series.run_steps)
    series.forget(session, [stream(key) for key in attempts for stream in streams])
    session.execute(delete(RunRow).where(RunRow.key.in_(keys)))
    for run in runs:
        context.hub.announce(session, "run", run_id=run.id, job_id=run.job_id, status="deleted")
        after_commit(session, partial(context.files.remove, run.id))
    if job_id := runs[0].job_id:
        _refresh_job(context, session, job_id)
    after_commit(session, context.queue_changed.set)


def _refresh_job(context: Context, session: Session, job_id: str) -> None:
    job = session.scalars(select(JobRow).where(JobRow.id == job_id)).one()
    job.answer = None
    if job.kind in ("tune", "prove"):
        tuning.follow_up(session, job)
    query = select(RunRow.status, RunRow.error_kind).where(RunRow.job_id == job_id).distinct()
    outcomes = [(status, kind) for status, kind in session.execute(query)]
    is_refused = bool(job.result and job.result.get("is_refused"))
    if not outcomes:
        session.delete(job)
        context.hub.announce(session, "job", job_id=job_id, status="deleted")
    elif (status := job_status(outcomes, job.kind, is_refused=is_refused)) != job.status:
        has_ended, job.status = job.status in ACTIVE and status not in ACTIVE, status
        if has_ended:
            due.note_end_of_job(context, session, job)
        context.hub.announce(session, "job", job_id=job_id, status=status)
