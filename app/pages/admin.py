"""The admin's page: tokens, notifications, machines and disk."""

from itertools import groupby
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from pydantic import ValidationError

from fitscope.app.access.people import Asker
from fitscope.app.access.tokens import TokenRequest
from fitscope.app.context import AppContext, Context
from fitscope.app.devices import device_queries
from fitscope.app.http.problems import ConflictError
from fitscope.app.notifications import overview
from fitscope.app.pages.rendering import render, see
from fitscope.app.store import disk_usage
from fitscope.credentials import find_server_url
from fitscope.notifications.destinations import find_destinations, send_test
from fitscope.schemas.field_errors import from_validation

router = APIRouter(prefix="/admin")


@router.get("")
def admin_page(context: AppContext, request: Request) -> Response:
    return _show(context, request)


@router.post("")
def create_token(
    context: AppContext,
    person: Asker,
    request: Request,
    name: Annotated[str, Form()] = "",
    role: Annotated[str, Form()] = "",
) -> Response:
    try:
        wanted = TokenRequest.model_validate({"name": name, "role": role})
        page = _show(context, request, made=context.tokens.create(wanted, person))
    except ValidationError as error:
        fault = from_validation(error.errors()).faults[0].message
    except ConflictError as error:
        fault = str(error)
    else:
        page.headers["Cache-Control"] = "no-store"
        return page
    return _show(context, request, 422, name=name, role=role, error=fault)


@router.post("/notifications/test")
def test_notifications(context: AppContext, request: Request) -> Response:
    settings = context.settings
    faults = send_test(find_destinations(settings.notify), find_server_url(settings))
    return _show(context, request, tested=faults)


@router.get("/notifications/test")
def leave_test() -> Response:
    """The page fetches its own address again, to stay live."""
    return see("/admin")


@router.post("/tokens/{name}/revoke")
def revoke_token(context: AppContext, person: Asker, name: str) -> Response:
    context.tokens.revoke(name, person)
    return see("/admin")


@router.post("/hosts/{host_id}/drain")
def drain_host(context: AppContext, host_id: str) -> Response:
    device_queries.drain(context, host_id, drained=True)
    return see("/admin")


@router.post("/hosts/{host_id}/resume")
def resume_host(context: AppContext, host_id: str) -> Response:
    device_queries.drain(context, host_id, drained=False)
    return see("/admin")


def _show(context: Context, request: Request, status: int = 200, **form: Any) -> Response:
    with context.database.read() as session:
        found, disk = device_queries.list_devices(session), disk_usage.measure(context, session)
        destinations = find_destinations(context.settings.notify)
        standings = [overview.describe(session, each) for each in destinations]
    values = {
        "destinations": standings,
        "tokens": context.tokens.all(),
        "hosts": {host: list(own) for host, own in groupby(found, lambda device: device.host)},
        "disk": disk,
        **{"made": None, "name": "", "role": "submitter", "error": None, "tested": None} | form,
    }
    return render(request, "admin.html", values, status)
