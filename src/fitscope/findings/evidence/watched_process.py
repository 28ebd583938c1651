"""A process that `fitscope attach` watched from outside, for a part of its life."""

from collections.abc import Sequence
from functools import cached_property

from fitscope import units
from fitscope.findings.evidence.recorded_run import Pace, Part, RecordedRun
from fitscope.recording.script_profile import Activity, Doing, Sign, SourceFile, Watch
from fitscope.schemas import Run

LEAST_SECONDS = 5
# A watch that is shorter than an epoch may fall wholly within its validation, or its callbacks.
_FEWEST_TIMES = 3


class WatchedProcess(RecordedRun):
    def __init__(self, run: Run, sources: Sequence[SourceFile] = ()) -> None:
        super().__init__(run, sources)
        self.watch = run.evidence.watch or Watch(seconds=0)
        self.seconds = self.watch.seconds

    def activities(self, *kinds: Doing | Sign) -> list[Activity]:
        """Costliest first."""
        return [each for each in self.watch.activities if each.kind in kinds]

    def recurring(self, kind: Doing | Sign, fewest: int = _FEWEST_TIMES) -> list[Activity]:
        return [each for each in self.activities(kind) if each.times >= fewest]

    def seconds_in(self, *kinds: Doing | Sign) -> float:
        return sum(each.seconds for each in self.activities(*kinds))

    def beside_the_device(self, seconds: float) -> float:
        """The host works while the GPU does, so that costs no more than the GPU's idle time."""
        return min(seconds, self.seconds * (1 - (self.own_gpu_share or 0)))

    def of_watch(self, seconds: float) -> str:
        return f"{units.duration(seconds)} of the {units.duration(self.seconds)} watched"

    @cached_property
    def pace(self) -> Pace | None:
        """The whole watch stands in for an epoch, in the checks of the machine."""
        if not self.seconds:
            return None
        parts: dict[Part, float] = {
            "input": self.seconds_in("input"),
            "step": self.seconds_in("step", "predict"),
            "validation": self.seconds_in("validation"),
            "callback": self.seconds_in("callback"),
        }
        parts["other"] = max(0, self.seconds - sum(parts.values()))
        return Pace(parts, {}, steps=1, first_fetch=0, is_input_seen=False, is_whole_epoch=False)
