"""Notes that something is to be told, in the transaction in which it happens."""

import time
from collections.abc import Iterable

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from fitscope.app.context import Context
from fitscope.app.store.tables import JobRow, NotificationRow, RunRow
from fitscope.notifications.destinations import find_destinations
from fitscope.notifications.endings import ending_of

_OLDEST_NEWS_SECONDS = 3600
_KEPT_SECONDS = 30 * 86400
_SETTLING_SECONDS = 5
"""A command's job may seem over between two of its runs, while they are delivered late."""
_RETURN_SECONDS = 60
"""For a run that has fallen silent to speak again."""


def note_end_of_run(context: Context, session: Session, run: RunRow) -> None:
    """A job speaks for its runs."""
    if not run.job_id and run.source != "log":
        _note_end(context, session, run, run)


def note_end_of_job(context: Context, session: Session, job: JobRow) -> None:
    """Whoever cancels a job that never started has nothing to learn."""
    if context.settings.notify and (last := last_run(session, job.id)):
        _note_end(context, session, job, last)


def note_troubles(
    context: Context, session: Session, run: RunRow, troubles: Iterable[str], at: float | None
) -> None:
    """A trial's are its job's, so that a sweep whose every trial hangs tells of one."""
    for trouble in troubles if run.source != "log" else ():
        job = session.scalar(select(JobRow).filter_by(id=run.job_id)) if run.trial else None
        _note(context, session, job or run, trouble, at, run.told.get("troubles", []))


def last_run(session: Session, job_id: str) -> RunRow | None:
    """Of those that started, the one that ended last."""
    started = select(RunRow).where(RunRow.job_id == job_id, RunRow.attempt > 0)
    return session.scalar(started.order_by(RunRow.ended_at.desc()).limit(1))


def forget_old(context: Context) -> None:
    with context.database.write() as session:
        is_old = NotificationRow.created_at < time.time() - _KEPT_SECONDS
        session.execute(delete(NotificationRow).where(is_old))


def _note_end(context: Context, session: Session, subject: JobRow | RunRow, last: RunRow) -> None:
    event, delay = ending_of(subject.status, last.error_kind), 0
    if subject.source != "queue" and event == "interrupted":
        delay = _RETURN_SECONDS if last.given_up_at else _SETTLING_SECONDS
    elif subject.source != "queue" and subject is not last:
        delay = _SETTLING_SECONDS
    # A queued job can end long after its last run, when the rest are cancelled.
    happened_at = time.time() if subject.source == "queue" else last.ended_at
    _note(context, session, subject, event, happened_at, last.told.get("end", []), delay)


def _note(
    context: Context,
    session: Session,
    subject: JobRow | RunRow,
    event: str,
    happened_at: float | None,
    told: list[str],
    delay: float = 0,
) -> None:
    """The subject's row is locked, so no other server notes the same."""
    now = time.time()
    if now - (happened_at or now) > _OLDEST_NEWS_SECONDS:
        return
    for destination in find_destinations(context.settings.notify):
        if destination.id in told:
            continue
        key = {"subject_id": subject.id, "event": event, "destination": destination.id}
        row = session.scalar(select(NotificationRow).filter_by(**key).with_for_update())
        if row is None:
            facts = {"owner": subject.owner or "", "source": subject.source, "created_at": now}
            session.add(NotificationRow(**key, **facts, due_at=now + delay))
        elif not row.tries:
            row.due_at = now + delay
