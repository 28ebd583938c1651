"""Delivers the runs that ended while the server was away, or whose worker was killed."""

import logging
import os
import time
from collections import Counter
from contextlib import closing, suppress

from fitscope.connection import Connection, ServerError
from fitscope.journal.background_shipper import BackgroundShipper
from fitscope.journal.ownership import end_if_abandoned
from fitscope.journal.reader import find_last
from fitscope.journal.shipper import Shipper
from fitscope.probe.outbox.ownership import own
from fitscope.probe.reporting.journal import JournalWriter
from fitscope.recording.events import EndEvent
from fitscope.recording.protocol import is_attempt_name
from fitscope.settings import Settings
from fitscope.worker.files import delivery
from fitscope.worker.files.rejected_files import RejectedFiles
from fitscope.worker.files.run_folder import RunFolder

logger = logging.getLogger(__name__)

_MOST_TRIES = 3
"""Of sending files to a server that does take events. Each try holds the run's device."""
_SET_UP_SECONDS = 3600


class UndeliveredRuns:
    def __init__(self, settings: Settings, connection: Connection) -> None:
        self._settings, self._connection = settings, connection
        self._rejected = RejectedFiles(settings)
        self._tries: Counter[str] = Counter()

    def deliver(self) -> None:
        with suppress(ServerError):
            self._rejected.reconcile(self._connection)  # First, since it may free a full disk.
        for path in sorted(self._settings.make_folder("runs").iterdir()):
            if is_attempt_name(path.name):
                try:
                    self._attend(RunFolder(path))
                except (OSError, ServerError) as error:  # It must not hold up the others.
                    logger.debug("%s waits: %s", path.name, error)

    def _attend(self, folder: RunFolder) -> None:
        # The journal is made under the lock, so a new folder without one is still being set up.
        if folder.journal.exists():
            with own(folder.path, wait=False):
                self._deliver(folder)
        elif time.time() - folder.path.stat().st_mtime > _SET_UP_SECONDS:
            with own(folder.path, wait=False):
                folder.remove()

    def _deliver(self, folder: RunFolder) -> None:
        if not find_last(folder.journal, EndEvent) and (notice := delivery.mark_unfinished(folder)):
            self._add_notice(folder, notice)
        with suppress(OSError):  # On a full disk, the lease's end does it.
            end_if_abandoned(folder.journal, "The run was interrupted: its worker was killed.")
        shipper = Shipper(self._connection, folder.journal, folder.run_id, folder.attempt)
        shipper.ship(hold_end=True)
        self._tries[folder.path.name] += 1
        is_last_try = self._tries[folder.path.name] >= _MOST_TRIES
        with closing(BackgroundShipper(shipper)):  # It keeps the lease, since files can be large.
            # Also false when this server does not know the run, whose files must then not be lost.
            has_all_files = delivery.upload_files(
                self._settings, self._connection, folder, is_last_try=is_last_try
            )
        shipper.ship()
        delivery.clear_away(self._settings, folder, keep_files=not has_all_files)
        del self._tries[folder.path.name]

    def _add_notice(self, folder: RunFolder, message: str) -> None:
        before = folder.journal.stat()
        with suppress(OSError), closing(JournalWriter(folder.journal)) as journal:
            journal.write("notice", message=message, time=before.st_mtime)
            os.utime(folder.journal, (before.st_atime, before.st_mtime))  # It dates the run's end.
