"""A device's last minutes as SVG paths, which cost far less than a Plotly figure for each."""

from typing import NamedTuple

import numpy as np

from fitscope.runs.series import Floats, Series

SPANS = 100
"""Also the width. The height is 100, for percent."""
_SPAN_SECONDS = 3
SECONDS = SPANS * _SPAN_SECONDS


class Trace(NamedTuple):
    """Percentages for each span of time. Unknown is NaN."""

    means: Floats
    peaks: Floats

    @property
    def peak(self) -> float | None:
        return None if np.isnan(self.peaks).all() else float(np.nanmax(self.peaks))

    @property
    def line(self) -> str:
        return "".join(f"M{start} {path}" for start, path in _stretches(self.means))

    @property
    def area(self) -> str:
        """Up to the peaks."""
        return "".join(f"M{at} 100L{at} {path}V100z" for at, path in _stretches(self.peaks))


def trace(samples: Series, column: str, whole: float | None, now: float) -> Trace:
    """`whole` is what 100% stands for. Spans keep to the clock, so the past keeps its shape."""
    values = samples.column(column) * (100 / whole if whole else np.nan)
    spans = (samples.time // _SPAN_SECONDS - now // _SPAN_SECONDS + SPANS - 1).astype(int)
    is_shown = ~np.isnan(values) & (spans >= 0) & (spans < SPANS)
    spans, values = spans[is_shown], values[is_shown].clip(0, 100)
    counts, peaks = np.bincount(spans, minlength=SPANS), np.full(SPANS, np.nan)
    np.fmax.at(peaks, spans, values)
    return Trace(np.bincount(spans, values, SPANS) / np.where(counts, counts, np.nan), peaks)


def recent_mean(samples: Series, column: str) -> float | None:
    values = samples.column(column)[samples.time > samples.time.max(initial=0) - _SPAN_SECONDS]
    return None if np.isnan(values).all() else float(np.nanmean(values))


def _stretches(values: Floats) -> list[tuple[int, str]]:
    """Where each run of known spans starts, and its path from its first height on."""
    edges = np.flatnonzero(np.diff(np.isnan(values), prepend=True, append=True)).tolist()
    heights = np.nan_to_num(100 - values).round().astype(int).tolist()
    stretches = []
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        points = " ".join([f"{at}.5 {heights[at]}" for at in range(start, end)])
        stretches.append((start, f"{heights[start]}L{points}H{end}"))
    return stretches
