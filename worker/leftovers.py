"""Delivers the runs that ended while the server was away, or whose worker was killed."""

import re
from contextlib import closing, suppress

from fitscope.connection import Connection, ServerError
from fitscope.recording.courier import Courier
from fitscope.recording.ownership import end_if_abandoned, own
from fitscope.recording.shipper import Shipper
from fitscope.settings import Settings
from fitscope.worker import delivery
from fitscope.worker.run_folder import RunFolder


def deliver_leftovers(settings: Settings, connection: Connection) -> None:
    for path in sorted(settings.make_folder("runs").iterdir()):
        if re.fullmatch(r"\w+-\d+", path.name):
            folder = RunFolder(path)
            # The journal is made under the lock, so a folder without one is still being set up.
            with suppress(BlockingIOError, FileNotFoundError, ServerError):
                if folder.journal.exists():
                    with own(folder.path, wait=False):
                        _deliver(settings, connection, folder)


def _deliver(settings: Settings, connection: Connection, folder: RunFolder) -> None:
    end_if_abandoned(folder.journal, "The run was interrupted: its worker was killed.")
    shipper = Shipper(connection, folder.journal, folder.run_id, folder.attempt)
    shipper.ship(hold_end=True)
    with closing(Courier(shipper)):  # It keeps the lease, since files can be large.
        # Also false when this server does not know the run, whose files must then not be lost.
        has_all_files = delivery.upload_files(connection, folder)
    shipper.ship()
    delivery.clear_away(settings, folder, keep_files=not has_all_files)
