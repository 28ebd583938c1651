"""Folds a recording into a run in memory, for the commands, which have no database."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from fitscope.findings.ranking import judge
from fitscope.masking.secrets import Secrets
from fitscope.recording import events
from fitscope.recording.measurements import Fit
from fitscope.recording.script_profile import ConfigFile, SourceFile
from fitscope.runs.fold import RunState, build_run
from fitscope.schemas import MeasuredEpoch, Run


@dataclass
class Replay:
    """A run in memory, whose recording may still be growing."""

    state: RunState = field(default_factory=RunState)
    fits: dict[int, Fit] = field(default_factory=dict)
    epochs: list[MeasuredEpoch] = field(default_factory=list)
    sources: list[SourceFile] = field(default_factory=list)
    configs: dict[str, ConfigFile] = field(default_factory=dict)

    def take(self, event: events.Event) -> None:
        self.state.take(event)
        if isinstance(event, events.EpochEvent):
            self.epochs.append(MeasuredEpoch(**event.model_dump()))
        elif isinstance(event, events.FitEvent):
            self.fits[event.fit] = Fit(**event.model_dump())
        elif isinstance(event, events.SourceEvent):
            self.sources.append(event)
        elif isinstance(event, events.ConfigEvent):
            self.configs[event.file] = ConfigFile(**event.model_dump())

    def to_run(self) -> Run:
        run = self.to_unjudged_run()
        return run.model_copy(update=dict(judge(run, self.sources)))

    def to_unjudged_run(self) -> Run:
        state = self.state
        last_metrics = {epoch.stage: epoch.metrics for epoch in self.epochs}
        state.headline.summarise(self.epochs, last_metrics.__getitem__)
        lists = {"epochs": self.epochs, "fits": [self.fits[each] for each in sorted(self.fits)]}
        fields = state.fields | state.details.model_dump() | lists
        fields["configs"] = [self.configs[file] for file in sorted(self.configs)]
        return build_run(Run, fields, state.headline, Secrets())


def replay(recording: Iterable[events.Event]) -> Run:
    in_memory = Replay()
    for event in recording:
        in_memory.take(event)
    return in_memory.to_run()
