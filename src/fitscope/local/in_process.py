"""A run that is recorded from inside its own process, for `Callback` and `record`."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fitscope.errors import FitscopeError
from fitscope.local import WARNED_VARIABLE
from fitscope.local.delivery.folder import LocalFolder
from fitscope.local.recorder import Recorder, Result
from fitscope.probe.origin import describe_origin
from fitscope.settings import load_settings


class InProcessRun:
    """Nothing here raises: a fault costs measurements and one warning, never the training."""

    def __init__(self, name: str | None) -> None:
        self.id: str | None = None
        self.accounting = False
        self._recorder: Recorder | None = None
        self._pid = os.getpid()
        self._has_warned = WARNED_VARIABLE in os.environ
        with self._guard("This run is not recorded"):
            settings = load_settings()
            folder = LocalFolder(settings, "callback", str(name or _default_name()))
            try:
                self._recorder = Recorder(settings, folder, self._pid, self._warn, sys.executable)
            except BaseException:
                folder.remove()
                raise
            self.id, self.accounting = folder.run_id, settings.accounting
            script = None if _kernel() else getattr(sys.modules["__main__"], "__file__", None)
            self.write("environment", values=describe_origin(script))

    def write(self, event_type: str, /, **fields: Any) -> None:
        if recorder := self._recorder:
            with self._guard("Measurements are being lost"):
                recorder.observer.write(event_type, **fields)
            if error := recorder.observer.write_error:
                self._warn(f"Measurements are being lost: {error}")

    def finish(self, failure: Mapping[str, Any] | None) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder is None or os.getpid() != self._pid:
            return
        with self._guard("The run's summary cannot be shown"):
            ending = {"status": "failed", **failure} if failure else {"status": "succeeded"}
            _show(recorder.finish(ending))

    @contextmanager
    def _guard(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._warn(
                f"{consequence}: {error if isinstance(error, FitscopeError) else repr(error)}"
            )

    def _warn(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            with suppress(Exception):
                print(f"fitscope: {message} (training goes on)", file=sys.stderr)


def _kernel() -> Any:
    """IPython's shell, if this is a notebook."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def _default_name() -> str:
    if shell := _kernel():
        places = (shell.user_ns.get(name) for name in ("__session__", "__vsc_ipynb_file__"))
        return Path(next(filter(None, places), "notebook")).name
    return Path(getattr(sys.modules["__main__"], "__file__", None) or "python").name


def _show(result: Result) -> None:
    summary = result.summary
    if _kernel():
        forms = {"text/html": summary.to_html(), "text/plain": summary.to_text()}
        sys.modules["IPython.display"].display(forms, raw=True)
    else:
        print(summary.to_text(), file=sys.stderr)
