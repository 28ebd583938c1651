"""Finds the environment that a job names. Nothing of it is run here, outside the confinement."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fitscope.worker.confinement.rules import is_within
from fitscope.workloads.faults import SetupError, listed, named
from fitscope.workloads.worker_places import is_on_worker


def find_python(given: str, hidden: Sequence[str]) -> Path:
    """`given` is an environment's folder, its interpreter, or its name. Raises SetupError."""
    path = Path(os.path.expanduser(given)) if is_on_worker(given) else _find_by_name(given)
    if is_within(os.path.realpath(path), hidden):
        raise SetupError(f"The worker hides {named(given)} from jobs, so it cannot be used.")
    # Not resolved: a virtual environment's python is a link, and is known by the link's place.
    python = path / "bin/python" if os.path.isdir(path) else path
    is_program = os.path.isfile(python) and os.access(python, os.X_OK)
    if not (is_program and python.name.startswith("python")):
        raise SetupError(
            f"There is no Python at {named(given)} on the worker that took this run. Name an "
            "environment's folder or its interpreter, and a device whose machine has it."
        )
    return python


def _find_by_name(name: str) -> Path:
    """Where conda, mamba and virtualenvwrapper keep theirs."""
    places: list[Path] = []
    with suppress(OSError):
        known = Path(os.path.expanduser("~/.conda/environments.txt")).read_bytes()
        places += (Path(os.fsdecode(line)) for line in known.splitlines() if line)
    with suppress(OSError):
        places += Path(os.path.expanduser(os.getenv("WORKON_HOME", "~/.virtualenvs"))).iterdir()
    usable = {each.name: each for each in reversed(places) if os.path.exists(each / "bin/python")}
    if name not in usable:
        others = f"It has {listed(sorted(usable))}. " if usable else ""
        raise SetupError(
            f"The worker that took this run has no environment named {named(name)}. {others}"
            "You can also give an environment's whole path."
        )
    return usable[name]
