"""Runs that did not come through the queue. Their own events make them, and say where they ran."""

import re

from sqlalchemy.orm import Session

from fitscope.analysis.location import locate
from fitscope.app.context import Context
from fitscope.app.queue import lifecycle
from fitscope.app.queue.planning import search_text
from fitscope.app.store.tables import AttemptRow, Object, RunRow
from fitscope.recording.events import BeginEvent
from fitscope.recording.protocol import EventBatch, Overrides


def admit(context: Context, session: Session, run_id: str, batch: EventBatch) -> RunRow | None:
    """Make the run, if this is the start of a local run's journal."""
    begin = batch.events[0][1] if batch.events and not batch.after else None
    if not isinstance(begin, BeginEvent) or begin.source == "queue":
        return None
    if begin.run_id != run_id or not re.fullmatch(r"[0-9a-f]{12}", run_id):
        return None
    name = (begin.name or "run")[:200]
    run = RunRow(
        id=run_id,
        name=name,
        source=begin.source,
        search_text=search_text(run_id, name),
        overrides=Overrides().model_dump(),
        status="running",
        attempt=1,
        created_at=begin.time,
        started_at=begin.time,
    )
    session.add(run)
    session.flush()
    session.add(AttemptRow(run_key=run.key, number=1, status="running", started_at=begin.time))
    lifecycle.runs_changed(context, session, [run])
    return run


def revive(context: Context, session: Session, run: RunRow, attempt: AttemptRow) -> None:
    """A local run that was taken for dead has spoken. Nothing took its place, so it goes on."""
    run.status = attempt.status = "running"
    run.error = run.error_kind = run.ended_at = attempt.error = attempt.ended_at = None
    lifecycle.runs_changed(context, session, [run])


def place(run: RunRow, attempt: AttemptRow, environment: Object, weights: str | None) -> None:
    """With a device id, it also keeps timed runs off that device while it lasts."""
    found = locate(environment, weights, run.device_kind)
    run.device = run.device_kind = found.kind
    run.device_id = attempt.device_id = found.id
    run.device_name = found.name
    run.search_text = search_text(run.id, run.name, found.kind, found.name)
