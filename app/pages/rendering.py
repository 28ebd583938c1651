"""The two answers that pages give."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse

from fitscope.app.path_prefix import prefix_addresses
from fitscope.app.templates import fill


def render(
    request: Request, template: str, values: Mapping[str, Any], status: int = 200
) -> HTMLResponse:
    page = fill(template, request=request, person=request.state.person, **values)
    prefix = request.app.state.context.settings.path_prefix
    return HTMLResponse(prefix_addresses(page, prefix), status)


def see(address: str) -> RedirectResponse:
    return RedirectResponse(address, 303)
