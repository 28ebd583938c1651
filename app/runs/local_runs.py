"""Runs that did not come through the queue. Their first event makes them."""

import re
import time

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.app.context import Context
from fitscope.app.queue import lifecycle
from fitscope.app.search import search_text
from fitscope.app.store.tables import AttemptRow, JobRow, RunRow
from fitscope.recording.events import BeginEvent
from fitscope.recording.overrides import Plan
from fitscope.recording.protocol import EventBatch
from fitscope.runs.fold import opening_fields

_ID = re.compile(r"[0-9a-f]{12}")


def admit(
    context: Context, session: Session, run_id: str, batch: EventBatch, owner: str
) -> RunRow | None:
    """Make the run, if this is the start of a local run's journal."""
    begin = batch.events[0][1] if batch.events and not batch.after else None
    if not isinstance(begin, BeginEvent) or begin.source == "queue":
        return None
    if begin.run_id != run_id or not _ID.fullmatch(run_id):
        return None
    run = RunRow(**opening_fields(begin), owner=owner)
    run.created_at = min(run.created_at, time.time())  # A fast clock must not pin it atop the list.
    if begin.plan and not _join_job(session, run, begin.plan):
        return None
    session.add(run)
    session.flush()
    session.add(AttemptRow(run_key=run.key, number=1, status="running", started_at=begin.time))
    lifecycle.runs_changed(context, session, [run])
    return run


def _join_job(session: Session, run: RunRow, plan: Plan) -> bool:
    """A command's first run to arrive makes its job. It need not be the first that ran."""
    job = session.scalar(select(JobRow).where(JobRow.id == plan.job_id).with_for_update())
    if not _ID.fullmatch(plan.job_id) or (
        job and (job.source, job.owner) != (run.source, run.owner)
    ):
        return False
    if job is None:
        job = JobRow(
            id=plan.job_id,
            kind=plan.job_kind,
            source=run.source,
            owner=run.owner,
            name=run.name,
            tags=run.tags,
            note=run.note,
            workload=run.script,
            status="queued",
            request=plan.request,
            created_at=run.created_at,
        )
        search_text.refresh_job(job)
        session.add(job)
        session.flush()
    run.name, run.tags, run.note = job.name, job.tags, job.note  # It may have been given others.
    job.created_at = min(job.created_at, run.created_at)
    return True
