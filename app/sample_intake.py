"""Gathers a batch's samples, whether they came as events or as columns."""

from bisect import bisect_left, bisect_right

from fitscope.analysis.headline import Headline
from fitscope.analysis.load import as_columns
from fitscope.analysis.series import Series
from fitscope.app.devices import known_columns
from fitscope.recording.events import SampleEvent
from fitscope.recording.protocol import PackedSamples
from fitscope.recording.values import on_the_calendar

_PEAK = "framework_peak_bytes"


class SampleIntake:
    """A sample counts by what the run was doing, so each is taken in its place among the events."""

    def __init__(self, headline: Headline, packed: PackedSamples, received: int) -> None:
        self._headline, self._packed = headline, packed
        self._columns = known_columns(packed.values)
        self._first = self._next = bisect_right(packed.numbers, received)
        self._peaks: list[float | None] = []
        self._rows: list[tuple[float, dict[str, float | None]]] = []

    def take_event(self, event: SampleEvent) -> None:
        values = known_columns(event.values)
        self._headline.add_samples(as_columns(values))
        if (peak := self._headline.framework_peak_bytes) is not None:
            values = values | {_PEAK: peak}
        self._rows.append((event.time, values))

    def take_packed(self, before: float) -> None:
        """Those whose numbers come before that one."""
        start, stop = self._next, bisect_left(self._packed.numbers, before)
        if stop > start:
            columns = {name: column[start:stop] for name, column in self._columns.items()}
            self._headline.add_samples(columns)
            self._peaks += [self._headline.framework_peak_bytes] * (stop - start)
            self._next = stop

    def to_series(self, clock_offset_seconds: float | None) -> Series:
        """The offset is for the packed ones. Events come corrected."""
        parts = [Series.from_rows(self._rows)] if self._rows else []
        if time := self._packed.time[self._first :]:
            if clock_offset_seconds:
                time = [on_the_calendar(each + clock_offset_seconds) for each in time]
            columns = {name: column[self._first :] for name, column in self._columns.items()}
            if self._peaks[-1] is not None:
                columns[_PEAK] = self._peaks
            parts.append(Series.from_columns(time, columns))
        return Series.join(parts)
