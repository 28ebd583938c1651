"""Stores the answers of ended jobs, so that lists compare nothing.

An answer is dropped when one of its job's runs changes status, is deleted, or is judged again.
"""

import time
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.app.context import Context
from fitscope.app.jobs import job_queries
from fitscope.app.runs.rules_edition import rules_edition
from fitscope.app.store.tables import JobRow, RunRow
from fitscope.schemas import ACTIVE

_SECONDS_AT_A_TIME = 0.1
_JOBS_AT_A_TIME = 50


def catch_up(context: Context) -> None:
    """The newest first, once their runs have been judged."""
    unjudged = select(RunRow.job_id).where(RunRow.judged_by.is_(None), RunRow.job_id.is_not(None))
    query = select(JobRow.key).where(
        JobRow.answer.is_(None), JobRow.status.not_in(ACTIVE), JobRow.id.not_in(unjudged)
    )
    with context.database.read() as session:
        keys = list(session.scalars(query.order_by(JobRow.key.desc()).limit(_JOBS_AT_A_TIME)))
    began = time.monotonic()
    while keys and time.monotonic() - began < _SECONDS_AT_A_TIME:
        _store(context, keys.pop(0))


def _store(context: Context, key: int) -> None:
    with context.database.read() as session:
        if (row := session.get(JobRow, key)) is None:
            return
        seen, answer = _state_of_runs(session, row), job_queries.find(session, row.id).answer
    with context.database.write() as session:
        row = session.get(JobRow, key, with_for_update=True)
        if row and _state_of_runs(session, row) == seen:
            row.answer = {"edition": rules_edition(), "answer": answer and answer.model_dump()}
            context.hub.announce(session, "answer", job_id=row.id)


def _state_of_runs(session: Session, job: JobRow) -> Sequence[object]:
    query = select(RunRow.key, RunRow.status, RunRow.heard_at).where(RunRow.job_id == job.id)
    return session.execute(query.order_by(RunRow.key)).all()
