"""Records a fit from inside one of its callbacks, and ends the run however the fit ends."""

from __future__ import annotations

import atexit
import inspect
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from fitscope.probe.backends import backend_of, keras_of
from fitscope.probe.frames import current_frames, is_probe, outwards_from
from fitscope.probe.internals.fit_loop import AROUND_STEPS, FitVariables, is_keras_fit, variables_of
from fitscope.probe.monkeypatch import Patches
from fitscope.probe.reporting.reporter import Reporter
from fitscope.probe.training.fit_call import FitCall
from fitscope.probe.training.fit_hooks import FitHooks
from fitscope.probe.training.recorder import Recorder
from fitscope.probe.unsupervised_run import UnsupervisedRun

_POLL_SECONDS = 0.25
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_UNFINISHED = "The fit did not reach its end: it was interrupted, or it raised an error."

_open_fits: dict[FrameType, _CallbackFit] = {}
_warnings = Reporter(None)


def record_calling_fit(name: Any, tags: Any, note: Any) -> str | None:
    """Call as training begins. Returns the run's id, and never raises."""
    with _warnings.guard("A fit was not recorded"):
        end_abandoned_fits()
        frame = next(filter(is_keras_fit, outwards_from(sys._getframe(1))), None)
        if frame is None:
            _warnings.warn("Callback records only Keras' fit. For a loop, use fitscope.record.")
            return None
        if frame in _open_fits:  # the callback was listed twice
            return _open_fits[frame].run.id
        fit = _CallbackFit(frame, UnsupervisedRun(name, tags, note))
        fit.watch()
        return fit.run.id
    return None


def end_abandoned_fits() -> None:
    for fit in list(_open_fits.values()):
        fit.end_if_abandoned()


class _CallbackFit:
    """Keras calls no hook when `fit` raises, so this stands in the way of the exception.

    The steps, the validation and the epochs' hooks are wrapped, and an exception from any of them
    ends the run before the script sees it. A thread notices one from the few lines between them.
    """

    def __init__(self, frame: FrameType, run: UnsupervisedRun) -> None:
        self._frame: FrameType | None = frame
        self._thread = threading.get_ident()
        self._patches = Patches()
        self._hooks: FitHooks | None = None
        self._attached = False
        self._ending = threading.RLock()
        self._ended = threading.Event()
        self.run = run
        self.run.reporter.write("evidence", imported_at=time.time())
        _open_fits[frame] = self

    def watch(self) -> None:
        atexit.register(self._end_unfinished)
        with self.run.reporter.guard("A fit was not measured"):
            threading.Thread(target=self._poll, name="fitscope-fit", daemon=True).start()
            variables = self._variables()
            callbacks = variables.callback_list
            # By the first epoch every callback has begun, as it has when the runner attaches.
            self._patches.set(callbacks, "on_epoch_begin", self._first_epoch_hook(callbacks))
            self._guard(callbacks, "on_train_end", ends_fit=True)
            self._guard(callbacks, "on_epoch_end")
            self._guard(variables.model, "evaluate")
            self._guard_steps(variables.epoch_iterator)

    def end_if_abandoned(self) -> None:
        stack = list(outwards_from(current_frames().get(self._thread)))
        # A generator that yields while its stack is being read cuts that stack short.
        cut_short = bool(stack) and stack[-1].f_code.co_flags & _RESUMABLE
        if self._frame not in stack and not cut_short:
            self._end_unfinished()

    def _poll(self) -> None:
        while not self._ended.wait(_POLL_SECONDS):
            self.end_if_abandoned()

    def _end_unfinished(self) -> None:
        self._end(lambda: self.run.interrupt(_UNFINISHED))

    def _end_with(self, error: BaseException | None) -> None:
        self._end(lambda: self.run.finish(error))

    def _end(self, finish: Callable[[], None]) -> None:
        if not self.run.reporter.in_own_process:
            return
        with self._ending:
            frame, self._frame = self._frame, None  # it holds the fit's data
            if frame is None:
                return
            del _open_fits[frame]
            self._ended.set()
            try:
                if self._hooks is not None:
                    self._hooks.detach()
                self._patches.undo()
            finally:
                finish()
                # Only now: at exit, Python must wait for a thread that is ending the run.
                atexit.unregister(self._end_unfinished)

    def _variables(self) -> FitVariables:
        if self._frame is None:
            raise RuntimeError("The fit has ended.")
        return variables_of(self._frame)

    def _first_epoch_hook(self, callbacks: Any) -> Callable[..., Any]:
        guarded = self._guarded(callbacks.on_epoch_begin, ends_fit=False)

        def hook(*args: Any, **kwargs: Any) -> Any:
            if self._attached or not self._called_by_fit():
                return guarded(*args, **kwargs)
            self._attached = True
            with self.run.reporter.guard("A fit was not measured"):
                self._attach(callbacks)
            return callbacks.on_epoch_begin(*args, **kwargs)

        return hook

    def _attach(self, callbacks: Any) -> None:
        variables = self._variables()
        model = variables.model
        keras = keras_of(model)
        signature = inspect.signature(keras.Model.fit)
        arguments = {name: variables.by_name[name] for name in signature.parameters}
        call = FitCall(signature.bind(**arguments))
        run = self.run
        recorder = Recorder(
            run.reporter, run.calibration_folder, accounting=run.sampler is not None
        )
        self._hooks = recorder.attach(model, callbacks, backend_of(keras), call)

    def _guard(self, target: Any, name: str, *, ends_fit: bool = False) -> None:
        self._patches.set(target, name, self._guarded(getattr(target, name), ends_fit=ends_fit))

    def _guarded(self, method: Callable[..., Any], *, ends_fit: bool) -> Callable[..., Any]:
        def guarded(*args: Any, **kwargs: Any) -> Any:
            if not self._called_by_fit():  # a callback may catch the errors of its own calls
                return method(*args, **kwargs)
            try:
                result = method(*args, **kwargs)
            except BaseException as error:
                self._end_with(error)
                raise
            if ends_fit:
                self._end_with(None)
            return result

        return guarded

    def _guard_steps(self, iterator: Any) -> None:
        around_steps = getattr(iterator, AROUND_STEPS, None)
        if around_steps is not None:

            def guarded() -> _ReportsEscapes:
                return _ReportsEscapes(around_steps(), self._end_with)

            self._patches.set(iterator, AROUND_STEPS, guarded)

    def _called_by_fit(self) -> bool:
        callers = (frame for frame in outwards_from(sys._getframe(1)) if not is_probe(frame))
        return next(callers, None) is self._frame


class _ReportsEscapes:
    """Stands in for a context manager, and reports an exception that it does not swallow."""

    def __init__(self, manager: Any, report: Callable[[BaseException], None]) -> None:
        self._manager = manager
        self._report = report

    def __enter__(self) -> Any:
        return self._manager.__enter__()

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> Any:
        swallowed = self._manager.__exit__(kind, error, traceback)
        if error is not None and not swallowed:
            self._report(error)
        return swallowed
