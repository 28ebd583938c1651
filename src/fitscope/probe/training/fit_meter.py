"""Measures one fit as Keras passes through its epochs, steps and validation."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections import deque
from time import perf_counter
from typing import Any, Protocol

from fitscope.probe.backends import LONGEST_QUEUE, Backend, unfinished_calls
from fitscope.probe.memory.resident import resident_bytes
from fitscope.probe.reporting.pacing import PartialEpochPace, ProgressPace
from fitscope.probe.reporting.reporter import Reporter
from fitscope.probe.steps.step_loop import EARLY_CALLS, StepLoop
from fitscope.probe.steps.step_tap import StepTap
from fitscope.probe.steps.work_count import Work, WorkCounter
from fitscope.probe.training.callback_clock import CallbackClock
from fitscope.probe.training.calls import MEASURED_NOW
from fitscope.probe.training.epoch_report import (
    LARGEST_DRAIN_SHARE,
    EpochTally,
    metric_fields,
    timing_fields,
)
from fitscope.probe.training.fit_description import FitDescription
from fitscope.probe.training.stages import FunctionHistory, Stages

_LONG_EPOCH_SECONDS = 30


class FitObserver(Protocol):
    """Told what a fit has turned out to be, while there is still time to stop it."""

    def weights_placed(self, devices: list[str]) -> None: ...

    def batches_seen(self, work: Work, *, whole_epoch: bool) -> None:
        """Called once: after the first few steps, or the first epoch if that is shorter."""


class FitMeter:
    """The methods take, and mostly ignore, the positional arguments of the hook they surround."""

    watches_each_step = False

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
        self.pace = pace
        self._observer = observer
        shared = backend, stages, self.clock, self.abandon, reporter.notice
        self.train = StepTap(fit.model, "train_function", *shared)
        self.test = StepTap(fit.model, "test_function", *shared)
        self._counter = WorkCounter(fit.model, fit.declared_batch_size, fit.whole_steps)
        self._first_epoch = True
        self.recent_logs: deque[Any] = deque(maxlen=LONGEST_QUEUE if backend.name == "jax" else 1)
        self._validation_began: float | None = None
        """While it lasts. The clock is one that stands still during callbacks."""
        self._epoch: EpochTally | None = None
        self._partial_epoch_pace = PartialEpochPace()
        MEASURED_NOW.add(self)

    def abandon(self, error: Exception) -> None:
        self.active = False
        self.train.disarm()
        self.test.disarm()
        self._stop_watching_loader()
        self._reporter.broke("The remaining epochs of a fit were not measured", error)

    def finish(self) -> None:
        self.active = False
        self.train.disarm()
        self.test.disarm()
        MEASURED_NOW.discard(self)
        self._stop_watching_loader()
        self._observer = None  # it holds the fit's data, which must not wait for the collector
        self._reporter.write("fit_end", fit=self._fit.number)

    def before_epoch(self, index: int, *_: Any) -> None:
        self.clock.begin_epoch()
        loop = self.train.loop = StepLoop(self.clock, self._fit.steps_per_call)
        epoch = self._epoch = EpochTally(int(index) + 1, time.time(), perf_counter(), loop)
        epoch.queues_steps = self._backend.queues_steps(self._fit.gpu_indices)
        epoch.fetch_waits_for_steps = self._backend.fetch_waits_for_steps(self._fit.gpu_indices)
        self._counter.begin_epoch(loop)
        if self.pace.allows_milestone(epoch.began):
            self._report_progress(epoch)
        epoch.started_at, epoch.began = time.time(), perf_counter()

    def after_epoch_begin(self, *_: Any) -> None:
        self._tally.training.skip_own_time()

    def before_step(self) -> None:
        """Only for a meter that watches each step."""

    def after_step(self, now: float, compiled: bool) -> None:
        epoch = self._tally
        loop = epoch.training
        if loop.calls <= EARLY_CALLS:
            self._after_early_step(epoch, now)
        elif now >= self.pace.due:
            self._report_progress(epoch)
        else:
            return
        if self._fit.loader is not None:
            self._fit.loader.after_steps(loop)
        self._report_epoch_so_far(epoch, loop, now)
        loop.skip_own_time()

    def after_last_step(self, *_: Any) -> None:
        self._end_training(as_loop_ends=True)

    def before_validation(self, *_: Any) -> None:
        self._end_training(as_loop_ends=False)
        if self.pace.allows_milestone(perf_counter()):
            self._report_progress(self._tally, "validating")
        self._validation_began = perf_counter() - self.clock.total

    def before_validation_steps(self, *_: Any) -> None:
        if self._validation_began is None:  # its time would be given to something else
            raise RuntimeError("Validation began, but `fit` did not call `evaluate`.")
        self._tally.validation = self.test.loop = StepLoop(self.clock, self._fit.steps_per_call)

    def after_validation_step(self, now: float, compiled: bool) -> None:
        if now >= self.pace.due:
            self._report_progress(self._tally, "validating")
            self._report_epoch_so_far(self._tally, self._validation_loop, now)

    def after_validation_steps(self, *_: Any) -> None:
        self.recent_logs.clear()
        self._tally.validation_samples = self._counter.validation_samples(self._validation_loop)

    def after_validation(self, *_: Any) -> None:
        self._tally.validation_seconds += self._open_validation_seconds()
        self._validation_began = None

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
        self.pace.last_epoch_seconds = seconds
        stage, warmup = self._stages.enter(self.train.history)
        histories = self.train.history, self.test.history
        partial = used_up or self._is_partial(epoch, work)
        fields = {
            "stage": stage,
            "warmup": warmup,
            "partial": partial,
            "ran_out": partial and not epoch.stopped,
            **metric_fields(self.clock.epoch_logs or logs),
            **self._measured_fields(epoch, seconds, *histories),
        }
        self._send_epoch(epoch, fields)

    def _measured_fields(
        self, epoch: EpochTally, seconds: float, train: FunctionHistory, test: FunctionHistory
    ) -> dict[str, Any]:
        loop, validation = epoch.training, epoch.validation
        work = epoch.work or Work(None, None, None)
        unseen = self.train.hides_compilations and self._fit.shapes_may_vary
        counted = self.train.counts_traces
        timing = timing_fields(epoch, seconds, self.clock.by_name, train, test)
        if unseen and not timing["breakdown"]["compile_seconds"]:
            timing["breakdown"]["compile_seconds"] = None
        return {
            "started_at": epoch.started_at,
            "steps": work.steps,
            "samples": work.samples,
            "validation_samples": epoch.validation_samples,
            "validation_steps": validation and self._counter.validation_steps(validation),
            "batch_size": work.batch_size,
            "traces": loop.traces if counted else None,
            "compilations": loop.compiling_calls if counted and not unseen else None,
            "first_fetch_seconds": loop.first_fetch_seconds,
            "restart_seconds": loop.restart_seconds,
            "memory_bytes": resident_bytes(),
            "framework_peak_bytes": self._fit.peak_bytes(),
            **timing,
        }

    def _report_epoch_so_far(self, epoch: EpochTally, loop: StepLoop, now: float) -> None:
        """`loop` has just ended a call. Copies keep the report out of the epoch's own figures."""
        if not self._partial_epoch_pace.claim(epoch.began, now):
            return
        work, times_steps = epoch.work or self._counter.training(loop), True
        if epoch.queues_steps and loop is epoch.training:
            # Waiting for the device would empty its queue, and so change the next steps' times.
            queued = unfinished_calls(self.recent_logs)
            times_steps = queued is not None and queued <= LARGEST_DRAIN_SHARE * loop.calls
            work = work.without_steps((queued or 0) * loop.steps_per_call)
        so_far = dataclasses.replace(epoch, work=work)
        if loop is epoch.validation:
            so_far.validation_samples = self._counter.validation_samples(loop)
            so_far.validation_seconds += self._open_validation_seconds()
        stage, warmup = self._stages.peek(self.train.history)
        histories = (dataclasses.replace(tap.history) for tap in (self.train, self.test))
        fields = self._measured_fields(so_far, perf_counter() - epoch.began, *histories)
        if not times_steps:
            fields.update(step_median_seconds=None, step_p95_seconds=None, step_max_seconds=None)
        fields.update(fit=self._fit.number, epoch=epoch.number, stage=stage, warmup=warmup)
        # Reading the loss waits for the device, which is lost in the time of a long epoch.
        is_readable = not epoch.queues_steps or now - epoch.began > _LONG_EPOCH_SECONDS
        if loop is epoch.training and is_readable:
            with contextlib.suppress(Exception):  # a step's delayed error is for Keras to raise
                fields["non_finite"] = metric_fields({"loss": self._logs["loss"]})["non_finite"]
        self._reporter.write("evidence", epoch_so_far={**fields, "partial": True})

    def _open_validation_seconds(self) -> float:
        began = self._validation_began
        return 0.0 if began is None else perf_counter() - self.clock.total - began

    def _send_epoch(self, epoch: EpochTally, fields: dict[str, Any]) -> None:
        self._reporter.write("epoch", fit=self._fit.number, epoch=epoch.number, **fields)

    @property
    def is_in_epoch(self) -> bool:
        return self._epoch is not None

    @property
    def _logs(self) -> Any:
        return self.recent_logs[-1] if self.recent_logs else None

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
            self._fit.input_dtypes = loop.batches.dtypes or self._fit.input_dtypes
            self._fit.batch_bytes = loop.batches.first_bytes
        if self._first_epoch and loop.calls == 1 and not self._fit.devices:
            self._fit.look_at_model()  # a subclassed model is built by its first step
            if self._observer is not None:
                self._observer.weights_placed(self._fit.devices)
        if self._first_epoch and loop.calls == EARLY_CALLS:
            work = self._counter.training(loop)
            if self._observer is not None:
                self._observer.batches_seen(work, whole_epoch=False)
            if self.train.history.stage is None:  # a steady epoch is spared the cost
                self._fit.update(work.batch_size)
        if now >= self.pace.due or (loop.calls == 1 and self.pace.allows_milestone(now)):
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
        self.recent_logs.clear()
        epoch.stopped = bool(self._fit.model.stop_training)
        epoch.work = self._counter.training(loop)
        if self._fit.loader is not None:
            self._fit.loader.after_training(loop)

    def _stop_watching_loader(self) -> None:
        if self._fit.loader is not None:
            self._fit.loader.end_fit()

    def _is_partial(self, epoch: EpochTally, work: Work) -> bool:
        loop, planned = epoch.training, self._fit.planned_steps
        if planned is None:
            return epoch.stopped and not loop.ran_out
        return (loop.calls * loop.steps_per_call if work.steps is None else work.steps) < planned

    def _report_progress(self, epoch: EpochTally, phase: str = "training") -> None:
        loop, planned = epoch.training, self._fit.planned_steps
        step = loop.calls * loop.steps_per_call
        mean, longest = loop.take_recent()
        trusted = self.train.history.calls_time_steps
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
            compiled=loop.take_compiled(),
            framework_peak_bytes=self._fit.peak_bytes(),
        )
        self.pace.reported(perf_counter())
