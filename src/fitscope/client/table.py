"""Epochs, samples and comparisons as rows, in the forms that other tools read."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fitscope.comparison import Cell, Comparison
from fitscope.errors import FitscopeError
from fitscope.schemas import MeasuredEpoch

if TYPE_CHECKING:
    import pandas

_NESTED = {"metrics", "non_finite", "breakdown", "callbacks"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


@dataclass(frozen=True)
class Table:
    columns: Mapping[str, Sequence[Any]]
    """Of equal length. What is unknown is None, and a loss that diverged is NaN or infinite."""

    @classmethod
    def of_epochs(cls, epochs: Iterable[MeasuredEpoch]) -> "Table":
        rows = [_flatten(epoch) for epoch in epochs]
        template = _flatten(MeasuredEpoch(fit=1, epoch=1, seconds=0))  # A header even for none.
        names = dict.fromkeys(name for row in (template, *rows) for name in row)
        return cls({name: [row.get(name) for row in rows] for name in names})

    @classmethod
    def of_comparison(cls, comparison: Comparison) -> "Table":
        """A row for each configuration. `seconds_to_target` is the time to `target` in `metric`."""
        quality = comparison.quality
        goal = {"metric": quality and quality.metric, "target": quality and quality.target}
        rows = [_flatten_cell(cell) | goal for cell in comparison.cells]
        names = dict.fromkeys(name for row in rows for name in row)
        return cls({name: [row.get(name) for row in rows] for name in names})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for values in zip(*self.columns.values(), strict=True):
            yield dict(zip(self.columns, values, strict=True))

    def to_dataframe(self) -> "pandas.DataFrame":
        try:
            import pandas
        except ModuleNotFoundError:
            raise FitscopeError("to_dataframe needs pandas: pip install pandas") from None

        frame = pandas.DataFrame(dict(self.columns))
        unknown = [name for name in frame.columns if frame[name].isna().all()]
        return frame.astype(dict.fromkeys(unknown, float))

    def to_csv(self) -> str:
        """Text that a spreadsheet would take for a formula starts with an apostrophe."""
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(map(_as_cell, self.columns))
        writer.writerows(map(_as_cell, row.values()) for row in self)
        return text.getvalue()

    def to_json(self) -> str:
        """A list of rows. JSON has no NaN or infinity, so those are text."""
        return json.dumps([{k: _named(value) for k, value in row.items()} for row in self])


def _flatten(epoch: MeasuredEpoch) -> dict[str, Any]:
    row = epoch.model_dump(exclude=_NESTED) | epoch.breakdown.model_dump()
    metrics = epoch.metrics | {name: float(text) for name, text in epoch.non_finite.items()}
    for name, value in metrics.items():
        while name in row:  # A metric called "steps" must not replace the count of steps.
            name = f"metric_{name}"
        row[name] = value
    return row


def _flatten_cell(cell: Cell) -> dict[str, Any]:
    row = cell.model_dump(exclude={"settings", "against_baseline", "line"}) | cell.settings
    row |= {"disturbances": ", ".join(cell.disturbances), "run_ids": " ".join(cell.run_ids)}
    ratio = cell.against_baseline
    figures = (ratio.speedup, *ratio.interval, ratio.outcome) if ratio else (None,) * 4
    names = ("speedup", "speedup_low", "speedup_high", "outcome")
    return row | dict(zip(names, figures, strict=True))


def _named(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, float) and value - value != 0 else value


def _as_cell(value: Any) -> Any:
    value = _named(value)
    if not isinstance(value, str) or value == "-Infinity":
        return value
    # A spreadsheet set to another separator would start a new cell after these.
    value = value.translate(str.maketrans(";\t\r\n", "    "))
    return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
