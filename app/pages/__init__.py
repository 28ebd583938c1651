"""The pages: server-rendered HTML, which small ES modules keep up to date."""

from fastapi import APIRouter

from fitscope.app.pages import compare, jobs, new_job, runs, site


def build_router() -> APIRouter:
    router = APIRouter()
    for part in (site, new_job, jobs, runs, compare):  # /jobs/new must come before /jobs/{id}.
        router.include_router(part.router)
    return router
