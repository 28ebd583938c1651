"""`fitscope attach`."""

from typing import Annotated

import typer

from fitscope.cli import options
from fitscope.cli.output_files import check_writable, report_stream, say, write_text
from fitscope.errors import FitscopeError

commands = typer.Typer()


@commands.command()
def attach(
    pid: Annotated[
        int,
        typer.Argument(metavar="PID", min=1, help="The id of a Python process."),
    ],
    seconds: Annotated[
        float | None,
        typer.Option(help="How long to watch. By default, until Ctrl-C or until it exits."),
    ] = None,
    json_file: options.JsonFile = None,
    name: options.Name = None,
    tags: options.Tags = None,
    note: options.Note = None,
) -> None:
    """Watch a training that is already running, and report on it. It needs no server.

    The process is not paused, changed or stopped.
    """
    from fitscope.local.attach.command import attach

    if seconds is not None and not 0 < seconds < 10**9:
        raise FitscopeError("--seconds takes a number above 0, such as 60.")
    check_writable(json_file)
    labels = options.read_labels(name, tags, note)
    result = attach(pid, seconds, labels, lambda line: say(f"fitscope: {line}"))
    print(result.summary.to_text(), file=report_stream(json_file))
    if json_file:
        write_text(json_file, result.run.model_dump_json(indent=1))
