"""The lists of jobs and runs."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from fitscope.app import workloads
from fitscope.app.context import AppContext
from fitscope.app.devices import device_queries
from fitscope.app.http.paging import Filters
from fitscope.app.jobs import job_queries
from fitscope.app.pages.overview import folds
from fitscope.app.pages.overview.job_summaries import summarise
from fitscope.app.pages.overview.run_words import describe_settings
from fitscope.app.pages.rendering import render
from fitscope.app.runs.run_queries import RunFilters
from fitscope.schemas import ACTIVE

router = APIRouter()


@router.get("/jobs")
def jobs_page(
    context: AppContext, request: Request, filters: Annotated[Filters, Query()]
) -> Response:
    with context.database.read() as session:
        rows, cursor = job_queries.search_rows(session, filters)
        summaries = summarise(session, [row.id for row in rows])
        active = job_queries.with_runs(session, [row for row in rows if row.status in ACTIVE])
        values = {
            "summaries": [summaries[row.id] for row in rows],
            "active": {job.id: job for job in active},
            "cursor": cursor,
            "filters": filters,
            "workloads": workloads.list_recent(session, filters.workload),
        }
    return render(request, "jobs.html", values)


@router.get("/runs")
def runs_page(
    context: AppContext, request: Request, filters: Annotated[RunFilters, Query()]
) -> Response:
    with context.database.read() as session:
        entries, cursor = folds.read(session, filters, request.query_params.getlist("open"))
        values = {
            "entries": entries,
            "describe_settings": describe_settings,
            "cursor": cursor,
            "filters": filters,
            "workloads": workloads.list_recent(session, filters.workload),
            "devices": device_queries.list_ids(session),
        }
    return render(request, "runs.html", values)
