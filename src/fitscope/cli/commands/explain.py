"""`fitscope explain`."""

import sys
from typing import Annotated

import typer

from fitscope.cli import options
from fitscope.cli.output_files import check_writable, report_stream, write_text

commands = typer.Typer()


@commands.command()
def explain(
    log: Annotated[
        str,
        typer.Argument(
            metavar="LOG", help="A text file or a notebook of up to 256 MiB. Use - for stdin."
        ),
    ],
    name: options.Name = None,
    tags: options.Tags = None,
    note: options.Note = None,
    json_file: options.JsonFile = None,
) -> None:
    """Read a training's console output, and say what it shows. It needs no server."""
    from fitscope.local.explain import explain_log

    check_writable(json_file, inputs=(log,))
    if log == "-" and sys.stdin.isatty():
        print("Paste the log, then press Ctrl-D.", file=sys.stderr)
    run, summary = explain_log(log, options.read_labels(name, tags, note))
    print(summary.to_text(), file=report_stream(json_file))
    if json_file:
        write_text(json_file, run.model_dump_json(indent=1))
