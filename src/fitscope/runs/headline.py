"""A run's headline figures, which are stored with it so that lists never read epochs."""

from collections.abc import Callable, Sequence
from typing import Any

from fitscope.recording.events import Build
from fitscope.recording.measurements import Epoch, Fit, Progress, Projection
from fitscope.recording.values import Record
from fitscope.runs.load import LoadTally
from fitscope.runs.slowdown import SlowdownWatch
from fitscope.runs.timing import TimedEpoch, main_stage, project, summarise
from fitscope.schemas import Timing

_ALWAYS_SUMMARISE_UP_TO = 200
_SETTLED_EPOCHS = 2000
_MOST_METRICS = 12
Metrics = dict[str, float | None]


class Headline(Record):
    timing: Timing = Timing()
    batch_size: int | None = None
    epochs_done: int = 0
    epochs_summarised: int = 0
    metrics: dict[str, float | None] = {}
    metrics_stage: int | None = None
    """The stage of the latest epoch, which `metrics` is of."""
    main_metrics: dict[str, float | None] = {}
    """The last of the stage that `timing` describes, once another has followed it."""
    logged: dict[str, float | None] = {}
    diverged: bool = False
    slowing: SlowdownWatch = SlowdownWatch()
    progress: Progress | None = None
    pace_since: Progress | None = None
    """This epoch's first report after a step, which leaves any compiling behind it."""
    pace_seconds: float | None = None
    """Wall time for each step, with its input and callbacks."""
    first_epoch: int = 1
    """Of the fit in progress."""
    stage: int | None = None
    """Of the fit in progress, once it has finished an epoch."""
    fit: int = 0
    framework_peak_bytes: int | None = None
    projection: Projection | None = None
    build: Build | None = None
    load: LoadTally = LoadTally()

    def add_epoch(self, epoch: Epoch) -> None:
        self.load.add_epoch(epoch)
        self.epochs_done += 1
        self.framework_peak_bytes = epoch.framework_peak_bytes or self.framework_peak_bytes
        self.stage = epoch.stage if epoch.fit == self.fit else None
        if self.metrics_stage == self.timing.stage != epoch.stage:
            self.main_metrics = self.metrics
        self.metrics, self.metrics_stage = _most_telling(epoch.metrics), epoch.stage
        self.slowing.add_epoch(epoch)
        self.check_loss(epoch)

    def check_loss(self, epoch: Epoch) -> None:
        """Of an epoch that has ended, or of one so far."""
        self.diverged |= any("loss" in name for name in epoch.non_finite)

    def add_fit(self, fit: Fit) -> None:
        if fit.fit > self.fit:
            self.fit, self.stage, self.pace_seconds = fit.fit, None, None
            self.first_epoch = fit.settings.initial_epoch + 1
            self.load.begin_own_use()
        if not self.epochs_done:
            self.batch_size = fit.settings.batch_size

    def add_progress(self, at: Progress) -> None:
        self.load.add_progress(self.progress, at)
        self.slowing.add_progress(at)
        self.progress, since = at, self.pace_since
        self.framework_peak_bytes = at.framework_peak_bytes or self.framework_peak_bytes
        if since is None or (since.fit, since.epoch) != (at.fit, at.epoch):
            self.pace_since = at if at.step else None
        elif at.step > since.step and at.phase == "training":
            self.pace_seconds = (at.elapsed_seconds - since.elapsed_seconds) / (
                at.step - since.step
            )

    def is_stale(self, *, final: bool) -> bool:
        """A median needs every epoch, so a long run's is redone as it grows, and when it ends."""
        behind = self.epochs_done - self.epochs_summarised
        eager = final or self.epochs_done <= _ALWAYS_SUMMARISE_UP_TO
        growth = 0.1 if self.epochs_summarised < _SETTLED_EPOCHS else 0.5
        return behind > 0 and (eager or behind >= growth * self.epochs_summarised)

    def summarise(self, epochs: Sequence[TimedEpoch], metrics_of: Callable[[int], Metrics]) -> None:
        """`metrics_of` gives those of a stage's last epoch."""
        if not epochs:
            return
        self.timing = summarise(epochs)
        self.batch_size = main_stage(epochs)[0].batch_size or self.batch_size
        self.epochs_summarised, main = len(epochs), self.timing.stage
        is_earlier = main is not None and main != self.metrics_stage
        self.main_metrics = _most_telling(metrics_of(main)) if main and is_earlier else {}

    def figures(self) -> dict[str, Any]:
        """As fields of a run."""
        shown = {"batch_size", "epochs_done", "metrics", "logged", "diverged", "projection"}
        timing = project(self.projection) if self.projection else self.timing
        load = self.load.to_load()
        load.framework_peak_bytes = self.framework_peak_bytes
        figures = timing.model_dump() | self.model_dump(include=shown) | {"load": load}
        figures["build"] = self.build
        figures["slowdown"] = self.slowing.found
        if self.metrics_stage and timing.stage not in (None, self.metrics_stage):
            figures["metrics"] = self.main_metrics
        return figures


def _most_telling(metrics: Metrics) -> Metrics:
    return dict(sorted(metrics.items(), key=lambda item: "loss" not in item[0])[:_MOST_METRICS])
