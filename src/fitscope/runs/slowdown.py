"""Notices, event by event, that the same work has come to take at least twice as long.

Three measurements in a row must be slow, which a periodic checkpoint or a hiccup is not. They are
of whole epochs, and of half-minutes of steps, so that long epochs need not be waited for.
"""

from statistics import median

from fitscope.recording.measurements import Epoch, Progress
from fitscope.recording.values import Record
from fitscope.schemas.runs import Slowdown

_FACTOR = 2
_IN_A_ROW = 3
_FEWEST_USUAL, _MOST_USUAL = 2, 9
_STRETCH_SECONDS = 30
_NOTICEABLE_SECONDS = 0.25
_LEAST_LOST_SECONDS = 60
"""Epochs of milliseconds double whenever the machine is busy, so they must lose this much."""
_SAVING = ("Checkpoint", "Backup")


class _Trend(Record):
    work: list[int | None] = []
    """What must stay the same for its measurements to compare."""
    usual: list[float] = []
    slow_count: int = 0
    slow_seconds: float = 0

    def add(self, seconds: float, work: list[int | None]) -> tuple[float, float] | None:
        """Once it is slow, returns the usual time and the mean of the slow ones."""
        if work != self.work:
            self.work, self.usual = work, []
        usual = median(self.usual) if len(self.usual) >= _FEWEST_USUAL else 0
        if not 0 < _FACTOR * usual <= seconds:
            self.usual = [*self.usual, seconds][-_MOST_USUAL:]
            self.slow_count, self.slow_seconds = 0, 0
            return None
        self.slow_count, self.slow_seconds = self.slow_count + 1, self.slow_seconds + seconds
        return (
            (usual, self.slow_seconds / self.slow_count) if self.slow_count >= _IN_A_ROW else None
        )


class SlowdownWatch(Record):
    found: Slowdown | None = None
    """The first. It stays, even if the run recovers."""
    epochs: _Trend = _Trend()
    stretches: _Trend = _Trend()
    stretch_start: Progress | None = None

    def add_epoch(self, epoch: Epoch) -> None:
        if self.found or epoch.warmup or epoch.partial:
            return
        saving = (s for name, s in epoch.callbacks.items() if any(w in name for w in _SAVING))
        seconds = epoch.seconds - (epoch.breakdown.validation_seconds or 0) - sum(saving)
        if slow := self.epochs.add(seconds, [epoch.stage, epoch.steps, epoch.batch_size]):
            lost = slow[1] - slow[0]
            if lost >= _NOTICEABLE_SECONDS or lost * self.epochs.slow_count >= _LEAST_LOST_SECONDS:
                self._note("epoch", epoch.epoch, *slow)

    def add_progress(self, at: Progress) -> None:
        start = self.stretch_start
        if self.found or at.phase != "training" or not at.step:
            self.stretch_start = None
        elif start is None or (start.fit, start.epoch) != (at.fit, at.epoch):
            self.stretch_start = at
        elif (
            at.elapsed_seconds - start.elapsed_seconds >= _STRETCH_SECONDS and at.step > start.step
        ):
            self.stretch_start = at
            seconds = (at.elapsed_seconds - start.elapsed_seconds) / (at.step - start.step)
            if slow := self.stretches.add(seconds, [at.fit]):
                self._note("step", at.epoch, *slow)

    def _note(self, unit: str, epoch: int, before: float, after: float) -> None:
        fields = {"of": unit, "epoch": epoch, "before_seconds": before, "after_seconds": after}
        self.found = Slowdown.model_validate(fields)
