"""The form for a new job. It works without JavaScript, and gives back whatever was typed."""

import json
from contextlib import suppress
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.orm import Session

from fitscope import units
from fitscope.app import workloads
from fitscope.app.access.people import Asker, Person
from fitscope.app.context import AppContext, Context
from fitscope.app.devices import device_queries
from fitscope.app.http.problems import ConflictError, NotFoundError
from fitscope.app.jobs import queueing
from fitscope.app.pages.examples import EXAMPLES
from fitscope.app.pages.forms.job_form import KINDS_OF, PATH, UPLOAD, JobForm
from fitscope.app.pages.forms.plan_summary import describe_plan
from fitscope.app.pages.rendering import render, see
from fitscope.app.runs import run_queries
from fitscope.app.workloads.incoming_file import Form, IncomingFile, receive_form
from fitscope.errors import quoted
from fitscope.jobs.latency_request import SCRIPT_ONLY
from fitscope.jobs.request import JobRequest
from fitscope.recording.axes import BATCH_SIZE, BY_FIELD, OTHER_AXES, Words
from fitscope.schemas import Device, Workload
from fitscope.schemas.field_errors import InvalidError
from fitscope.workloads import limits

router = APIRouter()

_RECENT_DATA = 10
_NO_DEVICE = "Tick at least one device."
_FILE_LIMITS = {
    suffix: {"bytes": limits.MAX_BYTES[kind], "text": units.size(limits.MAX_BYTES[kind])}
    for suffix, kind in limits.KINDS.items()
}


@router.get("/jobs/new")
def new_job_page(context: AppContext, request: Request) -> Response:
    form = JobForm.read(request.query_params.multi_items())
    return _show(context, request, form, _find_chosen(context, form))


@router.post("/jobs/new")
async def start_job(context: AppContext, person: Asker, request: Request) -> Response:
    async with receive_form(request, context.files, ["file", "data_file"], to_the_end=True) as sent:
        return await run_in_threadpool(_start, context, person, request, sent)


@router.post("/jobs/new/plan")
async def read_job_form(context: AppContext, request: Request) -> dict[str, list[str]]:
    """What Start would queue, for the page to show while the form is filled in."""
    async with receive_form(request, context.files, [], to_the_end=True) as sent:
        return await run_in_threadpool(_read_plan, context, JobForm.read(sent.texts))


def _read_plan(context: Context, form: JobForm) -> dict[str, list[str]]:
    if not form.devices:
        return {"plan": [], "faults": [_NO_DEVICE]}
    chosen = _find_chosen(context, form)
    is_uploaded = form.workload != UPLOAD and (form.workload != PATH or bool(form.path))
    if form.workload == UPLOAD:
        form = replace(form, parameters=form.edits(_find_copied(context, form)))
    try:
        job_request = _read_request(form, chosen)
        planned = queueing.preview(context, job_request, is_uploaded=is_uploaded)
        if not form.errors:
            return {"plan": describe_plan(job_request, planned), "faults": []}
    except InvalidError as error:
        form.errors = {fault.field: fault.message for fault in error.faults} | form.errors
    return {"plan": [], "faults": [f"{_label(key)}: {text}" for key, text in form.errors.items()]}


def _label(field: str) -> str:
    if field in BY_FIELD:
        return BY_FIELD[field].title
    return (
        field.removeprefix("parameters.") if "." in field else field.replace("_", " ").capitalize()
    )


def _start(context: Context, person: Person, request: Request, sent: Form) -> Response:
    form = JobForm.read(sent.texts)
    _store_uploads(context, person, form, sent.files)
    chosen = _find_chosen(context, form)
    if form.only_looking:
        return _show(context, request, form, chosen, 422 if form.errors else 200)
    if not form.devices:
        form.errors["devices"] = _NO_DEVICE
    if form.kind in ("tune", "prove"):  # The first device matters, and a script would choose a GPU.
        with context.database.read() as session:
            gpus = {
                "gpu",
                *(row.id for row in device_queries.all_rows(session) if row.kind == "gpu"),
            }
        form.devices.sort(key=lambda name: name not in gpus)
    if form.workload == PATH and not workloads.is_path(form.path):
        form.errors["path"] = "Give the script's whole path, such as /home/me/project/train.py."
    try:
        job_request = _read_request(form, chosen)
        if not form.errors:
            return see(f"/jobs/{queueing.submit(context, job_request, person.name)}")
    except InvalidError as error:
        faults = {fault.field: fault.message for fault in error.faults}
        if form.workload == PATH and "workload" in faults:
            faults["path"] = faults.pop("workload")
        form.errors = faults | form.errors
    except ConflictError as error:  # The queue is full.
        form.errors["repeats"] = str(error)
    return _show(context, request, form, chosen, 422)


def _store_uploads(
    context: Context, person: Person, form: JobForm, files: dict[str, IncomingFile]
) -> None:
    if form.workload == UPLOAD and "file" not in files:
        form.errors["file"] = "Choose a file to upload."
    for field, arrival in files.items():
        if field == "file" and arrival.kind != "data":
            form.workload = UPLOAD
        try:
            if field == "data_file" and arrival.kind != "data":
                raise InvalidError({field: f"Upload an .npz, not {quoted(arrival.file_name)}."})
            stored = workloads.add(context, arrival, person.name)
        except InvalidError as error:
            form.errors[field] = error.faults[0].message
            continue
        if stored.kind != "data":
            _take_in_place_of_copied(context, form, stored)
            continue
        form.data = stored.id
        if form.workload == UPLOAD and field == "file":
            form.errors[field] = "An .npz is only data. It is kept: now choose a model for it."


def _take_in_place_of_copied(context: Context, form: JobForm, stored: Workload) -> None:
    """A corrected file keeps what was edited. Every other constant is as the new file has it."""
    form.parameters, form.origin = form.edits(_find_copied(context, form)), ""
    form.workload, form.entry = stored.id, form.entry if form.entry in stored.entries else ""
    names = {each.name.lower() for each in (_find_chosen(context, form) or stored).parameters}
    lacking = {name: text for name, text in form.parameters.items() if name.lower() not in names}
    for name, text in lacking.items():
        form.errors[f"parameters.{name}"] = (
            f"The new file has no such constant to set to {quoted(text)}. Choose another file, "
            "or press Start to go on without it."
        )
    if not lacking:  # Or another file may yet inherit them all.
        form.copy_of = stored.id


def _find_copied(context: Context, form: JobForm) -> Workload | None:
    with suppress(NotFoundError, InvalidError):
        return workloads.find_at_entry(context, form.copy_of, form.entry)
    return None


def _find_chosen(context: Context, form: JobForm) -> Workload | None:
    if form.workload in (UPLOAD, PATH):
        return None
    try:
        return workloads.find_at_entry(context, form.workload, form.entry)
    except NotFoundError:
        form.errors["workload"] = f"There is no workload {quoted(form.workload)}."
    except InvalidError as error:
        form.errors["entry"] = error.faults[0].message
    return None


def _read_request(form: JobForm, chosen: Workload | None) -> JobRequest:
    texts = {name: text for name, text in form.texts.items() if text.strip() and form.applies(name)}
    minutes = texts.pop("time_limit_minutes", None)
    edits = form.edits(chosen)
    if form.kind == "latency" and chosen:  # The page hides these, which may still hold text.
        is_model = chosen.kind == "model"
        unused = SCRIPT_ONLY if is_model else ("sequence_length",)
        texts = {name: text for name, text in texts.items() if name not in unused}
        edits = {} if is_model else edits
    fields = {
        **texts,
        "kind": form.kind,
        "workload": (form.workload == PATH and form.path) or form.workload,
        "entry": form.entry or None,
        "data": form.data or None,
        "devices": form.devices[:1] if form.kind == "prove" else form.devices,
        "parameters": edits,
        "time_limit_seconds": _to_seconds(form, minutes) if minutes else None,
        "trial": form.trial,
        "quick": form.quick,
        "profile": form.profile,
    }
    with suppress(ValueError, RecursionError):
        fields["origin"] = json.loads(form.origin)
    return JobRequest.read(**{name: each for name, each in fields.items() if form.applies(name)})


def _to_seconds(form: JobForm, minutes: str) -> float | None:
    try:
        if 0 < (seconds := float(minutes) * 60) <= 10**8:
            return seconds
    except ValueError:
        pass
    message = f"The time limit must be a number of minutes above 0, not {quoted(minutes)}."
    form.errors["time_limit_minutes"] = message
    return None


def _show(
    context: Context, request: Request, form: JobForm, chosen: Workload | None, status: int = 200
) -> Response:
    if form.workload == UPLOAD:  # Its file was refused, and the next one inherits the same edits.
        chosen = _find_copied(context, form)
    with context.database.read() as session:
        offered = workloads.list_recent(session, chosen.id if chosen else form.workload)
        data_sets = _list_data(session, form.data)
        found = device_queries.list_devices(session)
        is_first_visit = not (request.query_params or form.errors or run_queries.any_exist(session))
    values = {
        "examples": EXAMPLES,
        "is_first_visit": is_first_visit,
        "form": form,
        "workloads": [
            chosen if chosen and chosen.id == each.id else each
            for each in offered
            if each.kind != "data"
        ],
        "data_sets": data_sets,
        "devices": found,
        "ticked": _ticked(form, found, is_fresh=request.method == "GET"),
        "file_limits": _FILE_LIMITS,
        "kinds_of": KINDS_OF,
        "script_only": SCRIPT_ONLY,
        "batch_size": BATCH_SIZE,
        "choice_axes": [axis for axis in OTHER_AXES if isinstance(axis.values, Words)],
        "number_axes": [axis for axis in OTHER_AXES if not isinstance(axis.values, Words)],
        "label": _label,
    }
    return render(request, "new_job.html", values, status)


def _list_data(session: Session, including: str) -> list[Workload]:
    found = workloads.list_uploaded(session, _RECENT_DATA, kind="data")
    if including and all(each.id != including for each in found):
        with suppress(NotFoundError):
            found.append(workloads.find(session, including))
    return found


def _ticked(form: JobForm, found: list[Device], *, is_fresh: bool) -> set[str]:
    """A kind stands for its first device. An untouched form ticks a usable one of each kind."""
    first = {each.kind: each.id for each in reversed(found) if each.online and not each.fault}
    names = form.devices or (["cpu", "gpu"] if is_fresh else [])
    kinds: dict[str, str] = {device.kind: device.id for device in found if form.devices}
    kinds |= first.items()
    return {kinds.get(name, name) for name in names}
