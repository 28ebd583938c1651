"""Counts a pass's steps and samples: from its batches, or else from Keras' own counters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from fitscope.probe.backends import keras_of, release_of
from fitscope.probe.frames import is_keras_module
from fitscope.probe.internals import models
from fitscope.probe.steps.step_loop import StepLoop

_LARGEST_EXACT_FLOAT32 = 2**24


@dataclass(frozen=True)
class Work:
    steps: int | None
    samples: int | None
    batch_size: int | None

    def without_steps(self, count: int) -> Work:
        """The samples fall in proportion."""
        if not count or not self.steps:
            return self
        steps = max(0, self.steps - count)
        return Work(steps, self.samples and self.samples * steps // self.steps, self.batch_size)


class WorkCounter:
    """The counters are trusted only under Keras' own steps: a custom step may count anything."""

    def __init__(self, model: Any, declared_batch_size: int | None, whole_steps: int | None):
        """`whole_steps` is the number of batches in the data, if an epoch is one pass over it."""
        self._model = model
        self._declared_batch_size = declared_batch_size
        self._whole_steps = whole_steps
        self._first_batch_size: int | None = None
        self._updates_before: int | None = None

    def begin_epoch(self, loop: StepLoop) -> None:
        self._updates_before = self._updates() if loop.steps_per_call > 1 else None

    def note_first_call(self, loop: StepLoop) -> None:
        """If another call follows, this one ran all its steps, and so shows their size."""
        samples = None if loop.input_seen else self._tracked_samples("train_step")
        if samples is not None and samples % loop.steps_per_call == 0:
            self._first_batch_size = samples // loop.steps_per_call

    def training(self, loop: StepLoop) -> Work:
        if loop.input_seen:
            return Work(loop.batches.steps, loop.batches.samples, loop.batches.commonest)
        steps, samples = self._hidden_steps(loop), self._tracked_samples("train_step")
        return Work(steps, samples, self._hidden_batch_size(loop, steps, samples))

    def validation_samples(self, loop: StepLoop) -> int | None:
        return loop.batches.samples if loop.input_seen else self._tracked_samples("test_step")

    def validation_steps(self, loop: StepLoop) -> int | None:
        if loop.input_seen:
            return loop.batches.steps
        return loop.calls if loop.steps_per_call == 1 else None

    def _hidden_steps(self, loop: StepLoop) -> int | None:
        most = loop.calls * loop.steps_per_call
        if loop.steps_per_call == 1:
            return most
        if self._whole_steps is not None and not loop.ran_out:
            return min(most, self._whole_steps)
        updates = self._updates()
        if updates is None or self._updates_before is None:
            return None
        steps = updates - self._updates_before
        return steps if most - loop.steps_per_call < steps <= most else None

    def _hidden_batch_size(
        self, loop: StepLoop, steps: int | None, samples: int | None
    ) -> int | None:
        declared = self._declared_batch_size
        if not steps or samples is None:
            return declared if self._whole_steps != 1 else None  # a lone batch may be a short one
        if steps == 1:
            return samples
        for size in (declared, self._first_batch_size if loop.calls > 1 else None):
            if size is not None and (steps - 1) * size < samples <= steps * size:
                return size
        return None

    def _updates(self) -> int | None:
        optimizer = self._model.optimizer
        # The loss scaler skips the update of a step whose gradients overflowed.
        if not self._is_keras_own("train_step") or hasattr(optimizer, "inner_optimizer"):
            return None
        return models.counted_steps(optimizer)

    def _tracked_samples(self, step_name: str) -> int | None:
        if (3,) <= release_of(keras_of(self._model)) < (3, 2):  # They count batches.
            return None
        count = models.counted_samples(self._model) if self._is_keras_own(step_name) else None
        return int(count) if count and count < _LARGEST_EXACT_FLOAT32 else None

    def _is_keras_own(self, method_name: str) -> bool:
        return is_keras_module(getattr(getattr(self._model, method_name), "__module__", None))
