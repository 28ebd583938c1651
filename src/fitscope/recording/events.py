"""The events of a recording. `docs/architecture.md` describes the journal that holds them."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_serializer

from fitscope.masking.secrets import hide_applied
from fitscope.probe.reporting.journal import JOURNAL_FORMAT
from fitscope.recording.evidence import Evidence
from fitscope.recording.labels import Labels, Note, Tags
from fitscope.recording.measurements import Calls, CallSite, Epoch, Fit, Progress, Projection
from fitscope.recording.overrides import Plan
from fitscope.recording.script_profile import ConfigFile, ScriptProfile, SourceFile
from fitscope.recording.values import Count, Json, Record, Seconds, Text, UnixTime

FailureKind = Literal[
    "script_error",
    "out_of_memory",
    "crashed",
    "time_limit",
    "interrupted",
    "override_failed",
    "device_unavailable",
    "setup_failed",
]


Source = Literal["queue", "command", "callback", "sweep", "log", "attach"]


class _Event(Record):
    time: UnixTime


class BeginEvent(_Event):
    """A journal's first event, which says whose it is."""

    type: Literal["begin"]
    format: int = JOURNAL_FORMAT
    run_id: Text
    attempt: int
    source: Source = "queue"
    """A run that did not come through the queue is made on the server by this event."""
    name: Text | None = None
    """The script's, unless `script` is given."""
    script: Text | None = None
    tags: Tags = []
    note: Note = None
    plan: Plan | None = None


class EnvironmentEvent(_Event):
    """Adds to what is known of the run's surroundings. Later values replace earlier ones."""

    type: Literal["environment"]
    values: dict[Text, Json]


class Build(Record):
    """The making of a project's environment, which comes before the run's own time."""

    source: Text = Field(examples=["requirements.txt"])
    seconds: Seconds | None = None
    """Null until it has ended."""
    reused: bool = False
    """True when another run had built it."""


class BuildEvent(_Event, Build):
    """Sent as a build begins and as it ends, which is when the run starts."""

    type: Literal["build"]


class OverridesEvent(_Event):
    type: Literal["overrides"]
    applied: Annotated[dict[Text, Text], AfterValidator(hide_applied)]
    """For each override, how it reached the script, in words."""


class FitEvent(_Event, Fit):
    """Sent when a fit begins, and again whenever more is known. The latest stands."""

    type: Literal["fit"]


class ProgressEvent(_Event, Progress):
    type: Literal["progress"]


class EpochEvent(_Event, Epoch):
    type: Literal["epoch"]


class ProjectionEvent(_Event, Projection):
    type: Literal["projection"]


class EvidenceEvent(_Event, Evidence):
    """Has only the parts that are new. Each replaces the one before."""

    type: Literal["evidence"]


class ScriptProfileEvent(_Event, ScriptProfile):
    """The latest stands."""

    type: Literal["script_profile"]


class SourceEvent(_Event, SourceFile):
    """Sent once for each of the user's files that has run."""

    type: Literal["source"]


class ConfigEvent(_Event, ConfigFile):
    """Sent once for each config file that the script has read."""

    type: Literal["config"]


class LoggedEvent(_Event):
    """The figures of one call of `fitscope.log`. Later values replace earlier ones."""

    type: Literal["logged"]
    values: dict[Text, float | None]


class LabelsEvent(_Event):
    """From a local run's own script, or from `fitscope label` before any server had the run."""

    type: Literal["labels"]
    labels: Labels
    by_script: bool = False
    """Then its tags are added, and its name and note replace none."""

    @field_serializer("labels")
    def _only_those_given(self, labels: Labels) -> dict[str, object]:
        return labels.model_dump(exclude_unset=True)


class FitEndEvent(_Event):
    type: Literal["fit_end"]
    fit: int


class CallsEvent(_Event):
    """Totals so far, by method. The latest stands."""

    type: Literal["calls"]
    calls: dict[Text, Calls]
    sites: list[CallSite] = []


class NoticeEvent(_Event):
    """Something that a reader of the figures must know, such as what was not measured."""

    type: Literal["notice"]
    message: Text


class ToldEvent(_Event):
    """The destinations that the run's own command notifies, so that a server does not."""

    type: Literal["told"]
    about: Literal["troubles", "end"]
    destinations: list[Text] = Field(max_length=1000)


class FailureEvent(_Event):
    """Why the script is about to end, as seen from inside its process."""

    type: Literal["failure"]
    kind: FailureKind
    message: Text
    traceback: Text | None = None


class OtherProcess(Record):
    pid: int
    name: Text | None = None
    memory_bytes: Count | None = None


class SampleEvent(_Event):
    type: Literal["sample"]
    values: dict[str, float | None]  # Only known names are stored, so none needs cleaning.
    unavailable: dict[Text, Text] = {}
    """Why columns are null. Sent when it changes."""
    other_processes: list[OtherProcess] = []


class OutputEvent(_Event):
    type: Literal["output"]
    text: Text
    """Whole lines."""
    pending: Text = ""
    """The line still being written, such as a progress bar. The next event replaces it."""


class EndEvent(_Event):
    type: Literal["end"]
    status: Literal["succeeded", "failed", "cancelled"]
    kind: FailureKind | None = None
    message: Text | None = None
    traceback: Text | None = None
    exit_code: int | None = None


Event = Annotated[
    BeginEvent
    | EnvironmentEvent
    | BuildEvent
    | OverridesEvent
    | FitEvent
    | ProgressEvent
    | EpochEvent
    | ProjectionEvent
    | EvidenceEvent
    | ScriptProfileEvent
    | SourceEvent
    | ConfigEvent
    | LoggedEvent
    | LabelsEvent
    | FitEndEvent
    | CallsEvent
    | NoticeEvent
    | ToldEvent
    | FailureEvent
    | SampleEvent
    | OutputEvent
    | EndEvent,
    Field(discriminator="type"),
]
