"""`fitscope list`, `show`, `export` and `download`: from a server, or else the local runs."""

import json
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import fitscope
from fitscope.cli.options import Identifier, JsonFile
from fitscope.cli.output_files import say, write_text
from fitscope.errors import FitscopeError

if TYPE_CHECKING:
    from fitscope.local.stored.choice import Results

commands = typer.Typer()


@commands.command("list")
def list_items(
    what: Annotated[Literal["runs", "jobs", "devices", "workloads"], typer.Argument()] = "runs",
    search: Annotated[
        str, typer.Option(help="List only those with these words, such as a tag or a commit.")
    ] = "",
    status: Annotated[
        Literal["queued", "running", "succeeded", "failed", "cancelled"] | None,
        typer.Option(help="List only the runs or jobs in this state."),
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to list, newest first.")] = 20,
    json_file: JsonFile = None,
) -> None:
    """List runs, jobs, devices or workloads. With no server, it lists the local runs or jobs."""
    from fitscope.cli.printing.jobs_and_runs import Item, print_list
    from fitscope.local.stored.choice import open_results

    items: list[Item]
    if what == "runs":
        items = [*islice(open_results(say).runs(search=search, status=status), limit)]
    elif what == "jobs":
        items = [*islice(open_results(say).jobs(search=search, status=status), limit)]
    else:
        client = fitscope.Client()
        items = [*(client.devices() if what == "devices" else client.workloads())]
    if json_file:
        write_text(json_file, json.dumps([item.model_dump() for item in items], indent=1))
    else:
        print_list(items, what)


@commands.command()
def show(identifier: Identifier, json_file: JsonFile = None) -> None:
    """Report on a job or a run."""
    from fitscope.cli.printing.jobs_and_runs import print_item
    from fitscope.local.stored.choice import open_results

    client = open_results(say, identifier)
    print_item(client, client.find(identifier), json_file)


@commands.command()
def export(
    what: Annotated[
        Literal["report", "epochs", "samples", "output", "comparison"], typer.Argument()
    ],
    identifier: Identifier,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write to this file instead of stdout."
        ),
    ] = None,
    form: Annotated[
        Literal["csv", "json", "html"] | None,
        typer.Option(
            "--format", help="By default, the file's extension decides, or else it is CSV."
        ),
    ] = None,
) -> None:
    """Write a run's HTML report, its epochs, samples or output, or a job's comparison."""
    from fitscope.local.stored.choice import open_results

    client = open_results(say, identifier)
    suffix = output.suffix.lower() if output else ""
    if what == "report":
        if form not in (None, "html") or (not form and suffix in (".csv", ".json")):
            raise FitscopeError("A report is HTML. For a run's JSON, use `fitscope show --json`.")
        write_text(output, client.export_report(_only_run(client, identifier)))
        return
    form = form or ("json" if suffix == ".json" else "html" if suffix == ".html" else "csv")
    if what == "comparison":
        write_text(output, client.export_comparison(identifier, form=form))
        return
    if form == "html":
        raise FitscopeError("Only a report or a comparison can be written as HTML.")
    run_id = _only_run(client, identifier)
    if what == "output":
        write_text(output, client.output(run_id))
        return
    table = client.epochs(run_id) if what == "epochs" else client.samples(run_id)
    write_text(output, table.to_json() if form == "json" else table.to_csv())


@commands.command()
def download(
    identifier: Identifier,
    folder: Annotated[
        Path | None,
        typer.Argument(help="Where to save them. By default, a folder named after the run's id."),
    ] = None,
) -> None:
    """Save the files that a run wrote, such as its trained model."""
    from fitscope.terminal import plain

    client = fitscope.Client()
    run_id = _only_run(client, identifier)
    saved = client.download(run_id, folder or run_id)
    if not saved:
        raise FitscopeError(
            "The run has no files. In a job with several runs, each ends with its fit, before the "
            "script saves anything."
        )
    print("\n".join(plain(str(path)) for path in saved))


def _only_run(client: "Results", identifier: str) -> str:
    """A job of one run stands for that run."""
    from fitscope.schemas import Job

    item = client.find(identifier)
    ids = [run.id for run in item.runs] if isinstance(item, Job) else [item.id]
    if len(ids) > 1:
        raise FitscopeError(f"That job has {len(ids)} runs. Name one: {', '.join(ids[:20])}.")
    return ids[0]
