"""Wraps Keras' `fit`, so that each call is overridden, checked and recorded."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from fitscope.probe.backends import Backend, backend_of
from fitscope.probe.calls import CallCounter
from fitscope.probe.device_check import require_visible_gpu, require_weights_on
from fitscope.probe.ending import RefusalError, exit_now, report_exception, report_refusal
from fitscope.probe.failures import add_callers
from fitscope.probe.fit_call import FitCall
from fitscope.probe.fit_hooks import FitHooks
from fitscope.probe.overrides import Overrides
from fitscope.probe.patches import ClassPatches
from fitscope.probe.recorder import Recorder
from fitscope.probe.work_count import Work


class FitWrapper:
    def __init__(
        self,
        recorder: Recorder,
        calls: CallCounter,
        overrides: Overrides,
        device_kind: str | None,
        *,
        trial: bool,
    ) -> None:
        self.reporter = recorder.reporter
        self.overrides = overrides
        self.device_kind = device_kind
        self.keras: Any = None
        """The Keras that the script imported last."""
        self.fit_called = False
        self._trial = trial
        self._recorder = recorder
        self._calls = calls
        self._this_thread = threading.local()

    def install(self, keras: Any, patches: ClassPatches) -> None:
        self.keras = keras
        original_fit = keras.Model.fit
        original_begin = keras.callbacks.CallbackList.on_train_begin
        signature = inspect.signature(original_fit)

        @functools.wraps(original_fit)
        def fit(*args: Any, **kwargs: Any) -> Any:
            call = None
            if self.reporter.in_own_process:
                with contextlib.suppress(TypeError):  # Keras has the better message for it
                    call = FitCall(signature.bind(*args, **kwargs))
            if call is None:
                return original_fit(*args, **kwargs)
            return self._fit(original_fit, call, keras)

        @functools.wraps(original_begin)
        def on_train_begin(callback_list: Any, *args: Any, **kwargs: Any) -> Any:
            running = getattr(self._this_thread, "running", None)
            # A callback may keep a list of its own, and begin it from inside this call.
            if running is None or running.begun:
                return original_begin(callback_list, *args, **kwargs)
            running.begun = True
            result = original_begin(callback_list, *args, **kwargs)
            running.attach(self._recorder, callback_list)
            return result

        patches.set(keras.Model, "fit", fit)
        patches.set(keras.callbacks.CallbackList, "on_train_begin", on_train_begin)

    @contextlib.contextmanager
    def checking(self, consequence: str) -> Iterator[None]:
        """A refusal ends the process. Any other error is the probe's own, and training goes on."""
        with self.reporter.guard(consequence):
            try:
                yield
            except RefusalError as refusal:
                self._exit_now(report_refusal(self.reporter, refusal.kind, str(refusal)))

    def _exit_now(self, code: int) -> NoReturn:
        self._calls.report()
        exit_now(code)

    def _fit(self, original: Callable[..., Any], call: FitCall, keras: Any) -> Any:
        outer = getattr(self._this_thread, "running", None)
        ends_trial = self._trial and not self.fit_called
        self.fit_called = True
        running = _RunningFit(self, call, backend_of(keras), nested=outer is not None)
        running.prepare(trial=self._trial)
        self._this_thread.running = running
        try:
            try:
                history = call.invoke(original)
            finally:
                self._this_thread.running = outer
                running.detach()
        except BaseException as error:
            if not ends_trial:
                raise
            # A script that caught this would go on to save, or to time another fit.
            add_callers(error, sys._getframe(1))
            self._exit_now(report_exception(self.reporter, error))
        if not running.begun:
            self.reporter.notice("A fit was not measured: its callback list is not Keras' own.")
        if ends_trial:
            self._exit_now(0)
        return history


class _RunningFit:
    """A fit inside another's callback is recorded, but is no part of what the run asked for."""

    def __init__(self, wrapper: FitWrapper, call: FitCall, backend: Backend, *, nested: bool):
        self.begun = False
        self._wrapper = wrapper
        self._call = call
        self._backend = backend
        self._nested = nested
        self._hooks: FitHooks | None = None

    def prepare(self, *, trial: bool) -> None:
        if self._nested:
            return
        if self._wrapper.device_kind == "gpu":
            with self._wrapper.checking("The GPU was not checked"):
                require_visible_gpu(self._backend)
        with self._wrapper.checking("The overrides may not have reached a fit"):
            self._wrapper.overrides.apply_to_fit(self._call, trial=trial)

    def attach(self, recorder: Recorder, callback_list: Any) -> None:
        call, observer = self._call, None if self._nested else self
        self._hooks = recorder.attach(call.model, callback_list, self._backend, call, observer)

    def detach(self) -> None:
        if self._hooks is not None:
            self._hooks.detach()

    def weights_placed(self, devices: list[str]) -> None:
        if self._wrapper.device_kind is not None:
            with self._wrapper.checking("The device was not checked"):
                require_weights_on(self._wrapper.device_kind, devices)

    def batches_seen(self, work: Work, *, whole_epoch: bool) -> None:
        with self._wrapper.checking("The batch size was not confirmed"):
            self._wrapper.overrides.verify_batches(work, self._call, whole_epoch=whole_epoch)
