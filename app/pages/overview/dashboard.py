"""The front page. Each part is bounded, so that it costs about the same on any server."""

from collections import defaultdict
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response
from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from fitscope.app.context import AppContext
from fitscope.app.devices import device_queries
from fitscope.app.http.ordering import Order, read_page
from fitscope.app.http.paging import Paging
from fitscope.app.jobs import job_queries
from fitscope.app.pages.examples import EXAMPLES
from fitscope.app.pages.overview import device_cards
from fitscope.app.pages.overview.run_words import describe_settings
from fitscope.app.pages.rendering import render
from fitscope.app.queue.waiting import Queue
from fitscope.app.runs import run_queries
from fitscope.app.runs.backpressure import FEW_RUNS
from fitscope.app.store.tables import DeviceRow, JobRow, RunRow
from fitscope.jobs.answer import answer_run
from fitscope.schemas import ACTIVE, JobAnswer, RunBrief

router = APIRouter()

_MOST_RUNNING = FEW_RUNS + 1  # So that among many, their verdicts are the stored ones.
_MOST_WAITING = 6
_MOST_RESULTS = 6
_LATEST_FIRST = Order(RunRow, "-ended_at", RunRow.ended_at, float)
_SHORTEST_REST_SECONDS = 1.5
_UPDATES_A_SECOND = 4
"""Of all open dashboards together, at most."""


class Waiting(NamedTuple):
    first: RunRow
    """The job's next run."""
    position: int
    runs: int
    reason: str | None


class Result(NamedTuple):
    item: JobRow | RunBrief
    address: str
    ended_at: float | None
    answer: JobAnswer | None


@router.get("/")
def dashboard_page(context: AppContext, request: Request) -> Response:
    with context.database.read() as session:
        devices = device_queries.all_rows(session)
        values = {
            "fleet": device_cards.survey(session, devices),
            **_running(session),
            **_waiting(session, devices),
            "results": _results(session),
        }
    values |= {
        "examples": EXAMPLES,
        "answer_run": answer_run,
        "describe_settings": describe_settings,
        "broker_down": context.broker_down.is_set(),
        "rest_seconds": max(_SHORTEST_REST_SECONDS, context.hub.stream_count / _UPDATES_A_SECOND),
    }
    return render(request, "dashboard.html", values)


def _running(session: Session) -> dict[str, Any]:
    is_running = RunRow.status == "running"
    query = select(RunRow).where(is_running).order_by(RunRow.key.desc()).limit(_MOST_RUNNING)
    return {
        "running": run_queries.briefs(session, session.scalars(query).all()),
        "running_count": session.scalar(select(func.count()).where(is_running)),
    }


def _waiting(session: Session, devices: list[DeviceRow]) -> dict[str, Any]:
    """By job, since one sweep would fill the list."""
    queued = session.execute(
        select(RunRow.id, RunRow.job_id).where(RunRow.status == "queued")
    ).all()
    if not queued:
        return {"waiting": [], "waiting_count": 0}
    queue, by_job = Queue(session, devices), defaultdict(list)
    for run_id, job_id in queued:
        by_job[job_id].append((queue.position(run_id), run_id))
    firsts = sorted((*min(runs), len(runs)) for runs in by_job.values())[:_MOST_WAITING]
    found = session.scalars(select(RunRow).where(RunRow.id.in_([each[1] for each in firsts])))
    rows = {row.id: row for row in found}
    waiting = [
        Waiting(rows[run_id], position, count, queue.waiting_for(rows[run_id]))
        for position, run_id, count in firsts
    ]
    return {"waiting": waiting, "waiting_count": len(queued)}


def _results(session: Session) -> list[Result]:
    """Of jobs, and of runs that have none."""
    going = select(JobRow.id).where(JobRow.status.in_(ACTIVE))
    has_ended = [
        RunRow.status.not_in(ACTIVE),
        or_(RunRow.job_id.is_(None), RunRow.job_id.not_in(going)),
    ]
    rows, _ = read_page(
        session, RunRow, has_ended, _LATEST_FIRST, Paging(limit=_MOST_RESULTS), fold=True
    )
    jobs = job_queries.rows_by_id(session, [row.job_id for row in rows])
    alone = iter(run_queries.briefs(session, [row for row in rows if not row.job_id]))
    results = []
    for row in rows:
        if row.job_id:
            job = jobs[row.job_id]
            results.append(
                Result(job, f"/jobs/{job.id}", row.ended_at, job_queries.stored_answer(job))
            )
        else:
            run = next(alone)
            results.append(Result(run, f"/runs/{run.id}", row.ended_at, answer_run(run)))
    return results
