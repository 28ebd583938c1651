"""The commands that start a server and workers."""

from typing import Annotated

import typer

from fitscope.cli.options import Python
from fitscope.interpreter import find_interpreter

commands = typer.Typer()


@commands.command()
def serve(
    port: Annotated[int | None, typer.Option(help="8600 by default; 0 picks a free one.")] = None,
    host: Annotated[str | None, typer.Option(help="127.0.0.1 by default.")] = None,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Start no workers.")] = False,
    python: Python = None,
) -> None:
    """Start the dashboard, with workers for this machine's devices."""
    from fitscope.cli.serve import run_server
    from fitscope.settings import load_settings

    settings = load_settings(port=port, host=host, python=python)
    settings.python = settings.python and find_interpreter(settings.python)
    run_server(settings, with_workers=not no_worker)


@commands.command()
def worker(
    url: Annotated[str | None, typer.Option(help="The server, if not FITSCOPE_URL.")] = None,
    python: Python = None,
) -> None:
    """Start workers for this machine's devices, and join them to a server."""
    from fitscope.credentials import find_server_url
    from fitscope.processes import stop_on_signals
    from fitscope.settings import load_settings
    from fitscope.worker.agent import run_agent

    settings = load_settings(url=url, python=python)
    settings.python = settings.python and find_interpreter(settings.python)
    print(f"Taking runs from {find_server_url(settings)}. Ctrl-C stops.", flush=True)
    run_agent(settings, stop_on_signals())
