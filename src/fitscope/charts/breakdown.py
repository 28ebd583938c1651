"""Where each epoch's time went, as stacked bars."""

import math
from collections import Counter
from collections.abc import Sequence

from fitscope.charts import theme as style
from fitscope.charts.by_epoch import NO_EPOCH, epoch_axis, stage_marks
from fitscope.charts.theme import Figure, Theme
from fitscope.recording.measurements import Epoch

MOST_BARS = 100

_CALLBACK_COLOURS = ("run", "callback", "trouble")
_LEAST_NAMED_SHARE = 0.01


def spread(epochs: Sequence[Epoch]) -> list[tuple[int, Epoch]]:
    """As many evenly spaced epochs as a figure has room for, each with its place."""
    return list(enumerate(epochs, 1))[:: math.ceil(len(epochs) / MOST_BARS) or 1]


def breakdown_figure(
    epochs: Sequence[tuple[int, Epoch]], kind: str | None, theme: Theme, *, compact: bool = False
) -> Figure:
    """Each epoch comes with its place on the axis."""
    if not epochs:
        return style.empty(NO_EPOCH, theme)
    named = _costly_callbacks([epoch for _, epoch in epochs])
    is_input_seen = any(epoch.breakdown.input_seconds is not None for _, epoch in epochs)
    parts = {
        "step": ("Training steps" if is_input_seen else "Training steps and input", kind or "cpu"),
        "input": ("Waiting for input", "waiting"),
        "validation": ("Validation", "validation"),
        **{
            f"callback {name}": (style.label(name), colour)
            for name, colour in zip(named, _CALLBACK_COLOURS, strict=False)
        },
        "callbacks": ("Other callbacks" if named else "Callbacks", "training"),
        "compile": ("Compiling", "warmup"),
        "other": ("Other", "rule"),
    }
    rows = [_split(epoch, named) for _, epoch in epochs]
    traces = [
        {
            "type": "bar",
            "name": name,
            "x": [place for place, _ in epochs],
            "y": [row[part] for row in rows],
            "marker": {"color": style.colour(colour, theme)},
            "hovertemplate": "%{y:,.3r} s",
        }
        for part, (name, colour) in parts.items()
        if any(row[part] for row in rows)
    ]
    layout = style.layout(
        theme,
        height=290 if compact else 400,
        barmode="stack",
        hovermode="x unified",
        legend=style.legend(traceorder="normal"),
        xaxis=epoch_axis(epochs[-1][0], theme),
        yaxis=style.axis("Time (s)", theme, rangemode="tozero"),
        shapes=stage_marks([(place, epoch.stage) for place, epoch in epochs], theme),
    )
    if layout["shapes"]:  # Room for the stages' names, above the bars.
        layout["yaxis"]["range"] = [0, 1.2 * max(epoch.seconds for _, epoch in epochs)]
    if len(epochs) > 1 and (stride := epochs[1][0] - epochs[0][0]) > 1:
        layout["xaxis"]["title"]["text"] = f"Epoch (one in {stride:,} is shown)"
    elif epochs[-1][1].partial:
        layout["xaxis"]["title"]["text"] = "Epoch (the last is incomplete)"
    return {"data": traces, "layout": layout}


def _costly_callbacks(epochs: Sequence[Epoch]) -> list[str]:
    totals: Counter[str] = Counter()
    for epoch in epochs:
        totals.update(epoch.callbacks)
    least = _LEAST_NAMED_SHARE * sum(epoch.seconds for epoch in epochs)
    return [name for name, seconds in totals.most_common(len(_CALLBACK_COLOURS)) if seconds > least]


def _split(epoch: Epoch, named: Sequence[str]) -> dict[str, float | None]:
    row = {name.removesuffix("_seconds"): seconds for name, seconds in epoch.breakdown}
    own = {f"callback {name}": epoch.callbacks.get(name, 0) for name in named}
    rest = max(0, epoch.seconds - sum(seconds or 0 for seconds in row.values()))
    others = max(0, (row["callback"] or 0) - sum(own.values()))
    return row | own | {"callbacks": others, "other": (row["other"] or 0) + rest}
