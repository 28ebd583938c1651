"""An authenticated HTTP connection to a server, whose failures say what went wrong."""

from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx
from pydantic import BaseModel

from fitscope.credentials import find_server_url, find_token
from fitscope.errors import FitscopeError
from fitscope.recording.protocol import PROTOCOL, PROTOCOL_HEADER
from fitscope.settings import Settings

Reply = TypeVar("Reply", bound=BaseModel)

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class ServerError(FitscopeError):
    """The server refused a request, or could not be reached, in which case `status` is None."""

    def __init__(
        self, message: str, status: int | None = None, faults: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.faults = faults or {}
        """What is wrong with each field of the request."""

    @property
    def may_pass(self) -> bool:
        """Whether the same request could succeed later."""
        return self.status is None or self.status >= 500 or self.status in (408, 429)


class Connection:
    def __init__(self, url: str, token: str | None, timeout_seconds: float = 10) -> None:
        self.url = url.rstrip("/")
        self.http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={PROTOCOL_HEADER: str(PROTOCOL)}
            | ({"Authorization": f"Bearer {token}"} if token else {}),
            timeout=timeout_seconds,
            # A proxy from the environment cannot reach this machine, and would see the token.
            trust_env=urlsplit(url).hostname not in _LOOPBACK,
        )

    @classmethod
    def from_settings(cls, settings: Settings, timeout_seconds: float = 10) -> "Connection":
        return cls(find_server_url(settings), find_token(settings), timeout_seconds)

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            response = self.http.request(method, path, **options)
        except httpx.HTTPError as error:
            raise self.unreachable(error) from error
        if not response.is_success:
            raise refusal(response)
        return response

    def post(self, path: str, message: BaseModel, reply: type[Reply]) -> Reply:
        headers = {"Content-Type": "application/json"}
        response = self.request("POST", path, content=message.model_dump_json(), headers=headers)
        return self.parse(response, reply)

    def parse(self, response: httpx.Response, reply: type[Reply]) -> Reply:
        try:
            return reply.model_validate_json(response.content)
        except ValueError as error:
            raise ServerError(f"{self.url} did not answer as fitscope does.") from error

    def unreachable(self, error: httpx.HTTPError) -> ServerError:
        return ServerError(
            f"Cannot reach the server at {self.url} ({error or type(error).__name__}). "
            "Start one with `fitscope serve`, or set FITSCOPE_URL."
        )

    def close(self) -> None:
        self.http.close()


def refusal(response: httpx.Response) -> ServerError:
    try:
        problem = response.json()
        detail = str(problem["detail"])
        faults = {str(each["field"]): str(each["message"]) for each in problem.get("errors", [])}
    except (ValueError, KeyError, TypeError):
        detail, faults = f"The server answered {response.status_code} {response.reason_phrase}.", {}
    return ServerError(detail, response.status_code, faults)
