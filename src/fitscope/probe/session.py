"""The run that takes in all that this process does with Keras: the runner's, or `record`'s."""

from __future__ import annotations

import sys
import time
from typing import Any, ClassVar

from fitscope.probe.lines.sampler import ScriptSampler
from fitscope.probe.monkeypatch import ClassPatches
from fitscope.probe.outbox.labels import fit_labels
from fitscope.probe.overrides.requested import Overrides
from fitscope.probe.reporting.reporter import Reporter
from fitscope.probe.training.calls import CallCounter
from fitscope.probe.training.fit_wrapper import FitWrapper
from fitscope.probe.training.recorder import Recorder
from fitscope.probe.trial.course import TrialCourse
from fitscope.probe.trial.loop_timer import LoopTimer
from fitscope.probe.trial.step_losses import StepLosses
from fitscope.probe.trial.timing_hooks import TimingHooks
from fitscope.probe.unmarked.loop_finder import LoopFinder
from fitscope.probe.unmarked.step_hooks import StepHooks


class Session:
    current: ClassVar[Session | None] = None

    def __init__(
        self,
        reporter: Reporter,
        run_id: str | None,
        overrides: Overrides | None = None,
        device_kind: str | None = None,
        calibration_folder: str | None = None,
        sampler: ScriptSampler | None = None,
    ) -> None:
        self.reporter = reporter
        self.run_id = run_id
        self.sampler = sampler
        self.overrides = overrides or Overrides({}, reporter)
        self.recorder = Recorder(reporter, calibration_folder, accounting=sampler is not None)
        self.calls = CallCounter(reporter)
        self.course = TrialCourse(self.overrides, reporter, self.report_totals)
        self.fits = FitWrapper(self.recorder, self.calls, self.course, self.overrides, device_kind)
        self.losses = StepLosses() if self.overrides.is_tuning else None
        self.epochs_marked = False
        self.is_in_marked_loop = False
        self._patches = ClassPatches()
        self._instrumented: set[type] = set()
        self._loops: LoopFinder | None = None
        self._step_hooks: StepHooks | None = None
        if self.overrides.times_training:
            self._time_loops(device_kind)
        elif sampler is not None:
            text_of = sampler.sources.text_of
            self._loops = LoopFinder(self.recorder, sampler, self._has_its_steps, text_of)
            self._step_hooks = StepHooks(self._loops, reporter, self._patches)
        if self._loops is not None:
            self.calls.is_in_loop = self._loops.is_in_loop
            self.fits.before_fit = self.end_unmarked_loop

    def _time_loops(self, device_kind: str | None) -> None:
        fits, trial = self.fits, (self.course, self.overrides, device_kind, self.losses)
        timer = self._loops = LoopTimer(self.recorder, self.sampler, self._has_its_steps, *trial)
        self._step_hooks = fits.steps = TimingHooks(
            timer, self.reporter, self._patches, self.losses, lambda: fits.is_in_fit
        )
        fits.is_inside_loop = lambda: self.is_in_marked_loop or timer.holds(sys._getframe())

    def join(self, name: Any, tags: Any, note: Any) -> str | None:
        """For a `Callback` or `record` within this run. Returns the run's id."""
        with self.reporter.guard("The script's labels were not kept"):
            if labels := fit_labels(name, tags, note, self.reporter.notice):
                self.reporter.write("labels", labels=labels, by_script=True)
        return self.run_id

    def report_error(self, error: BaseException) -> int:
        """For the script's uncaught exception. Returns the exit code."""
        if isinstance(self._loops, LoopTimer):
            self._loops.end_unless_raised_in(error)
        return self.course.report_error(error)

    def instrument_framework(self, library: Any) -> None:
        if self._step_hooks is not None:
            self._step_hooks.hook_framework(library)

    def end_unmarked_loop(self) -> None:
        if self._loops is not None:
            self._loops.end()

    def _has_its_steps(self) -> bool:
        is_marked = self.is_in_marked_loop if self.overrides.plan.trial else self.epochs_marked
        return is_marked or self.fits.is_in_fit

    def instrument(self, keras: Any) -> None:
        # Without `Model`, it is a file of the script's own that is named keras.py.
        if hasattr(keras, "Model") and keras.Model not in self._instrumented:
            if not self._instrumented:
                self.reporter.write("evidence", imported_at=time.time())
            self._instrumented.add(keras.Model)
            with self.fits.checking("The overrides may not have reached Keras"):
                self.overrides.keras_imported(keras)
            with self.reporter.guard("No fit was measured"):
                self.fits.install(keras, self._patches)
            with self.reporter.guard("Calls of the model were not counted"):
                self.calls.install(keras, self._patches)
                if self._step_hooks is not None:
                    self._step_hooks.hook_keras(keras)

    def report_totals(self) -> None:
        """Whenever the process may be about to end."""
        self.end_unmarked_loop()
        self.calls.report()
        if self._step_hooks is not None:
            self._step_hooks.report()
        if self.sampler is not None:
            self.sampler.report()

    def end(self) -> None:
        self.report_totals()
        if self.sampler is not None:
            self.sampler.stop()

    def restore_keras(self) -> None:
        self._patches.undo()

    def notice_if_untimed(self) -> None:
        if not (
            self.fits.fit_recorded or self.epochs_marked or (self._loops and self._loops.found_any)
        ):
            self.reporter.notice(
                "No epoch was timed, because this process did not call Keras' fit, and no "
                "training loop was recognised. To time one, mark its epochs with fitscope.record."
            )
