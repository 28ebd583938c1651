"""The live stream."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent

from fitscope.app.context import AppContext
from fitscope.app.live import News, NewsType

router = APIRouter(tags=["events"])


@router.get("/events", response_class=EventSourceResponse)
async def stream_events(
    context: AppContext,
    job: str | None = None,
    run: str | None = None,
    types: Annotated[list[NewsType] | None, Query(alias="type")] = None,
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events, for everything or for one job or run.

    Nothing is replayed. `ready` opens every stream, and comes again if a slow reader missed
    events: fetch what you need when it arrives, and apply the events that follow.
    """

    def wanted(news: News) -> bool:
        is_about = job in (None, news.job_id) and run in (None, news.run_id)
        return is_about and (not types or news.type in types)

    async for news in context.hub.listen(wanted):
        retry = 1000 if news.type == "ready" else None
        yield ServerSentEvent(event=news.type, raw_data=news.data, retry=retry)
