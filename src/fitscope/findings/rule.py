"""A finding's rule: its id, its explanation, and its checks on each kind of evidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from fitscope.findings.evidence.environment import Environment
from fitscope.findings.evidence.pasted_log import PastedLog
from fitscope.findings.evidence.recorded_run import Part, RecordedRun
from fitscope.findings.evidence.watched_process import WatchedProcess
from fitscope.recording.log_evidence import Quote
from fitscope.recording.measurements import Place
from fitscope.recording.step_parts import StepPart
from fitscope.schemas.findings import Edit

SHARE = "\N{OBJECT REPLACEMENT CHARACTER}"
"""In a title, it stands for the finding's share, so that the two cannot disagree."""
PROBLEM_SHARE = 0.10
NOTE_SHARE = 0.04
"""Below this, a cost that was timed is not worth a word."""


class Harm(IntEnum):
    """What a finding is known to do, where the evidence cannot give its share of the time."""

    UNKNOWN = 0
    SLOWER = 1
    NOT_AS_ASKED = 2
    """Training goes on, but without the GPU or on less data."""
    FAILURE = 3


@dataclass(frozen=True)
class Hit:
    """What a check gives when it finds something."""

    title: str
    evidence: str
    fix: str
    saves: dict[Part, float] = field(default_factory=dict)
    """The fraction of each part of a recording's typical epoch that the fix would remove."""
    share: float | None = None
    """Of the time in Keras, for a cost that is not given by `saves`."""
    seconds: float | None = None
    """In the whole run, in place of either."""
    harm: Harm = Harm.UNKNOWN
    is_estimate: bool = True
    only_a_note: bool = False
    cost: str | None = None
    """In place of the usual words for its share."""
    code: str | None = None
    edit: Edit | None = None
    place: Place | None = None
    lines: Sequence[Quote | None] = ()
    """Those of a log that support it."""
    hidden_by: tuple[str, ...] = ()
    """Beyond its rule's: the problems that this evidence cannot tell it from."""
    spares_fit: bool = False
    """True if it does not slow `fit`, and so accounts for no other finding."""


RecordingCheck = Callable[[RecordedRun], Hit | None]
WatchCheck = Callable[[WatchedProcess], Hit | None]
LogCheck = Callable[[PastedLog], Hit | None]
CheckupCheck = Callable[[Environment], "Found | None"]


@dataclass(eq=False)
class Rule:
    """It may have several checks of a kind. The gravest of their hits is reported."""

    id: str
    follows: tuple[str, ...] = ()
    """The problems that this one can be a symptom of, and is then listed after."""
    hidden_by: tuple[str, ...] = ()
    """The problems that account for this one wholly."""
    recording_checks: list[RecordingCheck] = field(default_factory=list)
    watch_checks: list[WatchCheck] = field(default_factory=list)
    log_checks: list[LogCheck] = field(default_factory=list)
    checkup_checks: list[CheckupCheck] = field(default_factory=list)

    def on_recording(self, check: RecordingCheck) -> RecordingCheck:
        self.recording_checks.append(check)
        return check

    def on_watch(self, check: WatchCheck) -> WatchCheck:
        """For a process that `fitscope attach` watched. Its costs are of the time watched."""
        self.watch_checks.append(check)
        return check

    def on_log(self, check: LogCheck) -> LogCheck:
        self.log_checks.append(check)
        return check

    def on_checkup(self, check: Callable[[Environment], Hit | None]) -> CheckupCheck:
        """The doctor calls these from its chain, each only once the earlier ones have passed."""
        self.checkup_checks.append(lambda env: Found(self, hit) if (hit := check(env)) else None)
        return self.checkup_checks[-1]


class Found(NamedTuple):
    rule: Rule
    hit: Hit


def everything(fraction: float) -> dict[Part, float]:
    return dict.fromkeys(("input", "step", "validation", "callback", "other"), fraction)


def percent(fraction: float) -> str:
    return f"{100 * fraction:.0f}%" if fraction >= 0.0095 or not fraction else "under 1%"


def describe_place(place: Place) -> str:
    where = f"{place.file}, line {place.line}"
    is_named = place.function and not place.function.startswith("<")
    return f"{place.function} ({where})" if is_named else where


def describe_part(part: StepPart) -> str:
    """To open a sentence."""
    where = f", at {part.place.file}, line {part.place.line}," if part.place else ""
    return f"{part.heading}{where}"
