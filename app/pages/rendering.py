"""The two answers that pages give."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse

from fitscope.app.context import Context
from fitscope.app.http.path_prefix import prefix_addresses
from fitscope.hardware.devices import default_host_id
from fitscope.rendering.templates import fill


def render(
    request: Request, template: str, values: Mapping[str, Any], status: int = 200
) -> HTMLResponse:
    context: Context = request.app.state.context

    def is_beside_cpu_run() -> bool:
        own_host = context.settings.host_id or default_host_id()
        browser = request.client.host if request.client else None
        with context.database.read() as session:
            return context.cpu_timing.is_beside(session, own_host, browser)

    shared = {"person": request.state.person, "is_beside_cpu_run": is_beside_cpu_run}
    page = fill(template, request=request, **shared, **values)
    return HTMLResponse(prefix_addresses(page, context.settings.path_prefix), status)


def see(address: str) -> RedirectResponse:
    return RedirectResponse(address, 303)
