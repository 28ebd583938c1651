"""`fitscope compare`."""

import math
import sys
from contextlib import suppress
from typing import Annotated

import typer

from fitscope.cli import options
from fitscope.cli.output_files import check_writable, say
from fitscope.errors import FitscopeError, quoted

commands = typer.Typer()


@commands.command()
def compare(
    before: Annotated[
        str, typer.Argument(metavar="A", help="The baseline: a run's or job's id, or a JSON file.")
    ],
    after: Annotated[str, typer.Argument(metavar="B", help="The run or job to compare with it.")],
    fail_slower: Annotated[
        str | None,
        typer.Option(
            metavar="PERCENT",
            help="Exit with 1 if B is slower by more than this, at 95% confidence.",
        ),
    ] = None,
    json_file: options.JsonFile = None,
    html_file: options.HtmlFile = None,
    csv_file: options.CsvFile = None,
) -> None:
    """Say whether B is faster or slower than A.

    It exits with 2 if they cannot be compared, or if disturbed runs leave --fail-slower undecided.
    """
    from fitscope.cli.printing.comparison_report import report_comparison
    from fitscope.local.compare import compare_two

    files = {"json": json_file, "html": html_file, "csv": csv_file}
    try:
        percent = None if fail_slower is None else _read_percent(fail_slower)
        check_writable(*files.values(), inputs=(before, after))
        outcome = compare_two(before, after, percent, say)
        report_comparison(outcome.compared, outcome.sentences, files, with_verdict=False)
        if outcome.why_undecided:
            raise FitscopeError(outcome.why_undecided)
    except FitscopeError as error:
        print(f"fitscope: {error}", file=sys.stderr)
        raise typer.Exit(2) from None
    raise typer.Exit(1 if outcome.is_too_slow else 0)


def _read_percent(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (percent := float(text.strip().removesuffix("%"))) < math.inf:
            return percent
    raise FitscopeError(f"--fail-slower takes a percentage, such as 5, and not {quoted(text)}.")
