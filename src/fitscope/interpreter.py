"""Finds the Python that scripts run in."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fitscope.errors import FitscopeError

_OLDEST = (3, 9)
_IN_FOLDER = ("bin/python", "Scripts/python.exe", "python.exe")
_KINDS = {"VIRTUAL_ENV": "virtual", "CONDA_PREFIX": "conda"}
_ASK_VERSION = "import sys; print('fitscope %d %d' % sys.version_info[:2])"
_ASK_FRAMEWORK = (
    "import sys; del sys.path[0]; from importlib.util import find_spec; "
    "print(any(map(find_spec, ['keras', 'tensorflow', 'jax', 'torch'])))"
)


def choose_interpreter(given: str | None, say: Callable[[str], None]) -> str | None:
    """For a command that stands in for `python`: the one named, or else the active environment's.

    Returns None for fitscope's own.
    """
    if named := find_interpreter(given):
        return named
    if not (active := _active_environment(say)):
        return None
    kind, folder = active
    is_own = folder.samefile(sys.prefix)
    # Conda activates its base in every shell, so that says nothing of where a script should run.
    is_base = kind == "conda" and os.environ.get("CONDA_DEFAULT_ENV") == "base"
    if is_base and not is_own and not _has_framework(folder):
        say(f"Using fitscope's own environment, {sys.prefix}, since conda's base has no Keras.")
        return None
    say(f"Using the active {kind} environment, {folder}.")
    return None if is_own else find_interpreter(str(folder))


def advise_on_missing_module(ending: dict[str, Any], python: str) -> dict[str, Any]:
    """`ending` has the fields of a local run's `end` event."""
    if not (ending.get("message") or "").startswith("ModuleNotFoundError"):
        return ending
    advice = (
        f"The script ran with {python}. Install the package there, or activate the script's own "
        "environment, or name it with --python."
    )
    return ending | {"message": f"{ending['message'].rstrip('.')}. {advice}"}


def find_interpreter(given: str | None) -> str | None:
    """`given` is an interpreter, a name on the PATH or an environment's folder.

    Returns None if neither it nor FITSCOPE_PYTHON names one.
    """
    if not (given := given or os.environ.get("FITSCOPE_PYTHON")):
        return None
    path = os.path.expanduser(given)
    found = _python_in(path) if os.path.isdir(path) else shutil.which(path)
    if found is None:
        raise FitscopeError(
            f"There is no Python at {given}. Name an interpreter, such as .venv/bin/python, "
            "or an environment's folder."
        )
    # Not resolved: a virtual environment's python is a link, and is known by the link's place.
    interpreter = os.path.abspath(found)
    if (version := _ask_version(interpreter)) < _OLDEST:
        raise FitscopeError(f"{given} is Python {version[0]}.{version[1]}. Use 3.9 or later.")
    return interpreter


def _active_environment(say: Callable[[str], None]) -> tuple[str, Path] | None:
    """Its kind and its folder. Of two that are active, the PATH decides, as for `python`."""
    on_path = Path(shutil.which("python") or "/").absolute().parent.parent
    active = []
    for variable, kind in _KINDS.items():
        if (folder := os.environ.get(variable)) and _python_in(folder):
            active.append((kind, Path(folder).absolute()))
        elif folder:
            say(f"{variable} is ignored, because there is no Python in {folder}.")
    if not active and _python_in(str(on_path)) and (on_path / "pyvenv.cfg").exists():
        return None if on_path.samefile(sys.prefix) else ("virtual", on_path)
    return min(active, key=lambda each: not each[1].samefile(on_path), default=None)


def _python_in(folder: str) -> str | None:
    found = (shutil.which(os.path.join(folder, each)) for each in _IN_FOLDER)
    return next(filter(None, found), None)


def _has_framework(folder: Path) -> bool:
    return _ask(str(_python_in(str(folder))), "-c", _ASK_FRAMEWORK).endswith(b"True")


def _ask_version(interpreter: str) -> tuple[int, int]:
    try:
        major, minor = (
            _ask(interpreter, "-S", "-c", _ASK_VERSION).rpartition(b"fitscope")[2].split()
        )
        return int(major), int(minor)
    except ValueError:
        raise FitscopeError(f"{interpreter} does not run as a Python interpreter.") from None


def _ask(*command: str) -> bytes:
    """What it prints, or nothing if it cannot run."""
    try:
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return b""
    return answer.stdout.strip()
