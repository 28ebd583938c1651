"""Puts a notification into words as it is sent, so that ingest does no such work."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.app.jobs import job_queries
from fitscope.app.jobs.runs_to_compare import Target, compare_ids
from fitscope.app.notifications.due import last_run
from fitscope.app.runs import run_queries
from fitscope.app.store.tables import JobRow, NotificationRow, RunRow
from fitscope.comparison import WholeJob
from fitscope.notifications import endings, troubles
from fitscope.notifications.message import Message

_EPOCHS_READ = 100


def compose(session: Session, row: NotificationRow, server: str) -> Message | None:
    """None if it is no longer true, or its subject was deleted."""
    if troubles.is_trouble(row.event):
        is_trial = (RunRow.job_id == row.subject_id) & (RunRow.status == "running")
        rows = session.scalars(select(RunRow).where((RunRow.id == row.subject_id) | is_trial))
        runs = run_queries.whole(session, rows.all())
        return next(filter(None, (troubles.of_trouble(row.event, r, server) for r in runs)), None)
    if found := session.scalar(select(RunRow).where(RunRow.id == row.subject_id)):
        if row.event != endings.ending_of(found.status, found.error_kind):
            return None
        return endings.of_run(run_queries.whole(session, [found], _EPOCHS_READ)[0], server)
    status = session.scalar(select(JobRow.status).where(JobRow.id == row.subject_id))
    last = last_run(session, row.subject_id)
    if not (status and last) or row.event != endings.ending_of(status, last.error_kind):
        return None
    job = job_queries.find(session, row.subject_id)
    compared = compare_ids(session, [job.id], Target())
    return endings.of_job(WholeJob(**dict(job) | dict(compared)), server)
