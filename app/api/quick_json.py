"""Routes whose large JSON bodies are parsed by pydantic-core, which is quicker."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json


class _QuickRequest(Request):
    async def json(self) -> Any:
        try:
            return from_json(await self.body())
        except ValueError:  # The usual parser takes lone surrogates, and words the other faults.
            return await super().json()


class QuickJsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_quickly(request: Request) -> Response:
            return await handle(_QuickRequest(request.scope, request.receive))

        return handle_quickly
