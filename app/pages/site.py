"""Signing in, the devices and the API's docs."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response

from fitscope.app.access import cookies
from fitscope.app.context import AppContext
from fitscope.app.devices import device_queries
from fitscope.app.pages.rendering import render, see

router = APIRouter()

_MOST_CHARTS = 12


@router.get("/favicon.ico")
def icon() -> Response:
    return see("/static/icon.svg")


@router.get("/sign-in")
def sign_in_page(request: Request, next: str = "/", wrong: bool = False) -> Response:
    return render(request, "sign_in.html", {"next": next, "wrong": wrong})


@router.post("/sign-in")
async def sign_in(
    context: AppContext,
    request: Request,
    token: Annotated[str, Form()] = "",
    next: Annotated[str, Form()] = "/",
) -> Response:
    # People paste the whole link as often as the token.
    for text in (token, token.rpartition("token=")[2]):
        if person := await context.tokens.identify(text.strip()):
            return await cookies.sign_in(context, request, person, see(cookies.local_address(next)))
    return render(request, "sign_in.html", {"next": next, "wrong": True}, 401)


@router.post("/sign-out")
def sign_out(context: AppContext, request: Request) -> Response:
    return cookies.sign_out(context, request, see("/sign-in"))


@router.get("/devices")
def devices_page(
    context: AppContext,
    request: Request,
    minutes: Annotated[int, Query(ge=1, le=360)] = 5,
    host: Annotated[str, Query(max_length=200)] = "",
) -> Response:
    """Each device has a Plotly figure, so among many, one machine is shown at a time."""
    with context.database.read() as session:
        found = device_queries.list_devices(session)
        hosts = list(dict.fromkeys(each.host for each in found))
        if len(found) > _MOST_CHARTS and len(hosts) > 1:
            host = host if host in hosts else hosts[0]
            found = [each for each in found if each.host == host]
        else:
            hosts = []
        checkups = {
            each: device_queries.find_checkup(session, each) for each in {d.host for d in found}
        }
    values = {
        "devices": found,
        "checkups": checkups,
        "minutes": minutes,
        "hosts": hosts,
        "host": host,
    }
    return render(request, "devices.html", values)


@router.post("/devices/{device_id}/checkup")
def request_checkup(context: AppContext, device_id: str) -> Response:
    host = device_queries.request_checkup(context, device_id).host
    return see(f"/devices?{urlencode({'host': host})}#checkup-{host}")


@router.get("/docs")
def api_docs_page(request: Request) -> Response:
    return render(request, "api_docs.html", {})
