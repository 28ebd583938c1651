"""The lists of jobs and runs."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from fitscope.app import workloads
from fitscope.app.context import AppContext
from fitscope.app.devices import device_queries
from fitscope.app.http.paging import Filters
from fitscope.app.jobs import job_queries
from fitscope.app.pages.rendering import render
from fitscope.app.runs import run_queries
from fitscope.app.runs.run_queries import RunFilters

router = APIRouter()


@router.get("/jobs")
def jobs_page(
    context: AppContext, request: Request, filters: Annotated[Filters, Query()]
) -> Response:
    with context.database.read() as session:
        values = {
            "page": job_queries.search(session, filters),
            "filters": filters,
            "workloads": workloads.list_recent(session, filters.workload),
        }
    return render(request, "jobs.html", values)


@router.get("/runs")
def runs_page(
    context: AppContext, request: Request, filters: Annotated[RunFilters, Query()]
) -> Response:
    with context.database.read() as session:
        rows, cursor = run_queries.search(session, filters)
        values = {
            "runs": run_queries.briefs(session, rows),
            "cursor": cursor,
            "filters": filters,
            "workloads": workloads.list_recent(session, filters.workload),
            "devices": device_queries.list_devices(session),
        }
    return render(request, "runs.html", values)
