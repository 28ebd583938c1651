"""The parts of a running server, which routes and services share."""

import threading
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from fitscope.app.access import Access
from fitscope.app.live import Hub
from fitscope.app.store.database import Database
from fitscope.app.store.files import FileStore
from fitscope.settings import Settings


@dataclass(frozen=True)
class Context:
    settings: Settings
    access: Access
    database: Database
    files: FileStore
    hub: Hub = field(default_factory=Hub)
    queue_changed: threading.Event = field(default_factory=threading.Event)
    """Wakes the dispatcher."""
    broker_down: threading.Event = field(default_factory=threading.Event)


async def _find_context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


AppContext = Annotated[Context, Depends(_find_context)]
