"""`fitscope serve`: the server and this machine's workers, started and stopped together."""

import errno
import gc
import logging
import os
import socket
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import uvicorn
from sqlalchemy import make_url

from fitscope.app.main import create_app, open_context
from fitscope.credentials import (
    find_or_make_token,
    find_server_url,
    forget_server_url,
    remember_server_url,
    worker_token,
)
from fitscope.errors import FitscopeError
from fitscope.local.delivery.outbox import deliver_until
from fitscope.logging_setup import configure_logging, log_event
from fitscope.probe.outbox.ownership import own
from fitscope.processes import start_module, stop_on_signals, stop_processes
from fitscope.settings import Settings

logger = logging.getLogger(__name__)

_WORKER_STOP_SECONDS = 10


def run_server(settings: Settings, *, with_workers: bool) -> None:
    with ExitStack() as held:
        # Without both services, a second server's viewers would miss the first's news.
        if not (settings.broker_url and (settings.database_url or "").startswith("postgres")):
            try:
                held.enter_context(own(settings.make_folder(), wait=False))
            except BlockingIOError:
                raise FitscopeError(
                    f"A server is already running from {settings.home}, at "
                    f"{find_server_url(settings)}. For a second one, set FITSCOPE_HOME. "
                    "Servers share a data folder only on PostgreSQL and Redis."
                ) from None
        _serve(settings, with_workers)


def _serve(settings: Settings, with_workers: bool) -> None:
    find_or_make_token(settings)  # First, so that the log knows what to hide.
    configure_logging(settings)
    listener = _listen(settings)
    url = _local_url(listener)
    context = open_context(settings)
    config = uvicorn.Config(
        create_app(context),
        log_config=None,
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    _tune_interpreter()
    stop = stop_on_signals()
    # In a thread, so that it goes on taking the workers' last events while they stop.
    thread = threading.Thread(target=server.run, args=([listener],), name="server")
    thread.start()
    workers = []
    try:
        remember_server_url(settings, url)
        token = find_or_make_token(settings)
        joined = settings.model_copy(update={"url": url, "token": token})
        threading.Thread(target=deliver_until, args=(joined, stop), daemon=True).start()
        environment = _worker_environment(settings, url)
        if with_workers:
            workers.append(start_module("fitscope.worker", [], environment))
        _say_where(settings, url, token)
        while not stop.wait(0.5):
            if not thread.is_alive():
                raise FitscopeError("The server stopped unexpectedly.")
            # Workers that end by themselves have printed why, and would only do so again.
            if workers and (workers[0].poll() or 0) < 0:
                logger.warning("The workers were killed. Restarting them.")
                workers[0] = start_module("fitscope.worker", [], environment)
    finally:
        stop.set()
        forget_server_url(settings, url)
        stop_processes(workers, _WORKER_STOP_SECONDS)
        context.hub.close()
        server.should_exit = True
        thread.join()


def _tune_interpreter() -> None:
    gc.freeze()  # Or every request would wait while the collector walks the imported modules.
    gc.set_threshold(20_000)
    sys.setswitchinterval(0.001)  # A thread waits this long for its turn after each SQL statement.


def _worker_environment(settings: Settings, url: str) -> dict[str, str]:
    """With a worker's token, and not the admin's, the database's password or the destinations."""
    own: dict[str, str | None] = {"url": url, "token": worker_token(settings)}
    own |= dict.fromkeys(["database_url", "worker_token", "notify"])
    hidden = {"hidden_paths": [*settings.hidden_paths, *_database_files(settings)]}
    inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith("FITSCOPE_")}
    return inherited | settings.model_copy(update=own | hidden).to_environment()


def _database_files(settings: Settings) -> list[Path]:
    """Of an SQLite database that is not in the data folder."""
    url = make_url(settings.database_url or "sqlite://")
    if url.get_backend_name() != "sqlite" or not url.database:
        return []
    return [Path(url.database + end).absolute() for end in ("", "-wal", "-shm")]


def _say_where(settings: Settings, url: str, token: str) -> None:
    link = f"{settings.url if settings.path_prefix else url}/"
    if settings.log_format == "json":
        log_event(logger, "fitscope is running", url=link, listening=url, home=str(settings.home))
        return
    # A token that the user chose may be long-lived, and this output may go to a log.
    link += "" if settings.token else f"?{urlencode({'token': token})}"
    print(f"fitscope is running. Open\n\n    {link}\n", flush=True)
    if settings.token:
        print("and sign in with FITSCOPE_TOKEN.")
    print(f"Its data is in {settings.home}. Ctrl-C stops it.", flush=True)


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise FitscopeError(
                f"Port {settings.port} is already in use. Stop the program that has it, "
                f"or pick another port: fitscope serve --port {settings.port % 65535 + 1}"
            ) from None
        raise FitscopeError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}."
        ) from None
    # Connections inherit this. Without it, a reply's second packet can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _local_url(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"http://{f'[{address}]' if ':' in address else address}:{port}"
