"""Reads jobs."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.app.http.ordering import Order, read_page
from fitscope.app.http.paging import Filters, filtered
from fitscope.app.http.problems import NotFoundError
from fitscope.app.runs import run_queries
from fitscope.app.runs.rules_edition import rules_edition
from fitscope.app.store.tables import JobRow, RunRow
from fitscope.comparison import compare
from fitscope.errors import quoted
from fitscope.jobs.answer import answer_job, needs_comparison
from fitscope.latency.fastest_way import conclude
from fitscope.latency.rows import fraction_timed
from fitscope.masking.secrets import Secrets
from fitscope.recording.values import storable
from fitscope.runs import forecast
from fitscope.schemas import ACTIVE, Job, JobAnswer, Page, RunBrief

# As they were made, since a local job may reach the server days later.
_NEWEST_FIRST = Order(JobRow, "-created_at", JobRow.created_at, float)


def find(session: Session, job_id: str) -> Job:
    """With its answer, even if that is not yet stored."""
    row = find_row(session, job_id)
    (job,) = with_runs(session, [row])
    if not _is_answered(row):
        job.answer = _answer_afresh(session, job)
    return job


def find_row(session: Session, job_id: str) -> JobRow:
    if row := session.scalar(select(JobRow).where(JobRow.id == storable(job_id))):
        return row
    raise NotFoundError(f"There is no job {quoted(job_id)}.")


def search(session: Session, filters: Filters) -> Page[Job]:
    rows, cursor = search_rows(session, filters)
    return Page[Job](items=with_runs(session, rows), next=cursor)


def search_rows(session: Session, filters: Filters) -> tuple[Sequence[JobRow], str | None]:
    return read_page(session, JobRow, filtered(JobRow, filters), _NEWEST_FIRST, filters)


def rows_by_id(session: Session, ids: Iterable[str | None]) -> dict[str, JobRow]:
    query = select(JobRow).where(JobRow.id.in_({each for each in ids if each}))
    return {row.id: row for row in session.scalars(query)}


def stored_answer(row: JobRow) -> JobAnswer | None:
    found = row.answer and _is_answered(row) and row.answer["answer"]
    return JobAnswer(**found) if found else None


def _is_answered(row: JobRow) -> bool:
    return row.answer is not None and row.answer["edition"] == rules_edition()


def _answer_afresh(session: Session, job: Job) -> JobAnswer | None:
    if not needs_comparison(job):
        return answer_job(job, None)
    query = select(RunRow).where(RunRow.job_id == job.id).order_by(RunRow.created_at, RunRow.key)
    return answer_job(job, compare(run_queries.whole(session, session.scalars(query).all())))


def with_runs(session: Session, rows: Sequence[JobRow]) -> list[Job]:
    query = select(RunRow).where(RunRow.job_id.in_([row.id for row in rows]))
    by_job: dict[str | None, list[RunBrief]] = defaultdict(list)
    run_rows = session.scalars(query.order_by(RunRow.created_at, RunRow.key)).all()
    for run in run_queries.briefs(session, run_rows):
        by_job[run.job_id].append(run)
    jobs = [_describe(row, by_job[row.id]) for row in rows]
    for job in jobs:
        if job.kind == "latency":  # As it is read, since its rows change while a run goes on.
            own = [row for row in run_rows if row.job_id == job.id]
            whole = run_queries.whole(session, own)
            job.result, job.fraction_done = conclude(whole, job.request), fraction_timed(whole)
    return jobs


def _describe(row: JobRow, its_runs: list[RunBrief]) -> Job:
    fraction, left = forecast.job_fraction_done(its_runs), None
    if row.kind not in ("tune", "prove"):
        left = forecast.job_seconds_left(its_runs, time.time())
    elif row.status in ACTIVE:
        fraction, left = forecast.budget_outlook(its_runs, time.time())
    ends = [run.ended_at for run in its_runs if run.ended_at]
    secrets = Secrets.of_job(row.request)
    source = {"secrets_from": row.id} if secrets and row.source == "queue" else {}
    return Job.model_validate(
        {
            **vars(row),
            "request": secrets.hide_request(row.request) | source,
            "result": secrets.hide_data(row.result),
            "answer": stored_answer(row),
            "started_at": min((run.started_at for run in its_runs if run.started_at), default=None),
            "ended_at": None if row.status in ACTIVE else max(ends, default=None),
            "runs_done": sum(run.status not in ACTIVE for run in its_runs),
            "fraction_done": fraction,
            "seconds_left": left,
            "runs": its_runs,
        }
    )
