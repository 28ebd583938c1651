"""`fitscope doctor`. It works on native Windows too, so nothing that it imports may need POSIX."""

import sys
from typing import Annotated, Literal

import typer

from fitscope.cli.options import JsonFile
from fitscope.cli.output_files import check_writable, report_stream, say, write_text
from fitscope.interpreter import choose_interpreter

commands = typer.Typer()


@commands.command()
def doctor(
    json_file: JsonFile = None,
    python: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="Examine this interpreter or environment, not the active one."
        ),
    ] = None,
    backend: Annotated[
        Literal["tensorflow", "jax", "torch"] | None,
        typer.Option(help="The backend to check. By default, the one that Keras is set to."),
    ] = None,
    markdown: Annotated[
        bool,
        typer.Option("--markdown", help="Print Markdown for a forum, without user or host names."),
    ] = False,
    time_limit: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=1, max=86_400, help="How long each check may take."),
    ] = 60,
) -> None:
    """Say why this environment does or does not use the GPU. It changes nothing."""
    from fitscope.doctor import printing
    from fitscope.doctor.chain import judge_facts
    from fitscope.doctor.gather import gather
    from fitscope.doctor.steps import Examiner
    from fitscope.masking.names import local_names

    check_writable(json_file)
    interpreter = choose_interpreter(python, say) or sys.executable
    if sys.stderr.isatty():
        print(
            "Checking. It takes seconds, or minutes if kernels must be compiled.", file=sys.stderr
        )
    checkup = judge_facts(gather(Examiner(interpreter, limit_seconds=time_limit), backend))
    report = printing.to_markdown(checkup, local_names()) if markdown else printing.to_text(checkup)
    print(report, file=report_stream(json_file))
    if json_file:
        write_text(json_file, checkup.model_dump_json(indent=1))
    raise typer.Exit(1 if checkup.has_problem else 0)
