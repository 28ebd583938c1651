"""`fitscope run`: a run on this machine, outside the queue."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from fitscope.cli.options import Arguments, JsonFile, Name, Note, Python, Tags, read_labels
from fitscope.cli.output_files import check_writable, write_text
from fitscope.errors import FitscopeError

commands = typer.Typer()


@commands.command(context_settings={"allow_interspersed_args": False})
def run(
    script: Annotated[
        str,
        typer.Argument(metavar="SCRIPT", help="A Python script, a notebook or, with -m, a module."),
    ],
    arguments: Arguments = None,
    is_module: Annotated[bool, typer.Option("-m", help="Run a module, as python -m does.")] = False,
    profile: Annotated[
        bool, typer.Option("--profile", help="Profile a few steps, and write their trace here.")
    ] = False,
    name: Name = None,
    tags: Tags = None,
    note: Note = None,
    json_file: JsonFile = None,
    html_file: Annotated[
        Path | None,
        typer.Option("--html", metavar="FILE", help="Write the run's report, as one HTML page."),
    ] = None,
    python: Python = None,
) -> None:
    """Run a script here, as python would, and report on it. It needs no server.

    Options go before SCRIPT.
    """
    from fitscope.local.run.child import exit_like
    from fitscope.local.run.command import CommandLine, run_script

    check_writable(json_file, html_file, inputs=(script,))
    command = CommandLine(script, arguments or [], is_module, profile)
    labels = read_labels(name, tags, note)
    exit_code, result = run_script(command, python, labels, for_report=bool(html_file))
    if result:
        with suppress(OSError):
            print(f"\n{result.summary.to_text()}", file=sys.stderr)
        texts = {json_file: result.run.model_dump_json(indent=1)} if json_file else {}
        if html_file and result.contents:
            from fitscope.rendering.run_report import run_report

            texts[html_file] = run_report(result.contents)
        for path, text in texts.items():
            try:
                write_text(path, text)
            except FitscopeError as error:
                print(f"fitscope: {error}", file=sys.stderr)
                exit_code = exit_code or 1
    exit_like(exit_code)
