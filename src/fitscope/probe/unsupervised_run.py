"""A run that the training process makes for itself, where no runner supervises it."""

from __future__ import annotations

import os
import sys
import threading
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar

from fitscope import __version__
from fitscope.errors import FitscopeError
from fitscope.probe.hangs.watch import HangWatch
from fitscope.probe.launch import failures
from fitscope.probe.launch.children import SUPERVISED_VARIABLE, WARNED_VARIABLE
from fitscope.probe.lines.sampler import ScriptSampler
from fitscope.probe.origin import describe_origin
from fitscope.probe.outbox.data_folder import CALIBRATION, find_home
from fitscope.probe.outbox.labels import fit_labels
from fitscope.probe.reporting.reporter import Reporter, say
from fitscope.switches import SWITCH_WORDS

if TYPE_CHECKING:
    from fitscope.probe.outbox.lasting_folder import LastingFolder

_NOT_SAMPLED = "The load was not sampled, because {}."


class UnsupervisedRun:
    """It never raises. Where no run can be made, it warns and records nothing.

    The journal needs only the standard library. With fitscope's dependencies, a watcher also
    samples the load, delivers the run as it goes, and shows the summary.
    """

    _unavailable = Reporter(None)  # shared, since a reporter prints only its first warning
    _latest: ClassVar[UnsupervisedRun | None] = None
    _of_thread = threading.local()

    def __init__(self, name: Any, tags: Any, note: Any) -> None:
        self.id: str | None = None
        self.reporter = Reporter(None)
        self.sampler: ScriptSampler | None = None
        self.calibration_folder: str | None = None
        self.has_ended = False
        self._folder: LastingFolder | None = None
        self._watcher: Any = None
        self._writing = threading.Lock()
        UnsupervisedRun._latest = self._of_thread.run = self
        if SUPERVISED_VARIABLE in os.environ:
            self._unavailable.warn(
                "This process is not recorded: a queued run or a trial records only the script's "
                "own. Use `fitscope run` to record both."
            )
            return
        try:
            self._begin(name, tags, note)
        except Exception as error:
            if WARNED_VARIABLE not in os.environ:
                self.reporter.warn(f"This run is not recorded: {_reason(error)}")

    @classmethod
    def latest(cls) -> UnsupervisedRun | None:
        """The calling thread's own comes first, since threads may train side by side."""
        return getattr(cls._of_thread, "run", cls._latest)

    def _begin(self, name: Any, tags: Any, note: Any) -> None:
        # Late, because its locks need POSIX, and importing `Callback` must work anywhere.
        from fitscope.probe.outbox.lasting_folder import LastingFolder

        watching = _import_watching()  # first, since that takes time which is not the run's
        home, labels = find_home(), fit_labels(name, tags, note, say)
        script = None if _kernel() else getattr(sys.modules["__main__"], "__file__", None)
        folder = self._folder = LastingFolder(home, _name_of(script), labels, say)
        self.id, self.reporter = folder.run_id, Reporter(folder.writer)
        if _is_on("FITSCOPE_CALIBRATE"):
            self.calibration_folder = str(home / CALIBRATION)
        self._watch(folder, watching)
        with self.reporter.guard("The project was not recorded"):
            values = {"fitscope": __version__, **describe_origin(script)}
            self.reporter.write("environment", values=values)
        if _is_on("FITSCOPE_ACCOUNTING"):
            self.sampler = ScriptSampler(self.reporter)
        with self.reporter.guard("A hang would not have been noticed"):
            seconds = float(os.environ.get("FITSCOPE_HANG_SECONDS") or 0)
            HangWatch(self.reporter, seconds, with_text=self.sampler is not None)

    def _watch(self, folder: LastingFolder, watching: ModuleType | str) -> None:
        if isinstance(watching, str):
            self.reporter.notice(_NOT_SAMPLED.format(watching[:300]))
            return
        try:
            self._watcher = watching.Watcher(folder, self.reporter.warn)
            folder.send = self._watcher.send_again
        except Exception as error:
            if WARNED_VARIABLE not in os.environ:
                self.reporter.warn(
                    f"The load is not sampled, and nothing is sent: {_reason(error)}"
                )
            self.reporter.notice(_NOT_SAMPLED.format("the sampler could not start"))

    def write_at_any_time(self, event_type: str, /, **fields: Any) -> None:
        """Unlike the reporter, it goes on after the run's end. Then it may raise OSError."""
        with self._writing:
            if not self.has_ended:
                self.reporter.write(event_type, **fields)
                return
        if self._folder is not None:
            self._folder.write_after_end(event_type, **fields)

    def finish(self, error: BaseException | None) -> None:
        if error is None or not failures.is_failure(error):
            self._finish({"status": "succeeded"})
            return
        failure = {"kind": "script_error", "message": type(error).__name__, "traceback": None}
        with self.reporter.guard("The reason for the failure was not recorded"):
            failure = _without_secrets(failures.failure_fields(error), failure)
        self._finish({"status": "failed", **failure})

    def interrupt(self, message: str) -> None:
        self._finish({"status": "failed", "kind": "interrupted", "message": message})

    def _finish(self, ending: dict[str, Any]) -> None:
        if self.sampler is not None:
            self.sampler.stop()
        folder, watcher, self._watcher = self._folder, self._watcher, None
        if folder is None or self.has_ended or not self.reporter.in_own_process:
            return
        folder.make_room()
        with self._writing:
            self.has_ended = True
            self.reporter.close()
        try:
            if watcher is None:
                _leave_in_outbox(folder, ending)
            else:
                _show(watcher.finish(ending))
        except Exception as error:
            self.reporter.warn(f"The run's summary cannot be shown: {_reason(error)}")


def _leave_in_outbox(folder: LastingFolder, ending: dict[str, Any]) -> None:
    try:
        folder.writer.write("end", **ending)
    finally:
        folder.release()
    say(
        f"Run {folder.run_id} is saved in {folder.path}. Where fitscope is installed, "
        "`fitscope serve` shows it, and `fitscope sync` sends it to a server."
    )


def _without_secrets(failure: dict[str, Any], bare: dict[str, Any]) -> dict[str, Any]:
    """Masking needs Python 3.11. An error may quote a secret, so an older one keeps its type."""
    if sys.version_info < (3, 11):
        return {**bare, "kind": failure["kind"]}
    secrets = import_module("fitscope.masking.secrets").Secrets()
    secrets.learn_variables(os.environ)
    return dict(secrets.hide_data(failure))


def _import_watching() -> ModuleType | str:
    """By name, since it needs libraries and a Python that the probe does without. Or why not."""
    try:
        return import_module("fitscope.local.in_process")
    except Exception as error:
        return f"fitscope is not fully installed here ({type(error).__name__}: {error})"


def _is_on(variable: str) -> bool:
    return SWITCH_WORDS.get(os.environ.get(variable, "").lower(), True)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, FitscopeError) else repr(error)


def _kernel() -> Any:
    """IPython's shell, if this is a notebook."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def _name_of(script: str | None) -> str:
    if shell := _kernel():
        places = (shell.user_ns.get(name) for name in ("__session__", "__vsc_ipynb_file__"))
        return Path(next(filter(None, places), "notebook")).name
    return Path(script or "python").name


def _show(summary: Any) -> None:
    if _kernel():
        forms = {"text/html": summary.to_html(), "text/plain": summary.to_text()}
        sys.modules["IPython.display"].display(forms, raw=True)
    else:
        print(summary.to_text(), file=sys.stderr)
