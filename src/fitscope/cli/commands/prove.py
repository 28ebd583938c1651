"""`fitscope prove`."""

from pathlib import Path
from typing import Annotated

import typer

from fitscope.cli import options
from fitscope.cli.job_flags import errors_by_flag, read_constants
from fitscope.cli.output_files import check_writable, say
from fitscope.errors import FitscopeError

commands = typer.Typer()

_HELP = (
    "Time a git revision against the working tree, or against another revision. It needs no "
    "server.\n\n"
    "Options go before SCRIPT. Each side runs in a copy that sees your untracked data, and your "
    "repository is not changed. It exits with 1 if --fail-slower fails, and with 2 if the sides "
    "cannot be compared or --fail-slower is left undecided."
)


@commands.command(context_settings={"allow_interspersed_args": False}, help=_HELP)
def prove(
    script: Annotated[str, typer.Argument(metavar="SCRIPT", help="A script in a git repository.")],
    base: Annotated[str, typer.Option(metavar="REF", help="The revision to compare against.")],
    arguments: options.Arguments = None,
    candidate: options.Candidate = None,
    fail_slower: options.FailSlower = None,
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="How long it may take. By default 300, or 600 with --fail-slower.",
        ),
    ] = None,
    metric: options.Metric = None,
    devices: Annotated[
        str | None,
        typer.Option(help="One device, by kind or id. By default, a GPU if there is one."),
    ] = None,
    epochs: options.Epochs = None,
    fit: options.Fit = None,
    constants: options.Constants = None,
    name: options.Name = None,
    tags: options.Tags = None,
    note: options.Note = None,
    python: options.Python = None,
    unconfined: options.Unconfined = False,
    json_file: options.JsonFile = None,
    markdown_file: Annotated[
        Path | None,
        typer.Option(
            "--markdown",
            metavar="FILE",
            help="Write a report for a pull request. Use - for stdout.",
        ),
    ] = None,
) -> None:
    from fitscope.cli.printing.proving_report import exit_code, report_proving
    from fitscope.jobs.request import JobRequest
    from fitscope.local.jobs.prove import proving_job, run_proving

    try:
        check_writable(json_file, markdown_file, inputs=(script,))
        with errors_by_flag():
            request = JobRequest.read(
                workload=script,
                kind="prove",
                args=arguments or [],
                base=base,
                candidate=candidate,
                fail_slower_percent=fail_slower,
                budget_seconds=budget,
                metric=metric,
                devices=devices,
                epochs=epochs,
                fit=fit,
                parameters=read_constants(constants),
                name=name,
                tags=tags,
                note=note,
            )
            with proving_job(request, python, say, unconfined=unconfined) as job:
                whole, result = job.execute(run_proving)
        last_lines = [*job.failure_lines, job.whereabouts]
        report_proving(whole, result, last_lines, json_file, markdown_file)
    except FitscopeError as error:
        say(f"fitscope: {error}")
        raise typer.Exit(2) from None
    raise typer.Exit(exit_code(whole.status, result))
