"""Decides whether a command reads from a server or from the outbox."""

from collections.abc import Callable
from contextlib import closing

from fitscope.client import Client
from fitscope.connection import Connection, ServerError
from fitscope.credentials import find_token, knows_server
from fitscope.local.stored.results import LocalResults
from fitscope.settings import Settings, load_settings

Results = Client | LocalResults
_PATIENCE_SECONDS = 5
_BEHIND_A_PROXY = (502, 504)


def open_results(say: Callable[[str], None], identifier: str | None = None) -> Results:
    """`say` tells the user whenever they are local."""
    settings = load_settings()
    local = LocalResults(settings.outbox)
    reason = _why_local(settings, local, identifier) if local else None
    if reason is None:
        return Client()
    say(f"fitscope: {reason}, so this is from the local runs in {settings.outbox}.")
    return local


def _why_local(settings: Settings, local: LocalResults, identifier: str | None) -> str | None:
    if not (knows_server(settings) or find_token(settings)):
        return "No server is running"  # One on the usual port would be someone else's.
    with closing(Connection.from_settings(settings, _PATIENCE_SECONDS)) as connection:
        address = local.address_of(identifier or "")
        try:
            connection.request("GET", address or "/health", params={"view": "brief"})
        except ServerError as error:
            if error.status is None or error.status in _BEHIND_A_PROXY:
                if not knows_server(settings):
                    return "No server is running"
                return f"The server at {connection.url} cannot be reached"
            if error.status == 404 and address:
                return "`fitscope sync` has not sent it to the server yet"
    return None
