"""Refuses a request's body as soon as it is known to be too large."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fitscope import units
from fitscope.app import workloads
from fitscope.recording.protocol import MAX_FILE_BYTES

_MIB = 2**20


class BodyLimits:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        limit, message = _find_limit(scope["path"])
        length = Headers(scope=scope).get("content-length", "")
        declared = int(length) if length.isdecimal() else 0
        seen = 0

        async def receive_within_limit() -> Message:
            nonlocal seen
            if declared > limit:
                raise HTTPException(413, message)
            piece = await receive()
            seen += len(piece.get("body", b""))
            if seen > limit:
                raise HTTPException(413, message)
            return piece

        await self._app(scope, receive_within_limit, send)


def _find_limit(path: str) -> tuple[int, str]:
    if path == "/api/v1/scripts":
        return workloads.MAX_SCRIPT_BYTES + _MIB, f"file: {workloads.TOO_LARGE}"
    if path == "/jobs/new":  # Roomy, so that the form can come back with what was typed.
        return workloads.MAX_SCRIPT_BYTES + 64 * _MIB, workloads.TOO_LARGE
    limits = {"files": MAX_FILE_BYTES, "events": 16 * _MIB, "heartbeat": 16 * _MIB}
    limit = limits.get(path.rpartition("/")[2], _MIB)
    return limit, f"The body of this request may be up to {units.size(limit)}."
