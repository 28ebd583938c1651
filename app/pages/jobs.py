"""One job."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from fitscope.app.access.people import Asker
from fitscope.app.context import AppContext, Context
from fitscope.app.devices import device_queries
from fitscope.app.jobs import job_queries, queueing
from fitscope.app.jobs.runs_to_compare import Target
from fitscope.app.pages import examples
from fitscope.app.pages.compare import comparison_values
from fitscope.app.pages.forms.job_form import prefilled_address
from fitscope.app.pages.forms.label_form import LabelForm, SentLabels
from fitscope.app.pages.latency import latency_values
from fitscope.app.pages.rendering import render, see
from fitscope.app.pages.tuning import tuning_values
from fitscope.app.queue import lifecycle
from fitscope.app.runs import labelling
from fitscope.proving import proving_text
from fitscope.schemas import Device, Job

router = APIRouter(prefix="/jobs")


@router.get("/{job_id}")
def job_page(
    context: AppContext, request: Request, job_id: str, target: Annotated[Target, Query()]
) -> Response:
    return _show(context, request, job_id, target)


def _show(
    context: Context,
    request: Request,
    job_id: str,
    target: Target,
    refused: LabelForm | None = None,
) -> Response:
    with context.database.read() as session:
        job = job_queries.find(session, job_id)
        if job.kind == "tune":
            values = tuning_values(job)
        elif job.kind == "prove":
            values = {"words": proving_text}
        elif job.kind == "latency":
            values = latency_values(job)
        else:
            values = comparison_values(session, [job.id], target)
            cells = values["compared"].comparison.cells
            values["labels"] = {run_id: cell.label for cell in cells for run_id in cell.run_ids}
        found = device_queries.list_devices(session)
    values |= {
        "job": job,
        "answer": examples.answer(job, values.get("compared")),
        "why_no_gpu": examples.why_no_gpu(job, found),
        "faulty_cards": _faulty_cards(job, found),
        "edit_address": prefilled_address(job.request | _labels_to_copy(job)),
        "broker_down": context.broker_down.is_set(),
        "label_form": refused or LabelForm.of(job),
    }
    return render(request, "job.html", values, 422 if refused else 200)


def _labels_to_copy(job: Job) -> dict[str, Any]:
    """As they are now. A name that the job took from its script is not one that it was given."""
    labels = {"name": job.request.get("name") and job.name, "tags": job.tags, "note": job.note}
    return {key: value or "" for key, value in labels.items() if value or key in job.request}


def _faulty_cards(job: Job, found: list[Device]) -> list[Device]:
    """The unusable cards of the machines that ran it, or of any while it has not begun."""
    used = {run.device_id for run in job.runs}
    hosts = {each.host for each in found if each.id in used or job.status == "queued"}
    return [each for each in found if each.fault and each.host in hosts]


@router.post("/{job_id}")
def label_job(
    context: AppContext, person: Asker, request: Request, job_id: str, form: SentLabels
) -> Response:
    if (labels := form.read()) is None:
        return _show(context, request, job_id, Target(), form)
    labelling.label_job(context, job_id, labels, person)
    return see(f"/jobs/{job_id}")


@router.post("/{job_id}/cancel")
def cancel_job(context: AppContext, person: Asker, job_id: str) -> Response:
    lifecycle.cancel_job(context, job_id, person)
    return see(f"/jobs/{job_id}")


@router.post("/{job_id}/rerun")
def rerun_job(context: AppContext, person: Asker, job_id: str) -> Response:
    return see(f"/jobs/{queueing.repeat_job(context, job_id, person.name)}")


@router.post("/{job_id}/delete")
def delete_job(context: AppContext, person: Asker, job_id: str) -> Response:
    lifecycle.delete_job(context, job_id, person)
    return see("/jobs")
