"""Measures one fit as Keras passes through its epochs, steps and validation."""

from __future__ import annotations

import contextlib
import time
from time import perf_counter
from typing import Any, Protocol

from fitscope.probe.backends import Backend
from fitscope.probe.callback_clock import CallbackClock
from fitscope.probe.epoch_report import EpochTally, metric_fields, timing_fields
from fitscope.probe.fit_description import FitDescription
from fitscope.probe.progress import ProgressPace
from fitscope.probe.reporter import Reporter
from fitscope.probe.stages import Stages
from fitscope.probe.step_loop import StepLoop
from fitscope.probe.step_tap import StepTap
from fitscope.probe.work_count import Work, WorkCounter

EARLY_CALLS = 4


class FitObserver(Protocol):
    """Told what a fit has turned out to be, while there is still time to stop it."""

    def weights_placed(self, devices: list[str]) -> None: ...

    def batches_seen(self, work: Work, *, whole_epoch: bool) -> None:
        """Called once: after the first few steps, or the first epoch if that is shorter."""


class FitMeter:
    """The methods take, and mostly ignore, the positional arguments of the hook they surround."""

    def __init__(
        self,
        fit: FitDescription,
        reporter: Reporter,
        backend: Backend,
        stages: Stages,
        pace: ProgressPace,
        observer: FitObserver | None,
    ) -> None:
        self.active = True
        self.clock = CallbackClock()
        self._fit = fit
        self._reporter = reporter
        self._backend = backend
        self._stages = stages
        self._pace = pace
        self._observer = observer
        self._train = StepTap(fit.model, "train_function", backend, stages, self.abandon)
        self._test = StepTap(fit.model, "test_function", backend, stages, self.abandon)
        self._counter = WorkCounter(fit.model, fit.declared_batch_size, fit.whole_steps)
        self._first_epoch = True
        self._logs: Any = None
        self._validation_began = 0.0
        self._epoch: EpochTally | None = None

    def abandon(self, error: Exception) -> None:
        self.active = False
        self._train.disarm()
        self._test.disarm()
        self._reporter.broke("The remaining epochs of a fit were not measured", error)

    def finish(self) -> None:
        self.active = False
        self._train.disarm()
        self._test.disarm()
        self._observer = None  # it holds the fit's data, which must not wait for the collector
        self._reporter.write("fit_end", fit=self._fit.number)

    def before_epoch(self, index: int, *_: Any) -> None:
        self.clock.begin_epoch()
        loop = StepLoop(self.clock, self._fit.steps_per_call)
        epoch = self._epoch = EpochTally(int(index) + 1, time.time(), perf_counter(), loop)
        epoch.queues_steps = self._backend.queues_steps(self._fit.gpu_indices)
        self._counter.begin_epoch(loop)
        if self._pace.allows_milestone(epoch.began):
            self._report_progress(epoch)
        epoch.started_at, epoch.began = time.time(), perf_counter()

    def after_epoch_begin(self, *_: Any) -> None:
        self._tally.training.skip_own_time()

    def before_step(self, *_: Any) -> None:
        self._tally.training.begin_call()

    def arm_step(self, *_: Any) -> None:
        self._train.arm(self._tally.training)

    def keep_logs(self, _step: int, logs: Any = None) -> None:
        self._logs = logs

    def after_step(self, *_: Any) -> None:
        epoch = self._tally
        loop = epoch.training
        now = loop.end_call(self._train.call_compiled())
        if loop.calls <= EARLY_CALLS:
            self._after_early_step(epoch, now)
        elif now >= self._pace.due:
            self._report_progress(epoch)
        else:
            return
        loop.skip_own_time()

    def after_last_step(self, *_: Any) -> None:
        self._end_training(as_loop_ends=True)

    def before_validation(self, *_: Any) -> None:
        self._end_training(as_loop_ends=False)
        if self._pace.allows_milestone(perf_counter()):
            self._report_progress(self._tally, "validating")
        self._validation_began = perf_counter() - self.clock.total

    def before_validation_steps(self, *_: Any) -> None:
        self._tally.validation = StepLoop(self.clock, self._fit.steps_per_call)

    def before_validation_step(self, *_: Any) -> None:
        self._validation_loop.begin_call()

    def arm_validation_step(self, *_: Any) -> None:
        self._test.arm(self._validation_loop)

    def after_validation_step(self, *_: Any) -> None:
        if self._validation_loop.end_call(self._test.call_compiled()) >= self._pace.due:
            self._report_progress(self._tally, "validating")

    def after_validation_steps(self, *_: Any) -> None:
        self._logs = None
        self._tally.validation_samples = self._counter.validation_samples(self._validation_loop)

    def after_validation(self, *_: Any) -> None:
        self._tally.validation_seconds += perf_counter() - self.clock.total - self._validation_began

    def repeats_validation(self) -> bool:
        """Whether the validation that has just ended is to be run again."""
        return False

    def before_epoch_end(self, *_: Any) -> None:
        self._end_training(as_loop_ends=False)

    def after_epoch(self, _index: int, logs: Any = None) -> None:
        epoch = self._tally
        seconds = perf_counter() - epoch.began
        self._epoch = None
        loop = epoch.training
        work = epoch.work or Work(None, None, None)
        if self._first_epoch and self._observer is not None and loop.calls < EARLY_CALLS:
            self._observer.batches_seen(work, whole_epoch=True)
        used_up = not self._first_epoch and (self._fit.lasts_one_epoch or not loop.calls)
        self._first_epoch = False
        self._fit.update(work.batch_size)
        self._pace.last_epoch_seconds = seconds
        stage, warmup = self._stages.enter(self._train.history)
        histories = self._train.history, self._test.history
        fields = {
            "stage": stage,
            "warmup": warmup,
            "partial": used_up or self._is_partial(epoch, work),
            "started_at": epoch.started_at,
            "steps": work.steps,
            "samples": work.samples,
            "validation_samples": epoch.validation_samples,
            "batch_size": work.batch_size,
            "traces": loop.traces if self._train.counts_traces else None,
            "framework_peak_bytes": self._fit.peak_bytes(),
            **metric_fields(self.clock.epoch_logs or logs),
            **timing_fields(epoch, seconds, self.clock.by_name, *histories),
        }
        self._send_epoch(epoch, fields)

    def _send_epoch(self, epoch: EpochTally, fields: dict[str, Any]) -> None:
        self._reporter.write("epoch", fit=self._fit.number, epoch=epoch.number, **fields)

    @property
    def _tally(self) -> EpochTally:
        if self._epoch is None:
            raise RuntimeError("Keras called a hook outside an epoch.")
        return self._epoch

    @property
    def _validation_loop(self) -> StepLoop:
        loop = self._tally.validation
        if loop is None:
            raise RuntimeError("Keras called a test hook outside validation.")
        return loop

    def _after_early_step(self, epoch: EpochTally, now: float) -> None:
        loop = epoch.training
        if self._first_epoch and loop.calls == 1:
            self._counter.note_first_call(loop)
        if self._first_epoch and loop.calls == 1 and not self._fit.devices:
            self._fit.look_at_model()  # a subclassed model is built by its first step
            if self._observer is not None:
                self._observer.weights_placed(self._fit.devices)
        if self._first_epoch and loop.calls == EARLY_CALLS:
            work = self._counter.training(loop)
            if self._observer is not None:
                self._observer.batches_seen(work, whole_epoch=False)
            if self._train.history.stage is None:  # a steady epoch is spared the cost
                self._fit.update(work.batch_size)
        if now >= self._pace.due or (loop.calls == 1 and self._pace.allows_milestone(now)):
            self._report_progress(epoch)

    def _end_training(self, *, as_loop_ends: bool) -> None:
        epoch = self._epoch
        if epoch is None or epoch.training.closed:
            return
        loop = epoch.training
        loop.close(as_loop_ends=as_loop_ends)
        began = perf_counter()
        with contextlib.suppress(Exception):  # a step's delayed error is for Keras to raise
            self._backend.wait(self._logs, self._fit.gpu_indices)
        loop.drain_seconds = perf_counter() - began
        self._logs = None
        epoch.stopped = bool(self._fit.model.stop_training)
        epoch.work = self._counter.training(loop)

    def _is_partial(self, epoch: EpochTally, work: Work) -> bool:
        loop, planned = epoch.training, self._fit.planned_steps
        if planned is None:
            return epoch.stopped and not loop.ran_out
        return (loop.calls * loop.steps_per_call if work.steps is None else work.steps) < planned

    def _report_progress(self, epoch: EpochTally, phase: str = "training") -> None:
        loop, planned = epoch.training, self._fit.planned_steps
        step = loop.calls * loop.steps_per_call
        mean, longest = loop.take_recent()
        trusted = self._train.history.calls_time_steps
        if trusted is False or (trusted is None and epoch.queues_steps):
            mean = longest = None
        self._reporter.write(
            "progress",
            fit=self._fit.number,
            epoch=epoch.number,
            epochs=self._fit.planned_epochs,
            phase=phase,
            step=step if planned is None else min(step, planned),
            steps=planned,
            elapsed_seconds=perf_counter() - epoch.began,
            step_seconds=mean,
            step_max_seconds=longest,
            framework_peak_bytes=self._fit.peak_bytes(),
        )
        self._pace.reported(perf_counter())
