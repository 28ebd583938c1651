"""Puts the server together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI

from fitscope import __version__
from fitscope.app import api, pages
from fitscope.app.access.guard import Guard
from fitscope.app.access.permissions import authorise
from fitscope.app.access.sessions import Sessions
from fitscope.app.access.tokens import Tokens
from fitscope.app.api import metrics
from fitscope.app.background_thread import Service
from fitscope.app.context import Context
from fitscope.app.housekeeping import Housekeeping
from fitscope.app.http import error_handlers, static_files
from fitscope.app.http.body_limits import BodyLimits
from fitscope.app.http.path_prefix import PathPrefix
from fitscope.app.http.request_log import RequestLog
from fitscope.app.notifications.courier import Courier
from fitscope.app.queue.dispatcher import Dispatcher
from fitscope.app.store.database import Database, find_url
from fitscope.app.store.files import FileStore
from fitscope.app.store.schema import migrate
from fitscope.errors import FitscopeError
from fitscope.notifications.destinations import find_destinations
from fitscope.settings import Settings

_DESCRIPTION = """\
Queue Keras training jobs, and read their timing and load.

Send `Authorization: Bearer TOKEN` with every request but `/health`. Lists are
`{"items": [...], "next": CURSOR or null}`. Errors are RFC 9457 problem details. Names carry their
units, times named `time` or `_at` are Unix seconds, and what is unknown is `null`.
"""


def open_context(settings: Settings) -> Context:
    """Migrates the database, so that a fault there shows before the server starts."""
    files = FileStore(settings)
    files.room.make_way()
    database = Database(find_url(settings))
    migrate(database)
    tokens = Tokens(settings, database)
    return Context(settings, tokens, Sessions(tokens, database), database, files)


def create_app(context: Context) -> FastAPI:
    settings, dispatcher = context.settings, Dispatcher(context)
    services: list[Service] = [dispatcher, Housekeeping(context)]
    services += [Courier(context, each) for each in find_destinations(settings.notify)]
    if settings.broker_url:
        from fitscope.app.live.relay import Relay  # The embedded set-up needs no Redis client.

        services.append(Relay(context.hub, context.pacing, settings.broker_url))
        try:
            dispatcher.publisher.check()
        except Exception as error:
            raise FitscopeError(
                f"Cannot reach the broker in FITSCOPE_BROKER_URL: {error}"
            ) from None

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        for service in services:
            service.start()
        yield
        for service in services:
            service.stop()
        context.database.close()

    app = FastAPI(
        title="fitscope",
        version=__version__,
        description=_DESCRIPTION,
        docs_url=None,  # The stock pages load their scripts from a CDN.
        redoc_url=None,
        lifespan=lifespan,
        dependencies=[Depends(authorise)],
        servers=[{"url": settings.path_prefix}] if settings.path_prefix else None,
        redirect_slashes=not settings.path_prefix,  # Its addresses would lack the prefix.
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = context
    app.include_router(pages.build_router(), include_in_schema=False)
    app.include_router(api.build_router())
    app.include_router(metrics.router)
    static_files.mount(app)
    error_handlers.install(app, context)
    app.add_middleware(BodyLimits)
    app.add_middleware(Guard, context=context)
    if settings.log_format == "json":
        app.add_middleware(RequestLog)
    if settings.path_prefix:
        app.add_middleware(PathPrefix, prefix=settings.path_prefix)
    return app
