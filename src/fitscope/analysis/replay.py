"""Builds a run from its events alone, as the API would return it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from fitscope.analysis.headline import Headline
from fitscope.analysis.location import Location, locate
from fitscope.analysis.particulars import Particulars
from fitscope.recording import events
from fitscope.recording.measurements import Fit
from fitscope.schemas import MeasuredEpoch, Run

_AVERAGED = ("gpu_percent", "process_cpu_percent")
_PEAKS = ("process_memory_bytes",)


@dataclass(frozen=True)
class Replay:
    run: Run
    load: dict[str, float]
    """Mean load while it trained, or over the whole run if it never did, and peak memory."""


def replay(recording: Iterable[events.Event]) -> Replay:
    """For a run that did not come through the queue."""
    state = _State()
    for event in recording:
        state.take(event)
    return Replay(state.to_run(), state.to_load())


@dataclass
class _State:
    fields: dict[str, Any] = field(default_factory=dict)
    particulars: Particulars = field(default_factory=Particulars)
    headline: Headline = field(default_factory=Headline)
    location: Location = field(default_factory=Location)
    fits: dict[int, Fit] = field(default_factory=dict)
    epochs: list[MeasuredEpoch] = field(default_factory=list)
    is_training: bool = False
    totals: dict[tuple[bool, str], tuple[float, int]] = field(default_factory=dict)
    peaks: dict[str, float] = field(default_factory=dict)

    def take(self, event: events.Event) -> None:
        self.particulars.take(event)
        if isinstance(event, events.SampleEvent):
            self._take_sample(event.values)
        elif isinstance(event, events.EpochEvent):
            self.epochs.append(MeasuredEpoch(**event.model_dump()))
            self.headline.add_epochs([event])
        elif isinstance(event, events.FitEvent):
            self.fits[event.fit], self.is_training = Fit(**event.model_dump()), True
            self.headline.add_fit(event)
        elif isinstance(event, events.FitEndEvent):
            self.is_training = False
        elif isinstance(event, events.BeginEvent):
            self.fields = {"id": event.run_id, "name": event.name, "source": event.source}
            self.fields |= {"created_at": event.time, "started_at": event.time}
        elif isinstance(event, events.EndEvent):
            self.fields |= event.model_dump(include={"status", "traceback", "exit_code"})
            self.fields |= {
                "error": event.message,
                "error_kind": event.kind,
                "ended_at": event.time,
            }
        if isinstance(event, events.FitEvent | events.EnvironmentEvent):
            weights = event.weights_device if isinstance(event, events.FitEvent) else None
            self.location = locate(self.particulars.environment, weights, self.location.kind)

    def to_run(self) -> Run:
        self.headline.summarise(self.epochs)
        return Run(
            **{"status": "running", **self.fields},
            **self.headline.figures(),
            **dict(self.particulars),
            attempt=1,
            device=self.location.kind,
            device_kind=self.location.kind,
            device_id=self.location.id,
            device_name=self.location.name,
            epochs=self.epochs,
            fits=[self.fits[number] for number in sorted(self.fits)],
        )

    def to_load(self) -> dict[str, float]:
        means = {
            name: total / count
            for (in_fit, name), (total, count) in self.totals.items()
            if in_fit == bool(self.fits)
        }
        return means | self.peaks

    def _take_sample(self, values: dict[str, float | None]) -> None:
        for name, value in values.items():
            if value is not None and name in _AVERAGED:
                total, count = self.totals.get((self.is_training, name), (0, 0))
                self.totals[self.is_training, name] = total + value, count + 1
            elif value is not None and name in _PEAKS:
                self.peaks[name] = max(value, self.peaks.get(name, 0))
