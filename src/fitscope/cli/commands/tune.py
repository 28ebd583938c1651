"""`fitscope tune`."""

from pathlib import Path
from typing import Annotated

import typer

from fitscope.cli import options
from fitscope.cli.job_flags import errors_by_flag, read_constants
from fitscope.cli.output_files import check_writable, say

commands = typer.Typer()

_HELP = (
    "Try ways to make a script faster, prove the best, and print its diff. It needs no server.\n\n"
    "Options go before SCRIPT, which is never changed. Each trial ends with the fit that it times. "
    "It changes none of your files: what it writes is discarded, apart from downloads to the "
    "usual caches."
)


@commands.command(context_settings={"allow_interspersed_args": False}, help=_HELP)
def tune(
    script: options.Script,
    arguments: options.Arguments = None,
    budget: options.Budget = None,
    metric: options.Metric = None,
    patch_file: Annotated[
        Path | None,
        typer.Option("--patch", metavar="FILE", help="Write the patch, if a speed-up is proven."),
    ] = None,
    devices: Annotated[
        str | None,
        typer.Option(help="The device for the unchanged script, followed by any others to try."),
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
) -> None:
    from fitscope.cli.printing.tuning_report import report_tuning
    from fitscope.jobs.request import JobRequest
    from fitscope.local.jobs.local_job import LocalJob
    from fitscope.local.jobs.tune import run_tuning

    check_writable(json_file, patch_file, inputs=(script,))
    with errors_by_flag():
        request = JobRequest.read(
            workload=script,
            kind="tune",
            args=arguments or [],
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
        job = LocalJob(request, python, say, unconfined=unconfined)
        whole, result = job.execute(run_tuning)
    last_lines = [*(job.failure_lines if whole.status == "failed" else []), job.whereabouts]
    report_tuning(whole, result, last_lines, json_file, patch_file)
    raise typer.Exit(options.exit_code(whole.status))
