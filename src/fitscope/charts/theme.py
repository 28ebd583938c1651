"""The look that every figure shares. A colour means the same thing everywhere."""

import html
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

Theme = Literal["light", "dark"]
Figure = dict[str, Any]

_COLOURS = {  # light, dark
    "text": ("#566073", "#9aa4b8"),
    "ink": ("#171c28", "#e7ebf3"),
    "grid": ("#eceef3", "#232937"),
    "rule": ("#c3c9d6", "#465068"),
    "surface": ("#ffffff", "#151a24"),
    "gpu": ("#0b8a5c", "#3ddc9b"),
    "cpu": ("#2563eb", "#6ea0ff"),
    "run": ("#8b3fd9", "#c497ff"),
    "callback": ("#0e7490", "#4fd1ee"),
    "waiting": ("#b86e00", "#f5b544"),
    "trouble": ("#cc2f3c", "#ff7b86"),
    "warmup": ("#98a1b3", "#5d6880"),
    "training": ("#30384a", "#d5dbe8"),
    "validation": ("#c2267d", "#ff82c3"),
}
_SERIES = {
    "cpu": (("#2563eb", "#6ea0ff"), ("#8b3fd9", "#c497ff"), ("#0e7490", "#4fd1ee")),
    "gpu": (("#0b8a5c", "#3ddc9b"), ("#6b8a00", "#b9dc3d"), ("#b45309", "#fba14b")),
}
_MORE_SERIES = (("#c2267d", "#ff82c3"), ("#b86e00", "#f5b544"), ("#30384a", "#d5dbe8"))
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "star", "hexagon", "cross")


def colour(meaning: str, theme: Theme) -> str:
    return _COLOURS[meaning][theme == "dark"]


def device_colour(kind: str | None, place: int, theme: Theme) -> str:
    """For the `place`th device of a kind in one figure."""
    shades = _SERIES[kind or "cpu"] + _MORE_SERIES
    return shades[place % len(shades)][theme == "dark"]


def device_colours(kinds: Sequence[str | None], theme: Theme) -> list[str]:
    """One for each line of a figure, from the kind of its device."""
    seen: Counter[str | None] = Counter()
    shades = []
    for kind in kinds:
        shades.append(device_colour(kind, seen[kind], theme))
        seen[kind] += 1
    return shades


def label(text: str) -> str:
    """Users' text, which Plotly must read neither as tags nor as a `%{...}` template."""
    shown = text if len(text) <= 60 else f"{text[:59]}…"
    return html.escape(shown, quote=False).replace("%{", "%&#123;")


def axis(title: str | None, theme: Theme, **options: Any) -> dict[str, Any]:
    return {
        "title": {"text": title or "", "standoff": 8, "font": {"size": 12}},
        "gridcolor": colour("grid", theme),
        "linecolor": colour("rule", theme),
        "zeroline": False,
        "automargin": True,
        **options,
    }


def legend(**options: Any) -> dict[str, Any]:
    place = {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"}
    return {**place, "bgcolor": "rgba(0,0,0,0)", **options}


def layout(theme: Theme, **options: Any) -> dict[str, Any]:
    return {
        "height": 290,
        "margin": {"l": 56, "r": 12, "t": 34, "b": 44},
        "font": {
            "family": "Inter, system-ui, sans-serif",
            "size": 12,
            "color": colour("text", theme),
        },
        "paper_bgcolor": colour("surface", theme),
        "plot_bgcolor": colour("surface", theme),
        "hoverlabel": {
            "bgcolor": colour("surface", theme),
            "bordercolor": colour("rule", theme),
            "font": {"color": colour("ink", theme)},
            "namelength": -1,
        },
        "legend": legend(),
        "showlegend": True,
        "uirevision": "keep",  # Zoom survives updates while this stays the same.
        **options,
    }


def empty(message: str, theme: Theme) -> Figure:
    note = {"text": message, "showarrow": False, "xref": "paper", "yref": "paper"}
    hidden = {"visible": False}
    return {"data": [], "layout": layout(theme, xaxis=hidden, yaxis=hidden, annotations=[note])}
