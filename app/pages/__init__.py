"""The pages: server-rendered HTML, which small ES modules keep up to date."""

from fastapi import APIRouter

from fitscope.app.pages import admin, compare, examples, jobs, logs, runs, site
from fitscope.app.pages.forms import new_job
from fitscope.app.pages.overview import dashboard, lists


def build_router() -> APIRouter:
    router = APIRouter()
    # /jobs/new must come before /jobs/{id}.
    for part in (site, dashboard, lists, new_job, examples, jobs, runs, logs, compare, admin):
        router.include_router(part.router)
    return router
