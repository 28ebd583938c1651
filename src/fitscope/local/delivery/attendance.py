"""Whether a run in the outbox may still be going, here or on another node that shares the folder.

Many clusters' file systems keep a lock only among the processes of one node.
"""

import time
from pathlib import Path

from fitscope.probe.outbox.ownership import is_from_this_node, own

KILLED = "The run was interrupted: its process was killed."
SILENT = "The run was interrupted: its process stopped writing."
_SILENT_SECONDS = 600


def quiet_seconds(journal: Path) -> float:
    return time.time() - journal.stat().st_mtime


def why_unattended(journal: Path) -> str | None:
    """For a journal with no end: the error to show, or None while its run may be going."""
    if not is_from_this_node(journal.parent):
        return SILENT if quiet_seconds(journal) > _SILENT_SECONDS else None
    try:
        with own(journal.parent, wait=False):
            return KILLED
    except BlockingIOError:
        return None
