"""`fitscope serve`: the server and this machine's workers, started and stopped together."""

import errno
import os
import socket
import sys
import threading
from contextlib import ExitStack
from urllib.parse import urlencode

import uvicorn

from fitscope.app.main import create_app, open_context
from fitscope.credentials import (
    find_or_make_token,
    find_server_url,
    forget_server_url,
    remember_server_url,
)
from fitscope.errors import FitscopeError
from fitscope.local.outbox import deliver_until
from fitscope.processes import start_module, stop_on_signals, stop_processes
from fitscope.recording.ownership import own
from fitscope.settings import Settings

_WORKER_STOP_SECONDS = 10


def run_server(settings: Settings, *, with_workers: bool) -> None:
    with ExitStack() as held:
        if settings.database_url is None:  # Then the folder is the database, and has one server.
            try:
                held.enter_context(own(settings.make_folder(), wait=False))
            except BlockingIOError:
                raise FitscopeError(
                    f"A server is already running from {settings.home}, at "
                    f"{find_server_url(settings)}. For a second one, set FITSCOPE_HOME."
                ) from None
        _serve(settings, with_workers)


def _serve(settings: Settings, with_workers: bool) -> None:
    listener = _listen(settings)
    url = _local_url(listener)
    context = open_context(settings)
    config = uvicorn.Config(
        create_app(context), log_level="warning", ws="none", timeout_graceful_shutdown=2
    )
    server = uvicorn.Server(config)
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
        environment = os.environ | joined.to_environment()
        if with_workers:
            workers.append(start_module("fitscope.worker", [], environment))
        # A token that the user chose may be long-lived, and this output may go to a log.
        link = f"{url}/" if settings.token else f"{url}/?{urlencode({'token': token})}"
        print(f"fitscope is running. Open\n\n    {link}\n", flush=True)
        if settings.token:
            print("and sign in with FITSCOPE_TOKEN.")
        print(f"Its data is in {settings.home}. Ctrl-C stops it.", flush=True)
        while not stop.wait(0.5):
            if not thread.is_alive():
                raise FitscopeError("The server stopped unexpectedly.")
            # Workers that end by themselves have printed why, and would only do so again.
            if workers and (workers[0].poll() or 0) < 0:
                print("fitscope: The workers were killed. Restarting them.", file=sys.stderr)
                workers[0] = start_module("fitscope.worker", [], environment)
    finally:
        stop.set()
        forget_server_url(settings, url)
        stop_processes(workers, _WORKER_STOP_SECONDS)
        context.hub.close()
        server.should_exit = True
        thread.join()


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
