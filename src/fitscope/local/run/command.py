"""Runs a script here, as `python` would, and records it."""

import os
import select
import shlex
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fitscope import probe
from fitscope.errors import FitscopeError
from fitscope.interpreter import advise_on_missing_module, choose_interpreter
from fitscope.journal import outcome
from fitscope.local.delivery.folder import LocalFolder
from fitscope.local.run.child import Child
from fitscope.masking.secrets import Secrets
from fitscope.probe.launch.children import WARNED_VARIABLE
from fitscope.recording.labels import Labels
from fitscope.settings import load_settings

if TYPE_CHECKING:
    from fitscope.local.recorder import Recorder, Result
    from fitscope.workloads.notebook import Notebook

_IDLE_SECONDS = 0.05
_STOPPING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGKILL)


@dataclass(frozen=True)
class CommandLine:
    target: str
    """A script's path, or a module's name."""
    arguments: list[str]
    is_module: bool = False
    profile: bool = False

    @property
    def name(self) -> str:
        return self.target if self.is_module else Path(self.target).absolute().name

    def for_python(self) -> list[str]:
        return [*(["-m"] if self.is_module else []), self.target, *self.arguments]

    def for_probe(self) -> dict[str, Any]:
        spec = {"module" if self.is_module else "script": self.target, "args": self.arguments}
        return {**spec, "overrides": {"profile": True}} if self.profile else spec

    def for_record(self, secrets: Secrets) -> str:
        words = self.for_python()[: 1 + self.is_module] + secrets.hide_arguments(self.arguments)
        return shlex.join(words)[:2000]


def run_script(
    command: CommandLine, other_python: str | None, labels: Labels, *, for_report: bool = False
) -> tuple[int, "Result | None"]:
    """Returns the script's exit code, and its recording unless that failed."""
    python = choose_interpreter(other_python, _warn) or sys.executable
    unrecorded = [python, *command.for_python()]
    if not command.is_module and not os.path.exists(command.target):
        os.execv(python, unrecorded)  # Python has the message, and no run is made.
    notebook, path = _notebook_of(command), Path(command.target)
    try:
        settings = load_settings()
        folder = LocalFolder(settings, "command", command.name, labels=labels)
        in_its_folder = (
            {"script": path.resolve().name, **notebook.for_probe(path)} if notebook else {}
        )
        folder.write_spec(command.for_probe() | in_its_folder)
    except FitscopeError as error:
        if notebook:  # Python alone cannot run it.
            raise
        _warn(f"This run is not recorded. {error} (training goes on)")
        os.environ[WARNED_VARIABLE] = "1"  # A callback in the script will meet the same fault.
        os.execv(python, unrecorded)
    memory_kills = outcome.count_memory_kills()
    boot = [python, str(Path(probe.__file__).with_name("boot.py")), str(folder.spec)]
    child = Child(boot, path.resolve().parent if notebook else None)
    recorder = None
    try:
        # Imported only now: the script is already starting, and NumPy starts threads.
        from fitscope.local.recorder import Recorder
        from fitscope.probe.origin import describe_origin

        recorder = Recorder(settings, folder, child.process.pid, _warn, python)
        recorded = command.for_record(recorder.observer.secrets)
        recorder.observer.write("environment", values={"command": recorded})
        project = describe_origin(None if command.is_module else command.target)
        recorder.observer.write("environment", values=project)
        _relay_output(child, recorder)
    except Exception as error:
        _warn(f"Load and output are no longer recorded: {error!r} (training goes on)")
        _relay_output(child, None)
    exit_code = child.process.returncode
    try:
        ending = advise_on_missing_module(_describe_end(exit_code, folder, memory_kills), python)
        ending = notebook.name_cells(ending, path.resolve()) if notebook else ending
        return exit_code, recorder.finish(ending, for_report=for_report) if recorder else None
    except Exception as error:
        _warn(f"The run's recording could not be finished: {error!r}")
        return exit_code, None


def _notebook_of(command: CommandLine) -> "Notebook | None":
    if command.is_module or not command.target.lower().endswith(".ipynb"):
        return None
    from fitscope.workloads.notebook import open_notebook  # Slow to import, and rarely needed.

    notebook = open_notebook(Path(command.target))
    for note in notebook.notes if notebook else []:
        _warn(note)
    os.environ.setdefault("MPLBACKEND", "Agg")  # In Jupyter, too, plt.show() returns at once.
    return notebook


def _relay_output(child: Child, recorder: "Recorder | None") -> None:
    while child.process.poll() is None:
        sources = [relay for relay in child.relays if relay.is_open]
        for relay in select.select(sources, [], [], _IDLE_SECONDS)[0]:
            data = relay.pump()
            if recorder:
                recorder.add_output(data)
    for relay in child.relays:
        data = relay.drain()
        if recorder:
            recorder.add_output(data)


def _describe_end(exit_code: int, folder: LocalFolder, memory_kills: int | None) -> outcome.Outcome:
    ending = outcome.from_exit(exit_code, folder.journal, memory_kills)
    if -exit_code in _STOPPING_SIGNALS and ending["kind"] != "out_of_memory":
        cause = "Ctrl-C" if -exit_code == signal.SIGINT else signal.Signals(-exit_code).name
        ending |= outcome.failed("interrupted", f"The run was interrupted by {cause}.")
    return ending


def _warn(message: str) -> None:
    with suppress(OSError):
        print(f"fitscope: {message}", file=sys.stderr, flush=True)
