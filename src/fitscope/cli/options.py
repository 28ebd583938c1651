"""Options that several commands share, so that they read the same in each."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fitscope.cli.job_flags import AXES_PANEL, errors_by_flag

if TYPE_CHECKING:
    from fitscope.recording.labels import Labels

Python = Annotated[
    str | None,
    typer.Option(
        metavar="PATH",
        help="Run scripts with this interpreter or environment, which does not need fitscope.",
    ),
]
Unconfined = Annotated[
    bool,
    typer.Option("--unconfined", help="Let scripts read and change any of your files."),
]
JsonFile = Annotated[
    Path | None,
    typer.Option("--json", metavar="FILE", help="Write the result as JSON. Use - for stdout."),
]
HtmlFile = Annotated[
    Path | None, typer.Option("--html", metavar="FILE", help="Write a self-contained HTML report.")
]
CsvFile = Annotated[
    Path | None, typer.Option("--csv", metavar="FILE", help="Write a row for each configuration.")
]
Devices = Annotated[
    str | None,
    typer.Option(help="Devices by kind or id, such as cpu,gpu. By default, a GPU if there is one."),
]
Epochs = Annotated[
    int | None, typer.Option(help="Train for this many epochs, instead of the script's own number.")
]
Constants = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change a top-level constant of the script."),
]
Name = Annotated[str | None, typer.Option(help="A name to find the result by.")]
Tags = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="TAG", help="A tag to find the result by. Repeat it for more."),
]
Note = Annotated[str | None, typer.Option(help="A note to keep with the result.")]
TimeLimit = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Stop each run after this long.")
]
Quick = Annotated[
    bool, typer.Option("--quick", help="Time a few steps, and estimate the epoch time from them.")
]
Fit = Annotated[
    int | None,
    typer.Option(
        help="Which fit or loop to time. By default the longest, or for latency the first."
    ),
]


Vary = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=LIST",
        help="Values to try for a top-level constant, a {NAME} in ARGS or a flag of the script, "
        "such as --vary UNITS=64,128 or --vary=--lr=0.1,0.01.",
        rich_help_panel=AXES_PANEL,
    ),
]
Budget = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="How long the whole tuning may take. By default, 300."),
]
Metric = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The metric to judge quality by. By default, what the script monitors, or its loss.",
    ),
]
Candidate = Annotated[
    str | None,
    typer.Option(metavar="REF", help="The revision with the change. By default, the working tree."),
]
FailSlower = Annotated[
    str | None,
    typer.Option(
        metavar="PERCENT",
        help="Fail if the candidate is slower by more than this. Pairs are added to decide it.",
    ),
]
Deadline = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="The time that 99% of predictions must stay within, such as 20ms."
    ),
]
Rollout = Annotated[
    int | None,
    typer.Option(
        metavar="STEPS",
        help="How many steps a sequence model predicts in a row. By default, 10. 0 skips this.",
    ),
]
SequenceLength = Annotated[
    int | None,
    typer.Option(help="The sequence length, for a saved model that accepts any. By default, 64."),
]
SecondsPerWay = Annotated[
    float | None, typer.Option(help="How long to time each way of predicting for. By default, 3.")
]
Script = Annotated[
    str,
    typer.Argument(
        metavar="SCRIPT", help="A Python script, a notebook, or the id of a built-in workload."
    ),
]
Arguments = Annotated[
    list[str] | None, typer.Argument(metavar="[ARGS]...", help="Arguments for the script.")
]
ArgumentsAfterDashes = Annotated[
    list[str] | None, typer.Argument(metavar="[-- ARGS]...", help="Arguments for the script.")
]
Identifier = Annotated[str, typer.Argument(metavar="ID", help="The id of a job or a run.")]


def exit_code(status: str) -> int:
    return {"succeeded": 0, "cancelled": 130}.get(status, 1)


def read_labels(
    name: str | None = None, tags: list[str] | None = None, note: str | None = None
) -> "Labels":
    from pydantic import ValidationError

    from fitscope.recording.labels import Labels
    from fitscope.schemas.field_errors import from_validation

    with errors_by_flag():
        try:
            return Labels(name=(name or "").strip() or None, tags=tags or [], note=note)
        except ValidationError as error:
            raise from_validation(error.errors()) from None
