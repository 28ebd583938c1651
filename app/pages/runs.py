"""One run."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from fitscope.app.access.people import Asker
from fitscope.app.context import AppContext, Context
from fitscope.app.http.problems import NotFoundError
from fitscope.app.jobs import job_queries, queueing, trained_model
from fitscope.app.pages.forms.label_form import LabelForm, SentLabels
from fitscope.app.pages.rendering import render, see
from fitscope.app.queue import lifecycle
from fitscope.app.runs import labelling, output, run_queries, script_lines
from fitscope.errors import quoted
from fitscope.rendering import run_parts
from fitscope.schemas import Run

router = APIRouter(prefix="/runs")

_EPOCHS_SHOWN = 50


@router.get("/{run_id}")
def run_page(context: AppContext, request: Request, run_id: str) -> Response:
    return _show(context, request, run_id, "overview")


@router.get("/{run_id}/{tab}")
def run_tab(context: AppContext, request: Request, run_id: str, tab: str) -> Response:
    if tab not in run_parts.TABS:
        raise NotFoundError(f"A run's page has no tab {quoted(tab)}.")
    return _show(context, request, run_id, tab)


def _show(
    context: Context, request: Request, run_id: str, tab: str, refused: LabelForm | None = None
) -> Response:
    values: dict[str, Any] = {"tab": tab, "tabs": run_parts.TABS}
    with context.database.read() as session:
        row = run_queries.find_row(session, run_id)
        (run,) = run_queries.whole(session, [row], latest_only=_EPOCHS_SHOWN)
        has_output = output.exists(session, row)
        if tab == "lines" and run.evidence.lines:
            (secrets,) = run_queries.find_secrets(session, [row])
            profile = script_lines.read_profile(session, row, secrets)
            sources = script_lines.read_sources(session, row, secrets)
            values["timed"] = run_parts.timed_lines(profile, sources, whole=True)
    offers_profile = request.state.person.may_submit and _can_be_profiled(run)
    values |= {
        "run": run,
        "filled": run_parts.filled_parts(run, has_output=has_output, offers_profile=offers_profile),
        "metrics": run_parts.metric_names(run),
        "label_form": refused or LabelForm.of(run),
    }
    return render(request, "run/page.html", values, 422 if refused else 200)


def _can_be_profiled(run: Run) -> bool:
    return run.source == "queue" and bool(run.epochs_done or run.evidence.epoch_so_far)


@router.post("/{run_id}")
def label_run(
    context: AppContext, person: Asker, request: Request, run_id: str, form: SentLabels
) -> Response:
    if (labels := form.read()) is None:
        return _show(context, request, run_id, "overview", form)
    labelling.label_run(context, run_id, labels, person)
    return see(f"/runs/{run_id}")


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
        return see(f"/runs/{job_queries.find(session, job_id).runs[0].id}/profile")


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
