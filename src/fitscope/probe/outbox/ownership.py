"""Who attends to a folder."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fitscope.probe.reporting.guarded_descriptor import GuardedDescriptor

_NODE_FILE = "node"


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


def mark_node(folder: Path) -> None:
    """For the other nodes of a cluster, which may share the folder but not its lock."""
    (folder / _NODE_FILE).write_bytes(b"\n".join(_names_of_node()))


def is_from_this_node(folder: Path) -> bool:
    try:
        names = (folder / _NODE_FILE).read_bytes().split(b"\n")
    except FileNotFoundError:  # An earlier version made it.
        return True
    return not set(names).isdisjoint(_names_of_node())


def _names_of_node() -> list[bytes]:
    """The host's name outlasts a restart, and its containers share the id of the boot."""
    names = [os.fsencode(os.uname().nodename)]
    with suppress(OSError):
        names.append(Path("/proc/sys/kernel/random/boot_id").read_bytes().strip())
    return names
