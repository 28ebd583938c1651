"""Turns every error into problem details for programs, or a page for people."""

import logging
from collections.abc import Iterable, Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from fitscope.app.pages.rendering import render
from fitscope.app.problems import Fault, RequestError, from_validation, problem_response

logger = logging.getLogger(__name__)


def install(app: FastAPI) -> None:
    @app.exception_handler(RequestError)
    def refuse(request: Request, error: RequestError) -> Response:
        return _answer(request, error.status, str(error), error.faults)

    @app.exception_handler(RequestValidationError)
    def refuse_invalid(request: Request, error: RequestValidationError) -> Response:
        return refuse(request, from_validation(error.errors()))

    @app.exception_handler(HTTPException)
    def refuse_http(request: Request, error: HTTPException) -> Response:
        detail = "There is nothing at this address." if error.status_code == 404 else error.detail
        return _answer(request, error.status_code, detail, headers=error.headers)

    @app.exception_handler(OperationalError)
    def excuse_database(request: Request, error: OperationalError) -> Response:
        logger.error("The database failed: %s", error.orig)
        return _answer(request, 503, "The database cannot be used now. The server's log says why.")

    @app.exception_handler(Exception)
    def excuse(request: Request, _error: Exception) -> Response:
        return _answer(request, 500, "fitscope failed. The server's log has the details.")


def _answer(
    request: Request,
    status: int,
    detail: str,
    faults: Iterable[Fault] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    if request.scope["path"].startswith(("/api/", "/static/")):
        return problem_response(status, detail, faults, headers)
    return render(request, "error.html", {"status": status, "detail": detail}, status)
