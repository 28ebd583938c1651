"""The two answers that pages give."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse

from fitscope.app.templates import fill


def render(
    request: Request, template: str, values: Mapping[str, Any], status: int = 200
) -> HTMLResponse:
    return HTMLResponse(fill(template, request=request, **values), status)


def see(address: str) -> RedirectResponse:
    return RedirectResponse(address, 303)
