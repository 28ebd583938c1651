"""Prints jobs, runs and lists. Users' text is never read as markup or as a terminal's codes."""

import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TextIO

from fitscope import units
from fitscope.cli.output_files import is_stdout, write_text
from fitscope.cli.printing.latency_report import print_latency
from fitscope.cli.printing.proving_report import print_proving
from fitscope.cli.printing.tables import print_table
from fitscope.cli.printing.tuning_report import print_tuning
from fitscope.client import Client
from fitscope.comparison import Cell, Comparison
from fitscope.comparison.quality import Quality
from fitscope.comparison.ratio_text import ratio_for_table
from fitscope.findings import report
from fitscope.local.stored.choice import Results
from fitscope.schemas import Device, Job, Run, RunBrief, Workload
from fitscope.schemas.findings import describe_badge
from fitscope.schemas.latency import LatencyResult
from fitscope.schemas.proving import ProveResult
from fitscope.schemas.tuning import TuneResult
from fitscope.terminal import plain

Item = RunBrief | Job | Device | Workload

_EXTRA_COLUMNS = ("Logged", "Tags", "Commit", "Slurm job", "Note")
_LONGEST_CELL = 40


def print_item(client: Results, item: Job | Run, json_file: Path | None) -> None:
    if json_file:
        whole = client.whole_job(item) if isinstance(item, Job) else item
        write_text(json_file, whole.model_dump_json(indent=1))
        if is_stdout(json_file):
            return
    url = client.url if isinstance(client, Client) else None
    if isinstance(item, Job) and isinstance(item.result, TuneResult):
        print_tuning(item.result, sys.stdout)
    elif isinstance(item, Job) and isinstance(item.result, ProveResult):
        print_proving(item.result, sys.stdout)
    elif isinstance(item, Job) and isinstance(item.result, LatencyResult):
        print_latency(item.result, sys.stdout)
    elif isinstance(item, Job) and len(item.runs) > 1:
        print(plain(f"fitscope: {item.name}, {item.status} (job {item.id})"))
        print_comparison(client.comparison(item), sys.stdout)
    else:
        run = client.run(item.runs[0]) if isinstance(item, Job) else item
        summary = report.summarise(run)
        summary.rows[:0] = _labels(run).items()
        summary.link = url and f"{url}/runs/{run.id}"
        print(summary.to_text())
        return
    for label, text in _labels(item).items():
        print(plain(f"{label}: {text}"))
    if url:
        print(f"{url}/jobs/{item.id}")


def print_list(items: Sequence[Item], noun: str) -> None:
    if not items:
        print(f"No {noun} were found.")
        return
    extras = [_extras(item) for item in items]
    names = [name for name in _EXTRA_COLUMNS if any(name in each for each in extras)]
    rows = (
        _row(item) | {name: _shorten(extra.get(name, "")) for name in names}
        for item, extra in zip(items, extras, strict=True)
    )
    print_table(rows, sys.stdout)


def _labels(item: Job | RunBrief) -> dict[str, str]:
    """Those that it has. A job comes from where its first run does."""
    origin = item.origin if isinstance(item, RunBrief) else item.runs[0].origin
    slurm_name = f" ({origin.slurm_name})" if origin.slurm_name else ""
    labels = {
        "Tags": ", ".join(item.tags),
        "Note": " ".join((item.note or "").split()),
        "Commit": origin.revision,
        "Slurm job": origin.slurm_job and origin.slurm_job + slurm_name,
    }
    return {label: text for label, text in labels.items() if text}


def _extras(item: Item) -> dict[str, str]:
    if not isinstance(item, Job | RunBrief):
        return {}
    extras = _labels(item)
    if isinstance(item, RunBrief) and item.logged:
        extras["Logged"] = ", ".join(f"{k} {units.as_logged(v)}" for k, v in item.logged.items())
    return extras


def _shorten(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 1]}…"


def print_comparison(comparison: Comparison, stream: TextIO, *, with_verdict: bool = True) -> None:
    cells, quality = comparison.cells, comparison.quality
    rows = [_cell_row(cell, quality) for cell in cells]
    blank = ("", "baseline", units.UNKNOWN)
    filled = [name for name in rows[0] if any(row[name] not in blank for row in rows)]
    print_table(({name: row[name] for name in filled} for row in rows), stream)
    verdict = [*comparison.verdict.sentences, *(quality.sentences if quality else [])]
    errors, said = dict.fromkeys(cell.error for cell in cells), " ".join(comparison.warnings)
    paragraphs = (
        verdict if with_verdict else [],
        [f"Failed: {error}" for error in errors if error and error not in said],
        [f"Warning: {warning}" for warning in comparison.warnings],
        [f"Note: {note}" for note in comparison.notes],
    )
    for lines in filter(None, paragraphs):
        print("", *map(plain, lines), sep="\n", file=stream)
    print(file=stream)


def _cell_row(cell: Cell, quality: Quality | None) -> dict[str, str]:
    flags = {
        (cell.error_kind or cell.status).replace("_", " "): cell.status != "succeeded",
        "projected": cell.projected,
        "disturbed": cell.disturbances,
    }
    arrival = units.duration(cell.seconds_to_target)
    if quality and cell.best_quality is not None and cell.seconds_to_target is None:
        some = f"reached in {cell.runs_at_target} of {cell.repeats} runs"
        arrival = some if cell.runs_at_target else "not reached"
    ratio = cell.against_baseline
    return {
        "Configuration": cell.label
        + "".join(f" ({flag})" for flag, is_so in flags.items() if is_so),
        "Epoch time (s)": units.number(cell.epoch_seconds),
        "Samples/s": units.number(cell.samples_per_second),
        "Runs timed": f"{cell.repeats} of {len(cell.run_ids)}",
        "Speed vs baseline (95% interval)": ratio_for_table(ratio)
        if ratio
        else "baseline" * cell.is_baseline,
        plain(f"Time to {quality.goal if quality else 'target'}"): arrival,
        "All epochs, projected": units.duration(cell.full_seconds),
        "GPU energy (Wh)": units.number(cell.full_energy_watt_hours),
    }


def _row(item: Item) -> dict[str, str]:
    row = {"Id": item.id, "Name": item.name}
    if isinstance(item, Device):
        return row | {"Status": item.occupancy if item.online or item.run_id else "offline"}
    if isinstance(item, Workload):
        return row | {"Parameters": ", ".join(each.name for each in item.parameters)}
    is_watch = item.source == "attach" and item.status == "succeeded"
    row["Status"] = "watched" if is_watch else item.status
    if isinstance(item, Job):
        said = (item.answer.text, item.answer.caveat) if item.answer else ()
        row["Answer"] = ". ".join(filter(None, said))
        row["Runs"] = f"{item.runs_done} of {len(item.runs)}"
        return row | {"Created": f"{datetime.fromtimestamp(item.created_at):%Y-%m-%d %H:%M}"}
    return row | {
        "Device": item.device_kind or units.UNKNOWN,
        "Batch": units.count(item.batch_size),
        "Epoch time (s)": units.number(item.epoch_seconds)
        + (", projected" if item.projected else ""),
        "Samples/s": units.number(item.samples_per_second),
        "Diagnosis": describe_badge(item.badge),
    }
