"""Gathers what a report of a local run needs from its recording."""

from collections.abc import Iterable, Mapping

from fitscope.charts.load import POINTS
from fitscope.hardware.metrics import known_columns
from fitscope.local.replay import Replay
from fitscope.recording import events
from fitscope.rendering.run_report import RunContents
from fitscope.runs.series import Series

_ROWS_AT_A_TIME = 20_000


def gather_contents(recording: Iterable[events.Event]) -> RunContents:
    replay, samples, steps, profile = Replay(), _Thinned(), _Thinned(), None
    for event in recording:
        replay.take(event)
        if isinstance(event, events.SampleEvent):
            peak = {"framework_peak_bytes": replay.state.headline.framework_peak_bytes}
            samples.add(event.time, known_columns(event.values) | peak)
        elif isinstance(event, events.ProgressEvent) and event.step_seconds is not None:
            steps.add(event.time, event.model_dump(include={"step_seconds", "step_max_seconds"}))
        elif isinstance(event, events.ScriptProfileEvent):
            profile = event
    return RunContents(replay.to_run(), samples.joined(), steps.joined(), profile, replay.sources)


class _Thinned:
    """A series that stays small, however many days the run took."""

    def __init__(self) -> None:
        self._parts: list[Series] = []
        self._rows: list[tuple[float, Mapping[str, float | None]]] = []

    def add(self, time: float, values: Mapping[str, float | None]) -> None:
        self._rows.append((time, values))
        if len(self._rows) == _ROWS_AT_A_TIME:
            self._parts.append(Series.from_rows(self._rows).thin(POINTS))
            self._rows = []

    def joined(self) -> Series:
        return Series.join([*self._parts, Series.from_rows(self._rows)])
