"""Prints jobs, runs and lists. Users' text is never read as markup or as a terminal's codes."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from fitscope import report, units
from fitscope.cli.options import write_text
from fitscope.client import Client
from fitscope.schemas import Device, Job, Run, RunBrief, Workload

Item = RunBrief | Job | Device | Workload

_FIGURES = ("Batch", "Epoch time (s)", "Samples/s", "Warm-up (s)", "Runs", "Runs timed")


def print_item(client: Client, item: Job | Run, json_file: Path | None) -> None:
    if json_file:
        write_text(json_file, item.model_dump_json(indent=1))
        if str(json_file) == "-":
            return
    if isinstance(item, Job) and len(item.runs) > 1:
        _print_job(client, item)
    else:
        run = client.run(item.runs[0]) if isinstance(item, Job) else item
        summary = report.summarise(run)
        summary.link = f"{client.url}/runs/{run.id}"
        print(summary.to_text())


def print_list(items: Sequence[Item], noun: str) -> None:
    if items:
        _print_table(map(_row, items))
    else:
        print(f"No {noun}.")


def _print_job(client: Client, job: Job) -> None:
    comparison = client.comparison(job)
    print(report.plain(f"fitscope: {job.name}, {job.status} (job {job.id})"))
    _print_table(
        {
            "Device": cell.device_label,
            "Batch": units.count(cell.batch_size),
            "Epoch time (s)": units.number(cell.epoch_seconds),
            "Samples/s": units.number(cell.samples_per_second),
            "Runs timed": f"{cell.repeats} of {len(cell.run_ids)}",
            "Status": (cell.error_kind or cell.status).replace("_", " "),
            "Id": cell.run_ids[0],
        }
        for cell in comparison.cells
    )
    errors = dict.fromkeys(cell.error for cell in comparison.cells)
    for line in (comparison.summary, *errors, *comparison.notes, f"{client.url}/jobs/{job.id}"):
        if line:
            print(report.plain(line))


def _row(item: Item) -> dict[str, str]:
    row = {"Id": item.id, "Name": item.name}
    if isinstance(item, Device):
        return row | {"Status": "in use" if item.run_id else "free" if item.online else "offline"}
    if isinstance(item, Workload):
        return row | {"Parameters": ", ".join(each.name for each in item.parameters)}
    row["Status"] = item.status
    if isinstance(item, Job):
        row["Runs"] = f"{item.runs_done} of {len(item.runs)}"
        return row | {"Created": f"{datetime.fromtimestamp(item.created_at):%Y-%m-%d %H:%M}"}
    return row | {
        "Device": item.device_kind or units.UNKNOWN,
        "Batch": units.count(item.batch_size),
        "Epoch time (s)": units.number(item.epoch_seconds),
        "Samples/s": units.number(item.samples_per_second),
    }


def _print_table(rows: Iterable[dict[str, str]]) -> None:
    rows = list(rows)
    columns = [
        Column(
            name,
            justify="right" if name in _FIGURES else "left",
            no_wrap=name == "Id",
            overflow="fold",
        )
        for name in rows[0]
    ]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(report.plain, row.values()))
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 1000  # One line a row, for grep.
    console.print(table)
