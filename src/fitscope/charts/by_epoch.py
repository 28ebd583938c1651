"""A run's figures by epoch. Epochs are numbered through all of its fits."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fitscope.charts import theme as style
from fitscope.charts.theme import Figure, Theme
from fitscope.runs.series import Series, to_list
from fitscope.runs.timing import TimedEpoch

NO_EPOCH = "No epoch has finished."

_MOST_BARS = 200
_POINTS = 1000
_MOST_STAGE_MARKS = 20
_MOST_STAGE_NAMES = 6


def epoch_times_figure(epochs: Sequence[TimedEpoch], kind: str | None, theme: Theme) -> Figure:
    if not epochs:
        return style.empty(NO_EPOCH, theme)
    colours = {"Warm-up": "warmup", "Steady": kind or "cpu", "Cut short": "waiting"}
    rows = [(float(place), {_phase(each): each.seconds}) for place, each in enumerate(epochs, 1)]
    series = Series.from_rows(rows).thin(_POINTS)
    traces = []
    for phase in series.names:
        known = ~np.isnan(series.column(phase))
        form = {"type": "bar", "width": 0.7}
        traces.append(
            {
                **(form if len(epochs) <= _MOST_BARS else {"type": "scatter", "mode": "markers"}),
                "name": phase,
                "uid": colours[phase],
                "x": to_list(series.time[known]),
                "y": to_list(series.column(phase)[known]),
                "marker": {"color": style.colour(colours[phase], theme)},
                "hovertemplate": "Epoch %{x}: %{y:,.3r} s",
            }
        )
    y_axis = style.axis("Epoch time (s)", theme, rangemode="tozero")
    x_axis = epoch_axis(len(epochs), theme)
    marks = stage_marks([(place, each.stage) for place, each in enumerate(epochs, 1)], theme)
    layout = style.layout(theme, xaxis=x_axis, yaxis=y_axis, barmode="overlay", shapes=marks)
    return {"data": traces, "layout": layout}


def metric_figure(
    epochs: Sequence[tuple[int, Mapping[str, float | None]]], name: str, theme: Theme
) -> Figure:
    """One of Keras' metrics, and its `val_` twin, from each epoch's stage and metrics.

    A value that is not finite is a marked gap. No line joins two stages, which may be two models.
    """
    stages, metrics = [stage for stage, _ in epochs], [log for _, log in epochs]
    lines = {name: "training", f"val_{name}": "validation"}
    traces, broken = [], []
    for metric, meaning in lines.items():
        rows = [
            (float(at), {"y": log[metric]}) for at, log in enumerate(metrics, 1) if metric in log
        ]
        broken += [place for place, values in rows if values["y"] is None]
        if rows:
            series = Series.from_rows(rows).thin(_POINTS)
            shown_stages = np.array(stages)[series.time.astype(int) - 1]
            breaks = np.flatnonzero(np.diff(shown_stages)) + 1
            has_markers = len(rows) <= 60 or len(breaks)  # A stage may be a single point.
            traces.append(
                {
                    "type": "scatter",
                    "mode": "lines+markers" if has_markers else "lines",
                    "name": style.label(metric),
                    "uid": meaning,
                    "x": to_list(np.insert(series.time, breaks, series.time[breaks] - 0.5)),
                    "y": to_list(np.insert(series.column("y"), breaks, np.nan)),
                    "marker": {"size": 6 if len(rows) <= 60 else 3},
                    "line": {"color": style.colour(meaning, theme), "width": 2},
                    "hovertemplate": "%{y:.4~g}",
                }
            )
    if not traces:
        return style.empty(
            f"Keras reported no {style.label(name)}." if metrics else NO_EPOCH, theme
        )
    layout = style.layout(
        theme,
        xaxis=epoch_axis(len(metrics), theme),
        yaxis=style.axis(style.label(name), theme),
        hovermode="x unified",
        uirevision=name,
        shapes=stage_marks(list(enumerate(stages, 1)), theme),
    )
    if broken:
        layout["annotations"] = [_divergence_note(int(min(broken)), theme)]
    return {"data": traces, "layout": layout}


def epoch_axis(count: int, theme: Theme) -> dict[str, Any]:
    ticks = {"dtick": 1} if count <= 12 else {}
    return style.axis("Epoch", theme, showgrid=False, showline=True, **ticks)


def stage_marks(stages: Sequence[tuple[int, int]], theme: Theme) -> list[dict[str, Any]]:
    """From each epoch's place and stage, a line wherever the stage changes."""
    changes = [
        ((before + place) / 2, stage)
        for (before, earlier), (place, stage) in pairwise(stages)
        if stage != earlier
    ]
    if len(changes) > _MOST_STAGE_MARKS:
        return []
    words = {"textposition": "end", "textangle": 0, "xanchor": "left", "yanchor": "top"}
    return [
        {
            "type": "line",
            "yref": "paper",
            "x0": x,
            "x1": x,
            "y0": 0,
            "y1": 1,
            "line": {"color": style.colour("text", theme), "width": 1, "dash": "dot"},
            "label": {"text": f"Stage {stage}" * (len(changes) < _MOST_STAGE_NAMES), **words},
        }
        for x, stage in changes
    ]


def _phase(epoch: TimedEpoch) -> str:
    return "Warm-up" if epoch.warmup else "Cut short" if epoch.partial else "Steady"


def _divergence_note(epoch: int, theme: Theme) -> dict[str, Any]:
    return {
        "text": f"NaN or infinite at epoch {epoch:,}",
        "xref": "paper",
        "yref": "paper",
        "x": 1,
        "y": 1,
        "showarrow": False,
        "font": {"color": style.colour("trouble", theme)},
    }
