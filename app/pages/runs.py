"""One run."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from sqlalchemy.orm import Session

from fitscope.app.access.people import Asker
from fitscope.app.context import AppContext
from fitscope.app.jobs import job_queries, queueing, trained_model
from fitscope.app.pages.rendering import render, see
from fitscope.app.queue import lifecycle
from fitscope.app.runs import run_queries, script_lines
from fitscope.findings import log_text
from fitscope.runs import flames
from fitscope.runs.listing import list_files

router = APIRouter(prefix="/runs")

_EPOCHS_SHOWN = 50


@router.get("/{run_id}")
def run_page(context: AppContext, request: Request, run_id: str) -> Response:
    with context.database.read() as session:
        (run,) = run_queries.whole(
            session, [run_queries.find_row(session, run_id)], latest_only=_EPOCHS_SHOWN
        )
        timed = _timed_lines(session, run_id, whole=False) if run.evidence.lines else None
    names = (name.removeprefix("val_") for epoch in run.epochs for name in epoch.metrics)
    metrics = list(dict.fromkeys(["loss", *names]))
    values = {"run": run, "metrics": metrics, "log_words": log_text, "timed": timed}
    return render(request, "run.html", values)


@router.get("/{run_id}/lines")
def source_page(context: AppContext, request: Request, run_id: str) -> Response:
    with context.database.read() as session:
        (run,) = run_queries.briefs(session, [run_queries.find_row(session, run_id)])
        timed = _timed_lines(session, run_id, whole=True)
    return render(request, "run_source.html", {"run": run, "timed": timed})


def _timed_lines(session: Session, run_id: str, *, whole: bool) -> dict[str, Any]:
    row, secrets = run_queries.find_with_secrets(session, run_id)
    profile = script_lines.read_profile(session, row, secrets)
    listings = list_files(profile, script_lines.read_sources(session, row, secrets), whole=whole)
    return {"profile": profile, "flames": flames.lay_out(profile), "listings": listings}


@router.post("/{run_id}/cancel")
def cancel_run(context: AppContext, person: Asker, run_id: str) -> Response:
    lifecycle.cancel_run(context, run_id, person)
    return see(f"/runs/{run_id}")


@router.post("/{run_id}/rerun")
def rerun_run(context: AppContext, person: Asker, run_id: str) -> Response:
    return see(f"/jobs/{queueing.repeat_run(context, run_id, person.name)}")


@router.post("/{run_id}/profile")
def profile_run(context: AppContext, person: Asker, run_id: str) -> Response:
    job_id = queueing.repeat_run(context, run_id, person.name, profile=True)
    with context.database.read() as session:
        return see(f"/runs/{job_queries.find(session, job_id).runs[0].id}#profile")


@router.post("/{run_id}/tune")
def tune_run(context: AppContext, person: Asker, run_id: str) -> Response:
    return see(f"/jobs/{queueing.tune_run(context, run_id, person.name)}")


@router.post("/{run_id}/latency")
def time_model(
    context: AppContext, person: Asker, run_id: str, deadline: Annotated[str, Form()] = ""
) -> Response:
    options = {"deadline_seconds": deadline} if deadline.strip() else {}
    return see(f"/jobs/{trained_model.time_model_of(context, run_id, options, person.name)}")


@router.post("/{run_id}/delete")
def delete_run(context: AppContext, person: Asker, run_id: str) -> Response:
    lifecycle.delete_run(context, run_id, person)
    return see("/runs")
