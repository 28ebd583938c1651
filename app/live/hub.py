"""Passes news of changes from the threads that store them to the open event streams."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json
from sqlalchemy.orm import Session

from fitscope.app.store.database import after_commit

NewsType = Literal[
    "ready",
    "evidence",
    "job",
    "answer",
    "run",
    "progress",
    "epoch",
    "samples",
    "output",
    "devices",
    "device_samples",
]

MOST_STREAMS = 500
LONGEST_BACKLOG_BYTES = 2**20
_PING_SECONDS = 2
"""Also how soon a quiet stream learns that its browser has signed out."""
_REST_SECONDS_A_STREAM = 0.01
"""With many streams, each is written to less often, and in larger pieces."""


class News(NamedTuple):
    type: str
    text: bytes
    """As the stream carries it."""
    run_id: str | None = None
    job_id: str | None = None


# It opens every stream, and replaces news that was missed: either way, fetch afresh.
READY = News("ready", b"event: ready\ndata: {}\nretry: 1000\n\n")


class _Stream:
    def __init__(self, wanted: Callable[[News], bool]) -> None:
        self.has_news = asyncio.Event()
        self._wanted = wanted
        self._backlog: list[bytes] = []
        self._size = 0

    def add(self, news: list[News]) -> None:
        if self._size > LONGEST_BACKLOG_BYTES:
            self._backlog, self._size = [READY.text], 0
        if texts := [each.text for each in news if each.type == "ready" or self._wanted(each)]:
            self._backlog += texts
            self._size += sum(map(len, texts))
            self.has_news.set()

    def take(self) -> bytes:
        backlog, self._backlog, self._size = self._backlog, [], 0
        self.has_news.clear()
        return b"".join(backlog)


class Hub:
    def __init__(self) -> None:
        self.pass_on: Callable[[list[News]], None] | None = None
        """Set while other servers want this one's news."""
        self._loop: asyncio.AbstractEventLoop | None = None
        self._streams: set[_Stream] = set()
        self._closed = False

    @property
    def stream_count(self) -> int:
        return len(self._streams)

    def announce(self, session: Session, news_type: NewsType, **fields: Any) -> None:
        """Tell the streams once the session has committed.

        A field that is costly can be a function, which is called only if anyone listens.
        """
        if self not in session.info:
            session.info[self] = []
            after_commit(session, lambda: self._publish(session.info[self]))
        session.info[self].append((news_type, fields))

    def deliver(self, news: list[News]) -> None:
        """To this server's own streams, from any thread."""
        if self._loop and self._streams:
            with suppress(RuntimeError):  # The loop has stopped.
                self._loop.call_soon_threadsafe(self._hand_out, news)

    async def listen(self, wanted: Callable[[News], bool]) -> AsyncGenerator[bytes, None]:
        self._loop = asyncio.get_running_loop()
        self._streams.add(stream := _Stream(wanted))
        try:
            yield READY.text
            while not self._closed:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PING_SECONDS):
                        await stream.has_news.wait()
                yield stream.take() or b": ping\n\n"
                await asyncio.sleep(min(1, _REST_SECONDS_A_STREAM * len(self._streams)))
        finally:
            self._streams.remove(stream)

    def close(self) -> None:
        """End the streams, which would otherwise hold up the server's shutdown."""
        self._closed = True
        self.deliver([READY])

    def _publish(self, announced: list[tuple[NewsType, dict[str, Any]]]) -> None:
        pass_on = self.pass_on
        if self._streams or pass_on:
            news = [_encode(news_type, fields) for news_type, fields in announced]
            self.deliver(news)
            if pass_on:
                pass_on(news)

    def _hand_out(self, news: list[News]) -> None:
        for stream in self._streams:
            stream.add(news)


def _encode(news_type: NewsType, fields: dict[str, Any]) -> News:
    values = {name: value() if callable(value) else value for name, value in fields.items()}
    text = b"event: %s\ndata: %s\n\n" % (news_type.encode(), to_json(values))
    return News(news_type, text, fields.get("run_id"), fields.get("job_id"))
