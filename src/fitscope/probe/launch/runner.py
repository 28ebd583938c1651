"""Runs a script under the probe. `docs/architecture.md` describes the spec."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import functools
import sys
import threading
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from fitscope.probe.backends import backend_of
from fitscope.probe.frames import KERAS_PACKAGES
from fitscope.probe.hangs.watch import HangWatch
from fitscope.probe.import_hook import before_import, when_imported
from fitscope.probe.launch.default_backend import fall_back
from fitscope.probe.launch.device_check import require_visible_gpu
from fitscope.probe.launch.ending import (
    OverrideError,
    RefusalError,
    pass_to_interpreter,
    report_refusal,
    report_unreadable,
)
from fitscope.probe.launch.environment import describe_process
from fitscope.probe.launch.fresh_backup import start_without_backups
from fitscope.probe.launch.notebook_cells import Cells
from fitscope.probe.launch.pinned_variables import pin_device
from fitscope.probe.launch.script import UnreadableScriptError, execute_as_main
from fitscope.probe.lines.configs import ConfigWatch
from fitscope.probe.lines.sampler import ScriptSampler
from fitscope.probe.origin import describe_origin
from fitscope.probe.overrides.requested import Overrides
from fitscope.probe.reporting.journal import JournalWriter
from fitscope.probe.reporting.reporter import Reporter
from fitscope.probe.session import Session
from fitscope.probe.trial.copied_imports import import_from_copy
from fitscope.probe.unmarked.step_hooks import FRAMEWORKS

_STANDARD_ERROR = 2


def run(spec: Mapping[str, Any]) -> int:
    """Run the script in this process, which it takes over, and return the exit code.

    It does not return when a trial's fit ends, or when a fit is refused: the process then ends
    at once, because the script could catch an exception. The script's uncaught KeyboardInterrupt
    is raised again, for the caller to leave uncaught.
    """
    with contextlib.suppress(OSError, ValueError, RuntimeError):  # stderr may be closed
        faulthandler.enable(_STANDARD_ERROR)
    if timing := (spec.get("overrides") or {}).get("latency"):
        from fitscope.probe.latency import takeover  # most runs have no use for it

        line = takeover.fork_timer(timing, _open_journal(spec["journal"]))
    reporter = _open_journal(spec["journal"])
    if spec.get("pin_device"):
        pin_device(spec.get("device_kind"), reporter)
    _report_process(reporter)
    before_import("keras", functools.partial(fall_back, reporter))
    overrides = Overrides(spec, reporter)
    wants_lines = overrides.plan.is_diagnosed or bool(spec.get("revisions"))
    is_accounted = spec.get("accounting", True) and wants_lines and not timing
    session = Session(
        reporter,
        spec.get("run_id"),
        overrides,
        spec.get("device_kind"),
        spec.get("calibration_folder") if overrides.plan.is_diagnosed else None,
        ScriptSampler(reporter) if is_accounted else None,
    )
    if spec.get("refusal"):
        return report_refusal(reporter, OverrideError.kind, spec["refusal"])
    _report_source(spec, reporter)
    _report_origin(spec, reporter)
    if is_accounted and not overrides.is_tuning:
        with reporter.guard("The script's config files were not recorded"):
            ConfigWatch(reporter, spec.get("script"), spec.get("args") or [])
    Session.current = session
    if not timing:
        HangWatch(reporter, spec.get("hang_seconds"), with_text=spec.get("accounting", True))
    else:
        takeover.Takeover.current = takeover.Takeover(timing, line, session)
        session.fits.take_over = takeover.Takeover.current.at_fit
    without_backups = functools.partial(start_without_backups, spec.get("scratch"))
    for name in KERAS_PACKAGES:  # `keras.config.set_backend` imports it again
        if overrides.plan.trial:
            when_imported(name, without_backups, every_time=True)
        when_imported(name, session.instrument, every_time=True)
    for name in FRAMEWORKS:
        when_imported(name, session.instrument_framework)
    # Now, before the script's modules can hide Python's.
    for name in ("callback", "logged_figures", "record_block"):
        import_module(f"fitscope.probe.{name}")
    atexit.register(session.end)  # the first registered, and so after the script's own
    try:
        return _run_script(spec, session)
    finally:
        session.report_totals()


def _report_source(spec: Mapping[str, Any], reporter: Reporter) -> None:
    """Where what runs is not the file as it is."""
    if given := {name: spec[name] for name in ("cells", "patch", "revisions") if spec.get(name)}:
        reporter.write("evidence", **given)
    if spec.get("cells"):
        sys.excepthook = Cells(**spec["cells"]).print_exception


def _report_origin(spec: Mapping[str, Any], reporter: Reporter) -> None:
    origin = describe_origin(spec["script"]) if spec.get("describe_origin") else {}
    origin.pop("project_id", None)  # A queued script's history goes by its path.
    if revisions := spec.get("revisions"):  # git would tell of the working tree, not of the copy
        commit = revisions["commits"].get(spec["overrides"]["proving"]["side"])
        origin |= {"commit": commit, "branch": None, "dirty": False} if commit else {}
    if origin:
        reporter.write("environment", values=origin)


def _run_script(spec: Mapping[str, Any], session: Session) -> int:
    reporter, overrides = session.reporter, session.overrides
    if spec.get("copied_folder"):
        import_from_copy(*spec["copied_folder"])
    try:
        execute_as_main(spec, overrides.before_script if overrides.requested else None)
        code = 0
        session.end_unmarked_loop()
    except UnreadableScriptError as error:
        return report_unreadable(reporter, str(error))
    except RefusalError as refusal:
        return report_refusal(reporter, refusal.kind, str(refusal))
    except BaseException as error:
        code = session.report_error(error)
        if isinstance(error, KeyboardInterrupt):
            pass_to_interpreter(error)
    if not session.fits.fit_recorded and reporter.in_own_process:
        _report_process(reporter)
        return code or _end_without_fit(session)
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


def _end_without_fit(session: Session) -> int:
    wrapper = session.fits
    if any(not t.daemon and t is not threading.current_thread() for t in threading.enumerate()):
        # One of them may yet call fit. This is how Python waits; `join` would hang on a pool.
        vars(threading)["_shutdown"]()
        if wrapper.fit_recorded:
            return 0
    reporter = wrapper.reporter
    with reporter.guard("The device was not checked"):
        try:
            wrapper.overrides.require_training(session.course.trainings)
            if wrapper.device_kind == "gpu" and wrapper.keras is not None:
                require_visible_gpu(backend_of(wrapper.keras))
        except RefusalError as refusal:
            return report_refusal(reporter, refusal.kind, str(refusal))
    if wrapper.take_over is None:
        session.notice_if_untimed()
    return 0
