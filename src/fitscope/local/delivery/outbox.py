"""Delivers the journals of local runs that ended while no server took them."""

import logging
import shutil
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from fitscope.connection import Connection, ServerError
from fitscope.journal.ownership import end_if_abandoned
from fitscope.journal.reader import find_last
from fitscope.journal.shipper import Shipper
from fitscope.local.delivery.attendance import KILLED, SILENT, quiet_seconds
from fitscope.probe.outbox.folder import JOURNAL
from fitscope.probe.outbox.ownership import is_from_this_node, own
from fitscope.recording.events import EndEvent
from fitscope.settings import Settings

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1
# Another node's run reads its journal once more after its end, and its job may be suspended.
_ENDED_ELSEWHERE_SECONDS, _LOST_ELSEWHERE_SECONDS = 60, 24 * 3600

Following = dict[Path, tuple[Shipper, int]]
"""The journals of other nodes' runs, each with its size when it was last sent."""


def deliver_outbox(
    settings: Settings, connection: Connection, following: Following | None = None
) -> list[str]:
    """Returns the ids of the runs delivered. Raises ServerError if the server takes nothing."""
    delivered, following = [], {} if following is None else following
    for journal in _oldest_first(settings.outbox):
        folder = journal.parent
        # Its run is still going, or another process has just delivered it.
        with suppress(BlockingIOError, FileNotFoundError), own(folder, wait=False):
            is_here = is_from_this_node(folder)
            if not is_here and _may_be_in_use(journal):
                delivered += [folder.name] * _follow(journal, connection, following)
                continue
            followed = following.pop(journal, None)
            shipper, _ = followed or _from_start(journal, connection)
            end_if_abandoned(journal, KILLED if is_here else SILENT)
            if _is_taken(shipper):
                journal.unlink()  # First, since a reader may be adding its checkpoint.
                shutil.rmtree(folder, ignore_errors=True)
                delivered.append(folder.name)
            else:  # Set aside, so that it holds up no other and is not lost.
                folder.rename(settings.make_folder("kept") / folder.name)
                logger.warning("The server would not take run %s. It is in kept/.", folder.name)
    return delivered


def _from_start(journal: Path, connection: Connection) -> tuple[Shipper, int]:
    return Shipper(connection, journal, journal.parent.name, 1), 0


def _is_taken(shipper: Shipper) -> bool:
    try:
        return not shipper.ship().deleted
    except ServerError as error:
        if error.status not in (413, 422):
            raise
        return False


def _may_be_in_use(journal: Path) -> bool:
    quiet = quiet_seconds(journal)
    if not _ENDED_ELSEWHERE_SECONDS < quiet < _LOST_ELSEWHERE_SECONDS:
        return quiet <= _ENDED_ELSEWHERE_SECONDS
    return not _has_ended(journal, journal.stat().st_size)


@lru_cache(maxsize=1000)  # A server asks every second.
def _has_ended(journal: Path, size: int) -> bool:
    return find_last(journal, EndEvent) is not None


def _follow(journal: Path, connection: Connection, following: Following) -> bool:
    """Sends only news, so that the server can tell when the run falls silent."""
    shipper, sent = following.get(journal) or _from_start(journal, connection)
    size = journal.stat().st_size
    is_sent = size > sent and _is_taken(shipper)
    following[journal] = shipper, size
    return is_sent


def deliver_until(settings: Settings, stop: threading.Event) -> None:
    """For the thread of a server or a worker."""
    connection, last_error, following = None, "", Following()
    while not stop.is_set():
        try:
            if _oldest_first(settings.outbox):
                connection = connection or Connection.from_settings(settings)
                deliver_outbox(settings, connection, following)
        except (ServerError, OSError) as error:
            if str(error) != last_error and not stop.is_set():
                logger.warning("Local runs wait in %s: %s", settings.outbox, error)
            last_error = str(error)
        stop.wait(_POLL_SECONDS)


def _oldest_first(outbox: Path) -> list[Path]:
    """A journal is made under its folder's lock, so a folder without one is still being set up."""
    made = {}
    for journal in outbox.glob(f"*/{JOURNAL}"):
        with suppress(FileNotFoundError):
            made[journal] = journal.stat().st_mtime
    return sorted(made, key=made.__getitem__)
