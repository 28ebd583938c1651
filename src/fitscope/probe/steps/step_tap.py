"""Wraps a model's train or test function, to see each call's batches and its tracing."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from fitscope.probe.backends import Backend, keras_of, release_of
from fitscope.probe.internals import step_functions, torch_runtime
from fitscope.probe.steps import fetch_timing
from fitscope.probe.steps.batches import all_shapes
from fitscope.probe.steps.step_loop import StepLoop
from fitscope.probe.training.callback_clock import CallbackClock
from fitscope.probe.training.stages import FunctionHistory, Stages

_REMEMBERED_SHAPES = 10_000
_UNKNOWN_FUNCTION = (
    "{} could not be measured, because fitscope does not know the model's {}. It is the script's "
    "own, or comes from a version of Keras that fitscope was not made for. It ran unchanged."
)


class StepTap:
    """The wrapper is on the model only from the batch's begin hooks until Keras calls it.

    So callbacks, which save and copy the model or train it themselves, always find the real one.
    """

    def __init__(
        self,
        model: Any,
        attribute: str,
        backend: Backend,
        stages: Stages,
        clock: CallbackClock,
        on_error: Callable[[Exception], None],
        notice: Callable[[str], None],
    ) -> None:
        self.loop = StepLoop(clock, 1)
        """The meter puts in a new one for each pass."""
        self.history = FunctionHistory()
        self.counts_traces = False
        self.hides_compilations = False
        """Whether XLA may compile for a new shape that only the graph sees."""
        self.count_traces: Callable[[], int] = int
        self.traces = 0
        self.only_tracing_compiles = False
        """If so, and the count of traces stands, `call_compiled` need not be asked."""
        self.note_jax_call: Callable[..., None] | None = None
        self.run_torch_step: Callable[[Any, Any], Any] | None = None
        """These two are set while the step's work is still to be counted."""
        self.around_torch_call: Callable[[], AbstractContextManager[Any]] | None = None
        """Set while it is profiled."""
        self.inspect: Callable[[Any], None] | None = None
        """Shown each batch, while it is set."""
        self._model = model
        self._attributes = vars(model)  # past Keras' attribute tracking, which is slow
        self._attribute = attribute
        self._backend = backend
        self._stages = stages
        self._clock = clock
        self._on_error = on_error
        self._notice = notice
        self._function: Any = None
        self._wrapper: Callable[..., Any] | None = None
        self._call_watching: Callable[..., Any] = self._call_torch
        self._argument_count = 2 if backend.name == "jax" else 1
        self._saw_batch = False
        self._counted_at: float | None = None
        """On the callbacks' clock. Only a callback can have called the function since."""
        self._compiles_each_shape = False
        self._shapes: Any = None
        self._stacks_batches = False
        self._can_split_call = False

    def arm(self) -> None:
        if self._attributes.get(self._attribute) is not self._function:
            self._adopt(self._attributes.get(self._attribute))
        if self._clock.total != self._counted_at:
            self.traces, self._counted_at = self.count_traces(), self._clock.total
        if self._wrapper is not None:
            self._attributes[self._attribute] = self._wrapper

    def disarm(self) -> None:
        if self._wrapper is not None and self._attributes.get(self._attribute) is self._wrapper:
            self._attributes[self._attribute] = self._function

    def call_compiled(self) -> bool:
        """Whether the call that has just ended traced or compiled."""
        before, self.traces = self.traces, self.count_traces()
        has_traced = self.traces > before
        if has_traced:
            self.loop.traces += self.traces - before
        history = self.history
        first, history.called = not history.called, True
        self.only_tracing_compiles = not self._compiles_each_shape
        is_new = self._compiles_each_shape and self._shapes not in history.shapes
        if is_new and len(history.shapes) < _REMEMBERED_SHAPES:
            history.shapes.add(self._shapes)
            return True
        return has_traced if self.counts_traces else first

    def _adopt(self, function: Any) -> None:
        self._function = function
        self.history = self._stages.history_of(function)
        self._wrapper, self._counted_at = self._call, None
        self.only_tracing_compiles = False
        counters = self._trace_counters()
        self.counts_traces = bool(counters)
        self.count_traces = counters[0] if len(counters) == 1 else partial(_total, counters)
        is_grouped = self.loop.steps_per_call > 1
        if self._backend.name == "tensorflow":
            # XLA compiles for each new shape, even when the trace is general enough for it.
            uses_xla = self._model.jit_compile and not self._backend.runs_eagerly(self._model)
            self._compiles_each_shape, self.hides_compilations = bool(uses_xla), False
            self._call_watching = fetch_timing.on_tensorflow(function, self._note)
            # With several steps a call, and before Keras 3.7, the fetch is inside the graph.
            if is_grouped or release_of(keras_of(self._model)) < (3, 7):
                self._unwrap()
        elif self._backend.name == "jax":
            stacks = is_grouped and step_functions.stacks_batches(function)
            self._call_watching, self._stacks_batches = self._call_jax, bool(stacks)
            if stacks is None:
                self._lose_sight()
        elif self._backend.name == "torch":
            self._can_split_call = is_grouped and step_functions.only_loops_over_batches(function)
        else:
            self._unwrap()

    def _trace_counters(self) -> list[Callable[[], int]]:
        name = self._backend.name
        if self._backend.runs_eagerly(self._model):
            return []
        if name == "tensorflow":
            step = step_functions.tensorflow_step(self._function)
            counters = [] if step is None else [step.experimental_get_tracing_count]
        elif name == "jax":
            counters = step_functions.jax_trace_counters(self._function)
        else:
            return [torch_runtime.compilations] if self._model.jit_compile else []
        if not counters:
            self._say_unmeasured("Retracing")
        return counters

    def _unwrap(self) -> None:
        self._wrapper = None
        self.hides_compilations, self._compiles_each_shape = self._compiles_each_shape, False

    def _lose_sight(self) -> None:
        self._unwrap()
        self._say_unmeasured("The wait for input")

    def _say_unmeasured(self, what: str) -> None:
        self._notice(_UNKNOWN_FUNCTION.format(what, self._attribute))

    def _call(self, *args: Any, **kwargs: Any) -> Any:
        self._attributes[self._attribute] = self._function
        self._saw_batch = False
        is_usual = len(args) == self._argument_count and not kwargs
        logs = self._call_watching(*args) if is_usual else self._function(*args, **kwargs)
        if self._saw_batch:
            self.loop.calls_seen_into += 1
        else:
            self._lose_sight()
        return logs

    def _call_jax(self, state: Any, source: Any) -> Any:
        return fetch_timing.on_jax(self._function, partial(self._note_on_jax, state), state, source)

    def _call_torch(self, batches: Any) -> Any:
        """Keras has fetched them before the call."""
        if not isinstance(batches, list):
            return self._function(batches)
        for batch in batches:
            self._note(batch, 0.0)
        if self.around_torch_call is not None:
            with self.around_torch_call():
                return self._function(batches)
        if self.run_torch_step is None:
            return self._function(batches)
        if len(batches) != 1 and not self._can_split_call:
            self.run_torch_step = None
            self._say_unmeasured("The work in a step")
            return self._function(batches)
        logs = {}
        for batch in batches:
            logs = self.run_torch_step(self._function, batch)
        return logs

    def _note(self, batch: Any, fetch_seconds: float, *, stacked: bool = False) -> None:
        self._saw_batch = True
        loop = self.loop
        loop.fetch_seconds += fetch_seconds
        try:
            if stacked:
                loop.batches.add_stacked(batch)
            else:
                loop.batches.add(batch)
                if self.inspect is not None:
                    self.inspect(batch)
            if self._compiles_each_shape:
                self._shapes = all_shapes(batch)
        except Exception as error:
            self._on_error(error)

    def _note_on_jax(self, state: Any, item: Any, fetch_seconds: float) -> None:
        self.loop.fetch_seconds += fetch_seconds
        is_remainder = step_functions.is_unstacked_remainder(item)
        stacked = self._stacks_batches and not is_remainder
        for batch in item if is_remainder else (item,):
            self._note(batch, 0.0, stacked=stacked)
            try:
                if self.note_jax_call is not None:
                    self.note_jax_call(state, batch, stacked=stacked)
            except Exception as error:
                self._on_error(error)


def _total(counters: list[Callable[[], int]]) -> int:
    return sum(counter() for counter in counters)
