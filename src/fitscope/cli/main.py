"""The `fitscope` command."""

import io
import logging
import sys
from typing import Annotated

import typer

from fitscope import __version__
from fitscope.cli.commands import (
    admin,
    attach,
    compare,
    doctor,
    explain,
    label,
    latency,
    prove,
    run,
    serve_and_worker,
    stored_results,
    submit_and_follow,
    sweep,
    sync,
    tune,
)
from fitscope.errors import FitscopeError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
for group in (
    *(serve_and_worker, run, attach, sync, doctor, explain),
    *(sweep, compare, tune, prove, latency),
    *(submit_and_follow, stored_results, label, admin),
):
    app.add_typer(group.commands)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fitscope {__version__}")
        raise typer.Exit


@app.callback()
def options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """A web dashboard for Keras training performance."""
    if sys.platform == "win32" and context.invoked_subcommand != "doctor":
        raise FitscopeError(
            "On native Windows only `fitscope doctor` works. For the rest use WSL2, as "
            "TensorFlow's GPU does."
        )


def main() -> None:
    logging.basicConfig(format="fitscope: %(message)s")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # An ASCII terminal has no ×.
            stream.reconfigure(errors="replace")
    try:
        app()
    except FitscopeError as error:
        sys.exit(f"fitscope: {error}")
