"""Who attends to a folder."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fitscope.probe.reporting.guarded_descriptor import GuardedDescriptor


@contextmanager
def own(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """The system lets go if the owner dies. Without `wait`, it may raise BlockingIOError."""
    held = GuardedDescriptor(os.open(folder, os.O_RDONLY), folder, os.O_RDONLY)
    try:
        fcntl.flock(held, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        if held.is_held:
            fcntl.flock(held, fcntl.LOCK_UN)  # A forked child may have a copy of the descriptor.
        held.close()
