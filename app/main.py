"""Puts the server together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from fitscope import __version__
from fitscope.app import api, error_handlers, pages, static_files
from fitscope.app.access import Access
from fitscope.app.body_limits import BodyLimits
from fitscope.app.context import Context
from fitscope.app.guard import Guard
from fitscope.app.queue.dispatcher import Dispatcher
from fitscope.app.store.database import Database
from fitscope.app.store.files import FileStore
from fitscope.app.store.schema import migrate
from fitscope.credentials import find_or_make_token
from fitscope.errors import FitscopeError
from fitscope.settings import Settings

_DESCRIPTION = """\
Queue Keras training jobs, and read their timing and load.

Send `Authorization: Bearer TOKEN` with every request but `/health`. Lists are
`{"items": [...], "next": CURSOR or null}`. Errors are RFC 9457 problem details. Names carry their
units, times named `time` or `_at` are Unix seconds, and what is unknown is `null`.
"""


def open_context(settings: Settings) -> Context:
    """Migrates the database, so that a fault there shows before the server starts."""
    database = Database(settings)
    migrate(database)
    access = Access(find_or_make_token(settings))
    return Context(settings, access, database, FileStore(settings))


def create_app(context: Context) -> FastAPI:
    dispatcher = Dispatcher(context)
    if context.settings.broker_url:
        try:
            dispatcher.publisher.check()
        except Exception as error:
            raise FitscopeError(
                f"Cannot reach the broker in FITSCOPE_BROKER_URL: {error}"
            ) from None

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        dispatcher.start()
        yield
        dispatcher.stop()
        context.database.close()

    app = FastAPI(
        title="fitscope",
        version=__version__,
        description=_DESCRIPTION,
        docs_url=None,  # The stock pages load their scripts from a CDN.
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = context
    app.include_router(api.build_router())
    app.include_router(pages.build_router(), include_in_schema=False)
    static_files.mount(app)
    error_handlers.install(app)
    app.add_middleware(BodyLimits)
    app.add_middleware(Guard, settings=context.settings, access=context.access)
    return app
