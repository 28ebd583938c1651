"""Load over time: stacked panels on one time axis.

Each trace's `meta` names its column and scale, and the layout's `meta` gives the time axis, so
that a page can extend the traces from the event stream without knowing what they show.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from fitscope.charts import theme as style
from fitscope.charts.theme import Figure, Theme
from fitscope.hardware.metrics import METRICS
from fitscope.recording.measurements import Epoch
from fitscope.runs.series import Series, to_list

POINTS = 1000
MOST_MARKS = 40

_GIB = 2**-30
_SHORTEST_GAP_SECONDS = 3.0
_STEP_LABELS = {"step_seconds": "Mean step", "step_max_seconds": "Slowest step"}


class Panel(NamedTuple):
    title: str
    unit: str
    scale: float
    colours: dict[str, str]
    """The meaning of each column's colour."""
    pixels: int = 100


class EpochMarks(NamedTuple):
    warmups: Sequence[tuple[float, float]]
    """When each began and ended."""
    ends: Sequence[float]
    stride: int
    """How many epochs lie between two `ends`."""

    @classmethod
    def of(cls, epochs: Sequence[Epoch]) -> Self:
        spans = [(e.started_at, e.started_at + e.seconds, e.warmup) for e in epochs if e.started_at]
        stride = math.ceil(len(spans) / MOST_MARKS) or 1
        warmups = [(start, end) for start, end, is_warmup in spans if is_warmup]
        return cls(warmups[:MOST_MARKS], [end for _, end, _ in spans[stride - 1 :: stride]], stride)


class StartedRun(Protocol):
    @property
    def started_at(self) -> float | None: ...
    @property
    def device_kind(self) -> str | None: ...
    @property
    def source(self) -> str: ...


_STEPS = Panel("Step", "ms", 1000, {"step_max_seconds": "warmup", "step_seconds": "training"})
_GPU_HEALTH = [
    Panel("Power", "W", 1, {"gpu_power_watts": "gpu"}, 70),
    Panel("Heat", "°C", 1, {"gpu_temperature_celsius": "gpu"}, 70),
    Panel("Clock", "MHz", 1, {"gpu_clock_mhz": "gpu", "gpu_memory_clock_mhz": "run"}, 70),
]


def run_panels(kind: str | None, *, compact: bool) -> list[Panel]:
    load = {"cpu_percent": "cpu", "process_cpu_percent": "run", "iowait_percent": "waiting"}
    memory = {"process_memory_bytes": "run"}
    if kind == "gpu":
        load = {"gpu_percent": "gpu", **load}
        memory |= {"gpu_memory_used_bytes": "gpu", "framework_peak_bytes": "training"}
    panels = [
        Panel("Load", "%", 1, load, 212 if compact else 170),
        _STEPS,
        Panel("Memory", "GiB", _GIB, memory, 80),
    ]
    return panels[:1] if compact else panels + (_GPU_HEALTH if kind == "gpu" else [])


def device_panels(kind: str) -> list[Panel]:
    if kind == "gpu":
        load = {"gpu_percent": "gpu", "gpu_memory_busy_percent": "run"}
        memory = {"gpu_memory_used_bytes": "gpu"}
    else:
        load = {"cpu_percent": "cpu", "iowait_percent": "waiting", "steal_percent": "trouble"}
        memory = {"memory_used_bytes": "cpu"}
    panels = [Panel("Load", "%", 1, load, 150), Panel("Memory", "GiB", _GIB, memory, 70)]
    return panels + (_GPU_HEALTH if kind == "gpu" else [])


def run_figure(
    run: StartedRun,
    samples: Series,
    steps: Series,
    epochs: EpochMarks,
    theme: Theme,
    *,
    compact: bool = False,
) -> Figure:
    if run.started_at is None:
        return style.empty("The run has not started.", theme)
    # A local run on the CPU is shown beside its idle card, which is what its user needs to see.
    panels = run_panels("gpu" if samples.has("gpu_percent") else run.device_kind, compact=compact)
    if run.source == "attach":  # Steps cannot be timed from outside the process.
        panels = [panel for panel in panels if panel is not _STEPS]
    return load_figure(panels, samples, theme, steps=steps, origin=run.started_at, epochs=epochs)


def load_figure(
    panels: Sequence[Panel],
    samples: Series,
    theme: Theme,
    *,
    steps: Series | None = None,
    origin: float | None = None,
    epochs: EpochMarks | None = None,
) -> Figure:
    """Time is in seconds since `origin`. Without one it is a date, in Unix milliseconds."""
    span = float(samples.time[-1] - samples.time[0]) if len(samples) else 0.0
    gap_seconds = max(_SHORTEST_GAP_SECONDS, 6 * span / POINTS)
    samples = _break_at_gaps(samples, gap_seconds)
    time_axis = {"origin": origin or 0, "scale": 1000 if origin is None else 1}
    layout = _stacked_layout(panels, theme, is_date=origin is None)
    layout["meta"] = {**time_axis, "gap_seconds": gap_seconds}
    layout["shapes"] = _epoch_marks(epochs, origin or 0, theme) if epochs else []
    traces = []
    for place, panel in enumerate(panels, start=1):
        series = (steps or Series.join([])) if panel is _STEPS else samples
        x = to_list(np.round((series.time - time_axis["origin"]) * time_axis["scale"], 2))
        for column in panel.colours:
            y = to_list(np.round(series.column(column) * panel.scale, 3))
            traces.append(_trace(panel, column, _suffix(place), theme) | {"x": x, "y": y})
    return {"data": traces, "layout": layout}


def _suffix(place: int) -> str:
    return str(place) if place > 1 else ""


def _trace(panel: Panel, column: str, suffix: str, theme: Theme) -> dict[str, Any]:
    shade = style.colour(panel.colours[column], theme)
    return {
        "type": "scatter",
        # Steps can be minutes apart, and a line between them would claim what was not measured.
        "mode": "markers" if panel is _STEPS else "lines",
        "name": _STEP_LABELS.get(column) or METRICS[column].label,
        "line": {"color": shade, "width": 1.6},
        "marker": {"color": shade, "size": 4},
        "yaxis": f"y{suffix}",
        "legend": f"legend{suffix}",
        "hovertemplate": f"%{{y:,.4~r}} {panel.unit}",
        "meta": {"column": column, "scale": panel.scale},
        "uid": column,
    }


def _stacked_layout(panels: Sequence[Panel], theme: Theme, *, is_date: bool) -> dict[str, Any]:
    between = 42  # pixels, for the next panel's legend
    plot_height = sum(panel.pixels + between for panel in panels) - between
    layout = style.layout(theme, height=plot_height + 78, hovermode="x unified")
    top = plot_height
    for place, panel in enumerate(panels, start=1):
        domain = [(top - panel.pixels) / plot_height, top / plot_height]
        limits: dict[str, Any] = {"rangemode": "tozero"}
        if panel.unit == "%":
            limits = {"range": [0, 102], "dtick": 25}
        title = f"{panel.title} ({panel.unit})"
        layout[f"yaxis{_suffix(place)}"] = style.axis(
            title, theme, domain=domain, fixedrange=True, **limits
        )
        layout[f"legend{_suffix(place)}"] = style.legend(y=domain[1])
        top -= panel.pixels + between
    layout["xaxis"] = style.axis(
        "Time" if is_date else "Time since the run began (s)",
        theme,
        type="date" if is_date else "linear",
        anchor=f"y{_suffix(len(panels))}",
        showgrid=False,
        showline=True,
    )
    return layout


def _break_at_gaps(series: Series, gap_seconds: float) -> Series:
    """A stretch without samples is drawn as a gap, never as a line across it."""
    places = np.flatnonzero(np.diff(series.time) > gap_seconds) + 1
    matrix = np.insert(series.matrix, places, np.nan, axis=1)
    matrix[0] = np.insert(series.time, places, series.time[places - 1])
    return Series(series.names, matrix)


def _epoch_marks(epochs: EpochMarks, origin: float, theme: Theme) -> list[dict[str, Any]]:
    full_height = {"xref": "x", "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    shading = [
        {
            **full_height,
            "type": "rect",
            "x0": start - origin,
            "x1": end - origin,
            "fillcolor": style.colour("warmup", theme),
            "opacity": 0.16,
            "line": {"width": 0},
            "name": "Warm-up",
            "showlegend": place == 0,
        }
        for place, (start, end) in enumerate(epochs.warmups)
    ]
    lines = [
        {
            **full_height,
            "type": "line",
            "x0": end - origin,
            "x1": end - origin,
            "line": {"color": style.colour("rule", theme), "width": 1, "dash": "dot"},
            "name": "Epoch end" if epochs.stride == 1 else f"Every {epochs.stride:,} epochs",
            "showlegend": place == 0,
        }
        for place, end in enumerate(epochs.ends)
    ]
    return shading + lines
