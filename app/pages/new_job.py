"""The form for a new job. It works without JavaScript, and gives back whatever was typed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError
from starlette.datastructures import FormData, ImmutableMultiDict, UploadFile

from fitscope.app import devices, workloads
from fitscope.app.context import AppContext, Context
from fitscope.app.pages.rendering import render, see
from fitscope.app.problems import InvalidError, NotFoundError, from_validation, quoted
from fitscope.app.queue import planning
from fitscope.app.queue.request import JobRequest
from fitscope.recording.values import storable
from fitscope.schemas import Device

router = APIRouter()

_UPLOAD = "upload"
_PARAMETER = "parameters."
_TEXT_FIELDS = ("name", "batch_sizes", "epochs", "repeats", "time_limit_minutes")


@dataclass
class JobForm:
    workload: str
    devices: list[str]
    texts: dict[str, str]
    parameters: dict[str, str]
    """As typed."""
    trial: bool = False
    errors: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, values: ImmutableMultiDict[str, Any]) -> "JobForm":
        pairs = [(k, storable(v)) for k, v in values.multi_items() if isinstance(v, str)]

        def joined(name: str) -> str:
            return ", ".join(value for key, value in pairs if key == name)

        workload = joined("workload") or workloads.list_built_in()[0].id
        # The form names the workload too, since it holds the switches of them all.
        own = f"{workload}:{_PARAMETER}"
        return cls(
            workload=workload,
            devices=joined("devices").replace(",", " ").split(),
            texts={name: joined(name) for name in _TEXT_FIELDS},
            parameters={
                key.partition(_PARAMETER)[2]: value
                for key, value in pairs
                if key.startswith((_PARAMETER, own))
            },
            trial=bool(joined("trial")),
        )

    def typed(self, name: str) -> str | None:
        """What was typed for a switch, whose name a link may give in any case."""
        folded = {key.lower(): value for key, value in self.parameters.items()}
        return self.parameters.get(name, folded.get(name.lower()))


def prefilled_address(request: Mapping[str, Any]) -> str:
    """The form, filled in from a job's request."""
    query = {key: value for key, value in request.items() if key != "parameters"}
    query |= {f"{_PARAMETER}{k}": value for k, value in request.get("parameters", {}).items()}
    if seconds := query.pop("time_limit_seconds", None):
        query["time_limit_minutes"] = f"{seconds / 60:g}"
    return f"/jobs/new?{urlencode(query, doseq=True)}"


@router.get("/jobs/new")
def new_job_page(context: AppContext, request: Request) -> Response:
    return _show(context, request, JobForm.read(request.query_params))


@router.post("/jobs/new")
async def start_job(context: AppContext, request: Request) -> Response:
    async with request.form(max_files=1, max_fields=2000) as values:
        return await run_in_threadpool(_start, context, request, values)


def _start(context: Context, request: Request, values: FormData) -> Response:
    form = JobForm.read(values)
    _store_upload(context, form, values.get("file"))
    if not form.devices:
        form.errors["devices"] = "Tick at least one device."
    try:
        job_request = _read_request(context, form)
        if not form.errors:
            return see(f"/jobs/{planning.submit(context, job_request)}")
    except InvalidError as error:
        form.errors = {fault.field: fault.message for fault in error.faults} | form.errors
    return _show(context, request, form, 422)


def _store_upload(context: Context, form: JobForm, upload: object) -> None:
    if isinstance(upload, UploadFile) and upload.filename:
        form.workload, form.parameters = _UPLOAD, {}
        try:
            form.workload = workloads.add(context, upload.filename, upload.file).id
        except InvalidError as error:
            form.errors["file"] = error.faults[0].message
    elif form.workload == _UPLOAD:
        form.errors["file"] = "Choose a script to upload."


def _read_request(context: Context, form: JobForm) -> JobRequest:
    texts = {name: text for name, text in form.texts.items() if text.strip()}
    minutes = texts.pop("time_limit_minutes", None)
    fields = {
        **texts,
        "workload": form.workload,
        "devices": form.devices,
        "parameters": _changed_parameters(context, form),
        "time_limit_seconds": _to_seconds(form, minutes) if minutes else None,
        "trial": form.trial,
    }
    try:
        return JobRequest.model_validate(fields)
    except ValidationError as error:
        raise from_validation(error.errors()) from None


def _to_seconds(form: JobForm, minutes: str) -> float | None:
    try:
        if 0 < (seconds := float(minutes) * 60) <= 10**8:
            return seconds
    except ValueError:
        pass
    message = f"The time limit must be a number of minutes above 0, not {quoted(minutes)}."
    form.errors["time_limit_minutes"] = message
    return None


def _changed_parameters(context: Context, form: JobForm) -> dict[str, str]:
    with context.database.read() as session:
        try:
            parameters = workloads.find(session, form.workload).parameters
        except NotFoundError:
            return {}
    # A browser strips the line breaks from a field's value, which is no change by the user.
    defaults = {
        each.name: str(each.default).replace("\r", "").replace("\n", "") for each in parameters
    }
    return {name: text for name, text in form.parameters.items() if text != defaults.get(name)}


def _show(context: Context, request: Request, form: JobForm, status: int = 200) -> Response:
    with context.database.read() as session:
        offered = workloads.list_recent(session, form.workload)
        found = devices.list_devices(session)
    if form.workload not in (_UPLOAD, *(workload.id for workload in offered)):
        form.errors.setdefault("workload", f"There is no workload {quoted(form.workload)}.")
    values = {
        "form": form,
        "workloads": offered,
        "devices": found,
        "ticked": _ticked(form, found, is_fresh=status == 200),
        "max_bytes": workloads.MAX_SCRIPT_BYTES,
    }
    return render(request, "new_job.html", values, status)


def _ticked(form: JobForm, found: list[Device], *, is_fresh: bool) -> set[str]:
    """A kind stands for its first device. An untouched form ticks one of each kind."""
    first = {device.kind: device.id for device in reversed(found) if device.online}
    names = form.devices or (["cpu", "gpu"] if is_fresh else [])
    kinds: dict[str, str] = {device.kind: device.id for device in found if form.devices}
    kinds |= first.items()
    return {kinds.get(name, name) for name in names}
