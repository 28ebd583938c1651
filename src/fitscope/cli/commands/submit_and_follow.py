"""`fitscope submit`, `follow` and `cancel`: the jobs in a server's queue."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import fitscope
from fitscope.cli import options
from fitscope.cli.job_flags import errors_by_flag, read_constants, with_axis_flags
from fitscope.cli.options import Identifier, JsonFile
from fitscope.cli.output_files import check_writable

if TYPE_CHECKING:
    from fitscope.schemas import Job, Run

commands = typer.Typer()


@commands.command()
@with_axis_flags
def submit(
    workload: Annotated[
        str, typer.Argument(help="A folder or a file to upload, or the id of a built-in workload.")
    ],
    arguments: options.ArgumentsAfterDashes = None,
    kind: Annotated[
        Literal["train", "tune", "latency", "prove"],
        typer.Option(
            help="train times the training, tune makes it faster, latency times predictions, and "
            "prove times two git revisions of a script on the worker's disk."
        ),
    ] = "train",
    devices: options.Devices = None,
    vary: options.Vary = None,
    epochs: options.Epochs = None,
    repeats: Annotated[
        int | None, typer.Option(help="How many times to run each configuration. By default, 1.")
    ] = None,
    quick: options.Quick = False,
    fit: options.Fit = None,
    profile: Annotated[bool, typer.Option("--profile", help="Profile a few steps.")] = False,
    budget: options.Budget = None,
    metric: options.Metric = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="For prove, the revision to compare against.")
    ] = None,
    candidate: options.Candidate = None,
    fail_slower: options.FailSlower = None,
    deadline: options.Deadline = None,
    rollout: options.Rollout = None,
    length: options.SequenceLength = None,
    seconds: options.SecondsPerWay = None,
    constants: options.Constants = None,
    entry: Annotated[
        str | None, typer.Option(help="The script to run, within a folder or a .zip.")
    ] = None,
    environment: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="An environment on the worker: its path, a conda environment's name, or `worker` "
            "for the worker's own. By default, one is built from a project's requirements.",
        ),
    ] = None,
    data_folder: Annotated[
        str | None,
        typer.Option(
            metavar="[PLACE=]PATH",
            help="A folder on the worker, which the script finds as `data`, or else as PLACE.",
        ),
    ] = None,
    data: Annotated[
        str | None, typer.Option(help="An .npz file to train a saved model on.")
    ] = None,
    on_worker: Annotated[
        bool, typer.Option("--on-worker", help="WORKLOAD is a path on the worker's disk.")
    ] = False,
    name: options.Name = None,
    tags: options.Tags = None,
    note: options.Note = None,
    time_limit: options.TimeLimit = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Wait for the job to end, and report on it.")
    ] = False,
    json_file: JsonFile = None,
    **axes: Any,
) -> None:
    """Queue a job on the server, and print its id."""
    from fitscope.cli.printing.jobs_and_runs import print_item

    check_writable(json_file, inputs=tuple(filter(None, (workload, data))))
    parameters = read_constants(constants)
    client = fitscope.Client()
    with errors_by_flag(workload="WORKLOAD", file="WORKLOAD"):
        job = client.submit(
            workload,
            kind=kind,
            devices=devices,
            epochs=epochs,
            repeats=repeats,
            vary="\n".join(vary or []),
            quick=quick,
            profile=profile,
            fit=fit,
            parameters=parameters,
            args=arguments,
            entry=entry,
            data=data,
            environment=environment,
            data_folder=data_folder,
            name=name,
            tags=tags,
            note=note,
            time_limit_seconds=time_limit,
            budget_seconds=budget,
            metric=metric,
            base=base,
            candidate=candidate,
            fail_slower_percent=fail_slower,
            deadline_seconds=deadline,
            rollout_steps=rollout,
            sequence_length=length,
            seconds_per_way=seconds,
            on_worker=on_worker,
            **axes,
        )
    print(f"Queued: {client.url}/jobs/{job.id}", file=sys.stderr)
    if follow:
        _follow(client, job, json_file)
    elif json_file:
        print_item(client, job, json_file)
    else:
        print(job.id)


@commands.command("follow")
def follow_to_end(identifier: Identifier, json_file: JsonFile = None) -> None:
    """Wait for a job or a run to end, and report on it. It exits with 1 unless it succeeded.

    After a job of the kind prove, it exits as `fitscope prove` does.
    """
    check_writable(json_file)
    client = fitscope.Client()
    _follow(client, client.find(identifier), json_file)


@commands.command()
def cancel(identifier: Identifier) -> None:
    """Cancel a job or a run, and keep what it has measured."""
    item = fitscope.Client().cancel(identifier)
    states = {"running": "is stopping", "cancelled": "is cancelled"}
    print(f"{item.id} {states.get(item.status, f'had already {item.status}')}.")


def _follow(client: "fitscope.Client", item: "Job | Run", json_file: JsonFile) -> None:
    from fitscope.cli.printing.jobs_and_runs import print_item
    from fitscope.cli.printing.proving_report import exit_code
    from fitscope.schemas import Job
    from fitscope.schemas.proving import ProveResult

    try:
        item = client.follow(item) if isinstance(item, Job) else client.follow_run(item)
    except KeyboardInterrupt:
        print(f"The job keeps running. To stop it: fitscope cancel {item.id}", file=sys.stderr)
        raise typer.Exit(130) from None
    print_item(client, item, json_file)
    if isinstance(item, Job) and isinstance(item.result, ProveResult):
        raise typer.Exit(exit_code(item.status, item.result))
    raise typer.Exit(0 if item.status == "succeeded" else 1)
