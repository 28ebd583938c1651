"""Runs come first: a worker's checkup stops as soon as one starts from the same data folder.

The locks have a folder of their own, so that a machine's containers can share it and nothing else.
"""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from fitscope.probe.reporting.guarded_descriptor import GuardedDescriptor

_RUNS, _DOCTOR = "locks/runs", "locks/doctor"
_PATIENCE_SECONDS = 6  # A killed process can take seconds to leave a GPU.
_GLANCE_SECONDS = 0.005
_FLAGS = os.O_WRONLY | os.O_APPEND | os.O_CREAT


@contextmanager
def claim_for_run(home: Path) -> Iterator[None]:
    """Waits until a checkup in progress has been ended. No fault here may stop the run."""
    with ExitStack() as held:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with suppress(OSError):
            # Never blocking: a worker that was suspended may hold either lock for ever.
            while not held.enter_context(_lock(home / _RUNS, fcntl.LOCK_SH)) and _wait(deadline):
                pass
            while _is_held(home / _DOCTOR, fcntl.LOCK_SH) and _wait(deadline):
                pass
        yield


@contextmanager
def claim_for_checkup(home: Path) -> Iterator[bool]:
    """Whether it may begin. It must then keep asking `has_run`."""
    with _lock(home / _DOCTOR, fcntl.LOCK_EX) as is_ours:
        yield is_ours and not has_run(home)


def has_run(home: Path) -> bool:
    if not _is_held(home / _RUNS, fcntl.LOCK_EX):
        return False
    time.sleep(_GLANCE_SECONDS)  # Another container's worker holds it while it asks the same.
    return _is_held(home / _RUNS, fcntl.LOCK_EX)


def _wait(deadline: float) -> bool:
    time.sleep(_GLANCE_SECONDS)
    return time.monotonic() < deadline


def _is_held(path: Path, kind: int) -> bool:
    with _lock(path, kind) as is_ours:
        return not is_ours


@contextmanager
def _lock(path: Path, kind: int) -> Iterator[bool]:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    # With a callback, this is the script's own process.
    with closing(GuardedDescriptor(os.open(path, _FLAGS, 0o666), path, _FLAGS)) as file:
        is_ours = False
        with suppress(BlockingIOError):
            fcntl.flock(file, kind | fcntl.LOCK_NB)
            is_ours = True
        if not is_ours:
            file.close()
        try:
            yield is_ours
        finally:
            if file.is_held:
                fcntl.flock(file, fcntl.LOCK_UN)  # A forked child may have a copy of the file.
