"""Samples, delivers and sums up a run of `Callback` or `record`, from inside its own process."""

import os
import sys
from collections.abc import Callable

from fitscope.connection import ServerError
from fitscope.findings.report import Summary
from fitscope.journal.outcome import Outcome
from fitscope.local.recorder import Recorder
from fitscope.probe.outbox.folder import OutboxFolder
from fitscope.settings import load_settings


class Watcher:
    def __init__(self, folder: OutboxFolder, warn: Callable[[str], None]) -> None:
        self._recorder = Recorder(load_settings(), folder, os.getpid(), warn, sys.executable)

    def finish(self, ending: Outcome) -> Summary:
        return self._recorder.finish(ending).summary

    def send_again(self) -> bool:
        """Sends what was written after the run's end. False if it must wait for a server."""
        try:
            self._recorder.uplink.ship()
        except (ServerError, OSError):
            return False
        return True
