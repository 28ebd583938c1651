"""A job's figures: epoch time and throughput against batch size, one line for each device."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from fitscope.analysis.comparison import Cell, Comparison
from fitscope.charts import theme as style
from fitscope.charts.theme import Figure, Theme

Measure = Literal["epoch-time", "throughput"]

_AXES = {"epoch-time": ("Epoch time (s)", "s"), "throughput": ("Samples a second", "samples/s")}
_MOST_TICKS = 12


def comparison_figure(
    comparison: Comparison, kinds: Mapping[str, str], measure: Measure, theme: Theme
) -> Figure:
    """`kinds` gives the kind of each device."""
    cells = [cell for cell in comparison.cells if cell.batch_size]
    if not any(_reading(cell, measure) for cell in cells):
        is_waiting = any(cell.provisional for cell in comparison.cells)
        message = "Waiting for an epoch after warm-up." if is_waiting else "No run was timed."
        return style.empty(message, theme)
    devices = list(dict.fromkeys(cell.device for cell in cells))
    traces, notes = [], []
    for place, device in enumerate(devices):
        earlier = sum(kinds[other] == kinds[device] for other in devices[:place])
        shade = style.device_colour(kinds[device], earlier, theme)
        its_cells = [cell for cell in cells if cell.device == device]
        traces.append(_line(its_cells, measure, shade, style.SYMBOLS[place % len(style.SYMBOLS)]))
        failed = [cell for cell in its_cells if cell.status == "failed" and not cell.repeats]
        notes += [_failure_note(cell, place, shade) for cell in failed[:_MOST_TICKS]]
    sizes = sorted({cell.batch_size for cell in cells if cell.batch_size})
    low, high = math.log10(sizes[0]), math.log10(sizes[-1])
    margin = max(0.1, (high - low) / 8)
    x_axis = style.axis(
        "Batch size",
        theme,
        type="log",
        range=[low - margin, high + margin],
        tickvals=sizes if len(sizes) <= _MOST_TICKS else None,
        tickformat=",d",
        showgrid=False,
        showline=True,
    )
    y_axis = style.axis(_AXES[measure][0], theme, rangemode="tozero")
    layout = style.layout(theme, height=320, xaxis=x_axis, yaxis=y_axis, annotations=notes)
    return {"data": traces, "layout": layout}


def _reading(cell: Cell, measure: Measure) -> tuple[float, float, float] | None:
    """The value, and how far its spread goes below and above it."""
    middle, low, high = cell.epoch_seconds, cell.epoch_seconds_min, cell.epoch_seconds_max
    if not (middle and low and high):
        return None
    if measure == "throughput":
        if not (samples := cell.samples_per_epoch):
            return None
        middle, low, high = samples / middle, samples / high, samples / low
    return middle, middle - low, high - middle


def _line(cells: list[Cell], measure: Measure, shade: str, symbol: str) -> dict[str, Any]:
    readings = (_reading(cell, measure) or (None, None, None) for cell in cells)
    values, below, above = map(list, zip(*readings, strict=True))
    symbols = [f"{symbol}-open" if cell.provisional else symbol for cell in cells]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": style.label(cells[0].device_label),
        "x": [cell.batch_size for cell in cells],
        "y": values,
        "error_y": {"array": above, "arrayminus": below, "thickness": 1.2, "color": shade},
        "line": {"color": shade, "width": 2},
        "marker": {"size": 9, "symbol": symbols},
        "hovertemplate": f"Batch %{{x:,}}: %{{y:,.3r}} {_AXES[measure][1]}",
    }


def _failure_note(cell: Cell, place: int, shade: str) -> dict[str, Any]:
    return {
        "text": "out of memory" if cell.error_kind == "out_of_memory" else "failed",
        "x": math.log10(cell.batch_size or 1),
        "y": 0.04 + 0.08 * place,
        "yref": "paper",
        "showarrow": False,
        "font": {"color": shade},
    }
