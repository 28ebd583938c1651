"""Runs a script under the probe. `docs/measurement.md` describes the spec."""

from __future__ import annotations

import contextlib
import faulthandler
import tempfile
import threading
from collections.abc import Mapping
from typing import Any

from fitscope.probe.backends import backend_of
from fitscope.probe.device_check import require_visible_gpu
from fitscope.probe.device_pin import pin_device
from fitscope.probe.ending import (
    RefusalError,
    exit_now,
    pass_to_interpreter,
    report_exception,
    report_refusal,
    report_unreadable,
)
from fitscope.probe.environment import describe_process
from fitscope.probe.fit_wrapper import FitWrapper
from fitscope.probe.import_hook import when_imported
from fitscope.probe.journal import JournalWriter
from fitscope.probe.overrides import Overrides
from fitscope.probe.reporter import Reporter
from fitscope.probe.scratch import Scratch
from fitscope.probe.script import UnreadableScriptError, execute_as_main

_STANDARD_ERROR = 2


def run(spec: Mapping[str, Any]) -> int:
    """Run the script in this process, which it takes over, and return the exit code.

    It does not return when a trial's fit ends, or when a fit is refused: the process then ends
    at once, because the script could catch an exception. The script's uncaught KeyboardInterrupt
    is raised again, for the caller to leave uncaught.
    """
    with contextlib.suppress(OSError, ValueError, RuntimeError):  # stderr may be closed
        faulthandler.enable(_STANDARD_ERROR)
    reporter = _open_journal(spec["journal"])
    _report_process(reporter)
    if spec.get("pin_device"):
        pin_device(reporter)
    trial = bool(spec.get("trial"))
    overrides = Overrides(spec.get("overrides") or {}, reporter)
    wrapper = FitWrapper(reporter, overrides, spec.get("device_kind"), trial=trial)
    scratch = None
    if trial:
        scratch = Scratch(spec.get("scratch") or tempfile.mkdtemp(prefix="fitscope-trial-"))
    for name in ("keras", "tf_keras"):
        when_imported(name, lambda keras: _instrument(keras, wrapper, scratch))

    try:
        execute_as_main(spec, overrides.apply_to_script if overrides.requested else None)
        code = 0
    except UnreadableScriptError as error:
        return report_unreadable(reporter, str(error))
    except RefusalError as refusal:
        return report_refusal(reporter, refusal.kind, str(refusal))
    except BaseException as error:
        code = report_exception(reporter, error)
        if isinstance(error, KeyboardInterrupt):
            pass_to_interpreter(error)
    if not wrapper.fit_called and reporter.in_own_process:
        _report_process(reporter)
        return code or _end_without_fit(wrapper)
    return code


def _open_journal(path: str) -> Reporter:
    try:
        return Reporter(JournalWriter(path))
    except OSError as error:
        reporter = Reporter(None)
        reporter.warn(f"Nothing is recorded, because the journal cannot be opened: {error}")
        return reporter


def _report_process(reporter: Reporter) -> None:
    with reporter.guard("The environment was not recorded"):
        reporter.write("environment", values=describe_process())


def _instrument(keras: Any, wrapper: FitWrapper, scratch: Scratch | None) -> None:
    if not hasattr(keras, "Model"):  # a file of the script's own that is named keras.py
        return
    try:
        if scratch is not None:
            scratch.redirect(keras)
        wrapper.install(keras)
    except Exception as error:
        if scratch is not None:  # going on could replace a trained model
            message = f"A trial cannot keep this Keras from writing files: {error!r}"
            exit_now(report_refusal(wrapper.reporter, "override_failed", message))
        wrapper.reporter.broke("No fit was measured", error)


def _end_without_fit(wrapper: FitWrapper) -> int:
    if any(not t.daemon and t is not threading.current_thread() for t in threading.enumerate()):
        # One of them may yet call fit. This is how Python waits; `join` would hang on a pool.
        vars(threading)["_shutdown"]()
        if wrapper.fit_called:
            return 0
    reporter = wrapper.reporter
    with reporter.guard("The device was not checked"):
        try:
            wrapper.overrides.require_fit()
            if wrapper.device_kind == "gpu" and wrapper.keras is not None:
                require_visible_gpu(backend_of(wrapper.keras))
        except RefusalError as refusal:
            return report_refusal(reporter, refusal.kind, str(refusal))
    reporter.notice("No call of Keras' fit was seen in the script's process, so no epoch is timed.")
    return 0
