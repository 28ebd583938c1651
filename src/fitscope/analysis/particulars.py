"""The facts about a run that gather as its events arrive."""

from fitscope.analysis.timeline import Timeline
from fitscope.recording import events
from fitscope.recording.evidence import Evidence
from fitscope.recording.measurements import Calls
from fitscope.recording.values import Json, Record

_MOST_NOTICES = 50
_MOST_OTHER_PROCESSES = 50


class Particulars(Record):
    environment: dict[str, Json] = {}
    applied_overrides: dict[str, str] = {}
    calls: dict[str, Calls] = {}
    evidence: Evidence = Evidence()
    timeline: Timeline = Timeline()
    notices: list[str] = []
    unavailable: dict[str, str] = {}
    other_processes: list[events.OtherProcess] = []

    def take(self, event: events.Event) -> None:
        self.timeline.take(event)
        if isinstance(event, events.SampleEvent):
            self.unavailable.update(event.unavailable)
            if event.other_processes:
                seen = {each.pid: each for each in self.other_processes + event.other_processes}
                self.other_processes = list(seen.values())[:_MOST_OTHER_PROCESSES]
        elif isinstance(event, events.EnvironmentEvent):
            self.environment.update(event.values)
        elif isinstance(event, events.OverridesEvent):
            self.applied_overrides.update(event.applied)
        elif isinstance(event, events.EvidenceEvent):
            parts = ((name, getattr(event, name)) for name in Evidence.model_fields)
            self.evidence = self.evidence.model_copy(
                update={k: v for k, v in parts if v is not None}
            )
        elif isinstance(event, events.EpochEvent):
            self.evidence.epoch_so_far = None
        elif isinstance(event, events.CallsEvent):
            self.calls.update(event.calls)
        elif isinstance(event, events.NoticeEvent) and event.message not in self.notices:
            self.notices = [*self.notices, event.message][:_MOST_NOTICES]
