"""The `fitscope` command."""

import logging
import sys
from typing import Annotated

import typer

from fitscope import __version__
from fitscope.errors import FitscopeError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fitscope {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """A web dashboard for Keras training performance."""


@app.command()
def serve(
    port: Annotated[int | None, typer.Option(help="8600 by default; 0 picks a free one.")] = None,
    host: Annotated[str | None, typer.Option(help="127.0.0.1 by default.")] = None,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Start no workers.")] = False,
) -> None:
    """Start the dashboard, with workers for this machine's devices."""
    from fitscope.cli.serve import run_server
    from fitscope.settings import load_settings

    run_server(load_settings(port=port, host=host), with_workers=not no_worker)


@app.command()
def worker(
    url: Annotated[str | None, typer.Option(help="The server, if not FITSCOPE_URL.")] = None,
) -> None:
    """Start workers for this machine's devices, and join them to a server."""
    from fitscope.credentials import find_server_url
    from fitscope.processes import stop_on_signals
    from fitscope.settings import load_settings
    from fitscope.worker.agent import run_agent

    settings = load_settings(url=url)
    print(f"Taking runs from {find_server_url(settings)}. Ctrl-C stops.", flush=True)
    run_agent(settings, stop_on_signals())


def main() -> None:
    logging.basicConfig(format="fitscope: %(message)s")
    if sys.platform == "win32":
        sys.exit("fitscope needs Linux or macOS. On Windows use WSL2, as TensorFlow's GPU does.")
    try:
        app()
    except FitscopeError as error:
        sys.exit(f"fitscope: {error}")
