"""`fitscope latency`."""

from typing import Annotated

import typer

from fitscope.cli import options
from fitscope.cli.job_flags import errors_by_flag, read_constants
from fitscope.cli.output_files import check_writable, report_stream, say, write_text
from fitscope.terminal import plain

commands = typer.Typer()

_HELP = (
    "Time each way of calling a model, and print the code of the fastest. It needs no server.\n\n"
    "MODEL is a .keras or .h5 file. It can also be a script or a built-in workload, which runs "
    "until its first fit begins, and changes none of your files."
)


@commands.command(help=_HELP)
def latency(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A saved model, or a script.")],
    arguments: options.ArgumentsAfterDashes = None,
    devices: Annotated[
        str | None,
        typer.Option(
            help="The devices to use, by kind or id. By default, the CPU and a GPU if there is one."
        ),
    ] = None,
    batch_sizes: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="The numbers of samples in a prediction, such as 1,32. By default, 1.",
        ),
    ] = None,
    deadline: options.Deadline = None,
    rollout: options.Rollout = None,
    length: options.SequenceLength = None,
    seconds: options.SecondsPerWay = None,
    threads: Annotated[
        int | None, typer.Option(help="How many CPU threads the backend may use.")
    ] = None,
    backend: Annotated[
        str | None, typer.Option(help="The Keras backend: tensorflow, jax or torch.")
    ] = None,
    fit: options.Fit = None,
    constants: options.Constants = None,
    name: options.Name = None,
    tags: options.Tags = None,
    note: options.Note = None,
    time_limit: options.TimeLimit = None,
    python: options.Python = None,
    unconfined: options.Unconfined = False,
    json_file: options.JsonFile = None,
) -> None:
    from fitscope.cli.printing.latency_report import print_latency
    from fitscope.jobs.request import JobRequest
    from fitscope.local.jobs.latency import latency_job, run_latency

    check_writable(json_file, inputs=(model,))
    with errors_by_flag(backends="--backend", workload="MODEL"):
        request = JobRequest.read(
            workload=model,
            kind="latency",
            args=arguments or [],
            devices=devices,
            batch_sizes=batch_sizes,
            deadline_seconds=deadline,
            rollout_steps=rollout,
            sequence_length=length,
            seconds_per_way=seconds,
            threads=threads,
            backends=backend,
            fit=fit,
            parameters=read_constants(constants),
            name=name,
            tags=tags,
            note=note,
            time_limit_seconds=time_limit,
        )
        with latency_job(request, python, say, unconfined=unconfined) as job:
            whole, result = job.execute(run_latency)
    stream = report_stream(json_file)
    print_latency(result, stream)
    print(*map(plain, [*job.failure_lines, job.whereabouts]), sep="\n", file=stream)
    if json_file:
        write_text(json_file, whole.model_dump_json(indent=1))
    raise typer.Exit(options.exit_code(whole.status))
