"""Passes news of changes from the threads that store them to the open event streams."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from pydantic_core import to_json
from sqlalchemy.orm import Session

from fitscope.app.store.database import after_commit

NewsType = Literal[
    "ready",
    "evidence",
    "job",
    "run",
    "progress",
    "epoch",
    "samples",
    "output",
    "devices",
    "device_samples",
]

_LONGEST_BACKLOG = 2000


@dataclass(frozen=True)
class News:
    type: NewsType
    data: str
    run_id: str | None = None
    job_id: str | None = None


# It opens every stream, and replaces a backlog that was dropped: either way, fetch afresh.
_READY = News("ready", "{}")


class Hub:
    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._streams: dict[asyncio.Queue[News | None], Callable[[News], bool]] = {}
        self._closed = False

    def announce(self, session: Session, news_type: NewsType, **fields: Any) -> None:
        """Tell the streams once the session has committed."""

        def publish() -> None:
            if self._streams:
                data = to_json(fields).decode()
                self._send(News(news_type, data, fields.get("run_id"), fields.get("job_id")))

        after_commit(session, publish)

    async def listen(self, wanted: Callable[[News], bool]) -> AsyncIterator[News]:
        self._loop = asyncio.get_running_loop()
        queue: asyncio.Queue[News | None] = asyncio.Queue()
        self._streams[queue] = wanted
        try:
            yield _READY
            while not self._closed and (news := await queue.get()):
                yield news
        finally:
            del self._streams[queue]

    def close(self) -> None:
        """End the streams, which would otherwise hold up the server's shutdown."""
        self._closed = True
        self._send(None)

    def _send(self, news: News | None) -> None:
        if self._loop:
            with suppress(RuntimeError):  # The loop has stopped.
                self._loop.call_soon_threadsafe(self._deliver, news)

    def _deliver(self, news: News | None) -> None:
        for queue, wanted in self._streams.items():
            if queue.qsize() >= _LONGEST_BACKLOG:
                while not queue.empty():
                    queue.get_nowait()
                queue.put_nowait(_READY)
            if news is None or wanted(news):
                queue.put_nowait(news)
