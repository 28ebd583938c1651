"""`fitscope sweep`."""

from typing import Annotated

import typer

from fitscope.cli import options
from fitscope.cli.job_flags import errors_by_flag, read_constants, with_axis_flags
from fitscope.cli.output_files import check_writable, say

commands = typer.Typer()

_HELP = (
    "Time a script at every combination of the settings, and compare them. It needs no server.\n\n"
    "Options go before SCRIPT. Each run ends with the fit that it times. It changes none "
    "of your files: what it writes is discarded, apart from downloads to the usual caches."
)


@commands.command(context_settings={"allow_interspersed_args": False}, help=_HELP)
@with_axis_flags
def sweep(
    script: options.Script,
    arguments: options.Arguments = None,
    devices: options.Devices = None,
    vary: options.Vary = None,
    epochs: options.Epochs = None,
    repeats: Annotated[int, typer.Option(help="How many times to run each configuration.")] = 3,
    quick: options.Quick = False,
    fit: options.Fit = None,
    constants: options.Constants = None,
    name: options.Name = None,
    tags: options.Tags = None,
    note: options.Note = None,
    time_limit: options.TimeLimit = None,
    python: options.Python = None,
    unconfined: options.Unconfined = False,
    json_file: options.JsonFile = None,
    html_file: options.HtmlFile = None,
    csv_file: options.CsvFile = None,
    **axes: str | None,
) -> None:
    from fitscope.cli.printing.comparison_report import report_comparison
    from fitscope.jobs.request import JobRequest
    from fitscope.local.jobs.local_job import LocalJob
    from fitscope.local.jobs.sweep import run_sweep

    files = {"json": json_file, "html": html_file, "csv": csv_file}
    check_writable(*files.values(), inputs=(script,))
    with errors_by_flag():
        request = JobRequest.read(
            workload=script,
            args=arguments or [],
            devices=devices,
            vary="\n".join(vary or []),
            epochs=epochs,
            repeats=repeats,
            quick=quick,
            fit=fit,
            parameters=read_constants(constants),
            name=name,
            tags=tags,
            note=note,
            time_limit_seconds=time_limit,
            **axes,
        )
        job = LocalJob(request, python, say, unconfined=unconfined)
        result = job.execute(run_sweep)
    report_comparison(result, [*job.failure_lines, job.whereabouts], files, job.samples)
    raise typer.Exit(options.exit_code(result.status))
