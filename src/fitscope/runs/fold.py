"""What each event does to a run, and the run that the API gives for the result.

The server and the commands differ only in where they keep the state, the epochs and the fits:
`app/runs/ingest.py` in the database, and `local/replay.py` in memory.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fitscope.hardware.metrics import known_columns
from fitscope.masking.secrets import Secrets
from fitscope.probe.outbox.labels import LONGEST_NAME, MOST_TAGS, split_tags
from fitscope.recording import events
from fitscope.recording.evidence import Evidence
from fitscope.recording.labels import Origin
from fitscope.recording.log_evidence import logged_device
from fitscope.recording.measurements import Calls, Progress, Projection
from fitscope.recording.values import Json, Record
from fitscope.runs import forecast
from fitscope.runs.headline import Headline
from fitscope.runs.load import as_columns
from fitscope.schemas import RunBrief, Timeline

DEVICE_FIELDS = ("device", "device_kind", "device_id", "device_name")

# The state is stored again with each batch of events, so it must not grow for ever.
_MOST_NOTICES = 50
_MOST_OTHER_PROCESSES = 50
_MOST_NAMES = 500

Fields = dict[str, Any]
Value = TypeVar("Value")
Built = TypeVar("Built", bound=RunBrief)


class RunDetails(Record):
    """The fields that a whole run has and a list of runs leaves out."""

    environment: dict[str, Json] = {}
    applied_overrides: dict[str, str] = {}
    calls: dict[str, Calls] = {}
    evidence: Evidence = Evidence()
    timeline: Timeline = Timeline()
    notices: list[str] = []
    unavailable: dict[str, str] = {}
    other_processes: list[events.OtherProcess] = []


@dataclass
class RunState:
    fields: Fields = field(default_factory=dict)
    """What the run is, where it ran and how it ended."""
    headline: Headline = field(default_factory=Headline)
    details: RunDetails = field(default_factory=RunDetails)

    def take(self, event: events.Event) -> None:  # noqa: C901 (one case for each kind of event)
        """Events must come in the recording's order. How they are batched makes no difference."""
        headline, details, timeline = self.headline, self.details, self.details.timeline
        # Figures and labels may come long after the end.
        if not isinstance(event, events.EndEvent | events.LoggedEvent | events.LabelsEvent):
            timeline.reach(event.time)
        match event:
            case events.SampleEvent():
                headline.load.add(as_columns(known_columns(event.values)))
                _update(details.unavailable, event.unavailable)
                if event.other_processes:
                    seen = {p.pid: p for p in details.other_processes + event.other_processes}
                    details.other_processes = list(seen.values())[:_MOST_OTHER_PROCESSES]
            case events.ProgressEvent():
                headline.add_progress(Progress(**event.model_dump()))
            case events.EpochEvent():
                headline.add_epoch(event)
                details.evidence.epoch_so_far = None
            case events.BeginEvent():
                self.fields |= opening_fields(event)
            case events.EnvironmentEvent():
                _update(details.environment, event.values)
                self._find_device(weights=None)
                origin = Origin.of_environment(event.values).model_dump(include={*event.values})
                self.fields["origin"] = self.fields.get("origin", {}) | origin
            case events.LabelsEvent():
                self._label(event)
            case events.BuildEvent():
                headline.build = events.Build(**event.model_dump())
            case events.LoggedEvent():
                _update(headline.logged, event.values)
            case events.OverridesEvent():
                _update(details.applied_overrides, event.applied)
            case events.FitEvent():
                headline.add_fit(event)
                timeline.begin_fit(event.fit, event.time)
                self._find_device(event.weights_device)
            case events.FitEndEvent():
                headline.progress = None
                timeline.end_fit(event.fit, event.time)
            case events.ProjectionEvent():
                headline.projection = Projection(**event.model_dump())
                headline.batch_size = event.batch_size or headline.batch_size
            case events.EvidenceEvent():
                for name in Evidence.model_fields:
                    if (part := getattr(event, name)) is not None:
                        setattr(details.evidence, name, part)
                if event.epoch_so_far:
                    headline.check_loss(event.epoch_so_far)
                if event.step_cost:
                    details.evidence.step_costs = [
                        *(details.evidence.step_costs or [])[-3:],
                        event.step_cost,
                    ]
                if event.imported_at or event.own_seconds:
                    headline.load.begin_own_use()
            case events.ScriptProfileEvent():
                details.evidence.lines = event.summarise()
            case events.CallsEvent():
                _update(details.calls, event.calls)
                details.evidence.call_sites = event.sites or None
                spent = sum(each.seconds or 0 for each in event.calls.values())
                timeline.first_use_at = timeline.first_use_at or event.time - spent
            case events.NoticeEvent() if event.message not in details.notices:
                details.notices = [*details.notices, event.message][:_MOST_NOTICES]
            case events.EndEvent():
                self.fields |= closing_fields(event)

    def _label(self, event: events.LabelsEvent) -> None:
        fields = self.fields
        usual_name = fields.get("script") or fields["name"]
        changes = event.labels.as_changes(usual_name)
        if not event.by_script:
            fields |= changes
        elif not fields.get("job_id"):  # A job's runs have its labels.
            if fields["name"] == usual_name:
                fields["name"] = changes.get("name", usual_name)
            fields["tags"] = split_tags([*fields["tags"], *event.labels.tags])[:MOST_TAGS]
            fields["note"] = fields["note"] or event.labels.note

    def _find_device(self, weights: str | None) -> None:
        """From where its weights sit. A run that has used a GPU stays a GPU run."""
        environment = self.details.environment
        known = self.fields.get("device_kind") or logged_device(environment)
        is_cpu_likely = weights is None and (known or environment.get("cards") == 0)
        kind: str | None = None
        if known == "gpu" or "GPU" in (weights or ""):
            kind = "gpu"
        elif "CPU" in (weights or "") or is_cpu_likely:
            kind = "cpu"
        hardware = environment.get("hardware")
        device = hardware.get(kind) if kind and isinstance(hardware, dict) else None
        for key in ("id", "name"):
            found = device.get(key) if isinstance(device, dict) else None
            self.fields[f"device_{key}"] = None if found is None else str(found)
        if self.fields.get("job_id"):  # Its job has named the device.
            self.fields["device_kind"] = kind or known
        else:
            self.fields["device"] = self.fields["device_kind"] = kind


def opening_fields(begin: events.BeginEvent) -> Fields:
    name = (begin.name or "run")[:LONGEST_NAME]
    script = (begin.script or name)[:LONGEST_NAME]
    fields = {"id": begin.run_id, "name": name, "script": script, "source": begin.source}
    times = {"created_at": begin.time, "started_at": begin.time}
    opening: Fields = {**fields, **times, "status": "running", "attempt": 1, "overrides": {}}
    opening |= {"tags": begin.tags, "note": begin.note}
    if begin.source == "log":  # Neither its script nor when it ran is known.
        opening |= {"script": None, "started_at": None}
    if plan := begin.plan:
        opening |= plan.run_fields() | {"name": plan.job_name[:LONGEST_NAME]}
    return opening


def closing_fields(end: events.EndEvent) -> Fields:
    fields = end.model_dump(include={"status", "traceback", "exit_code"})
    return fields | {"error": end.message, "error_kind": end.kind, "ended_at": end.time}


def build_run(model: type[Built], fields: Fields, headline: Headline, secrets: Secrets) -> Built:
    """`fields` are the state's, with any of its details, epochs and other lists."""
    figures = headline.figures()
    figures["batch_size"] = fields["overrides"].get("batch_size") or headline.batch_size
    if fields["status"] == "running":
        fraction, left = forecast.fit_outlook(headline)
        limit, started_at = fields.get("time_limit_seconds"), fields["started_at"]
        if left is not None and limit and started_at:
            left = max(0, min(left, started_at + limit - time.time()))
        figures |= {"progress": headline.progress, "fraction_done": fraction, "seconds_left": left}
    return model(**secrets.hide_run(fields | figures))


def _update(known: dict[str, Value], news: Mapping[str, Value]) -> None:
    for name, value in news.items():
        if name in known or len(known) < _MOST_NAMES:
            known[name] = value
