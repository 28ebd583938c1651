"""Prints a comparison, and writes the files that were asked for."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TextIO

from fitscope.cli.output_files import report_stream, write_text
from fitscope.cli.printing.jobs_and_runs import print_comparison
from fitscope.comparison import ComparedRuns, Comparison, WholeJob
from fitscope.errors import FitscopeError
from fitscope.runs.series import Series
from fitscope.terminal import plain

Files = Mapping[str, Path | None]
"""By form: json, html or csv."""


def report_comparison(
    result: WholeJob | ComparedRuns,
    last_lines: Sequence[str],
    files: Files,
    samples: Mapping[str, Series] | None = None,
    *,
    with_verdict: bool = True,
) -> None:
    """A file that cannot be written does not cost the others."""
    stream = report_stream(*files.values())
    print_comparison(result.comparison, stream, with_verdict=with_verdict)
    if not isinstance(result, WholeJob):
        _print_differences(result.comparison, stream)
    for line in last_lines:
        print(plain(line), file=stream)
    faults = []
    for form, path in files.items():
        try:
            if path:
                write_text(path, _text(result, form, samples or {}))
        except FitscopeError as error:
            faults.append(str(error))
    if faults:
        raise FitscopeError(" ".join(faults))


def _print_differences(comparison: Comparison, stream: TextIO) -> None:
    lines = [
        f"  {each.name}: {' → '.join(dict.fromkeys(each.values))}"
        for each in comparison.differences
        if each.expected  # The others are in a warning.
    ]
    for changes in comparison.code:
        lines += [f"  {each.file}: {each.remark}" for each in changes.files if each.remark]
        lines += [line for each in changes.files if each.diff for line in each.diff.split("\n")]
    if lines:
        print("What differs:", *map(plain, lines), "", sep="\n", file=stream)


def _text(result: WholeJob | ComparedRuns, form: str, samples: Mapping[str, Series]) -> str:
    if form == "json":
        return result.model_dump_json(indent=1)
    from fitscope.rendering.comparison_export import export

    compared = ComparedRuns(runs=result.runs, comparison=result.comparison)
    return export(compared, "csv" if form == "csv" else "html", lambda run: samples.get(run.id))
