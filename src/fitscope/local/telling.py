"""Tells FITSCOPE_NOTIFY's destinations about a local run or job, with or without a server.

The journal names those that are told from here, so that a server leaves them out. A process that
is killed never names them for its end, and so a server tells that.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from fitscope.credentials import find_server_url, knows_server
from fitscope.journal.observer import Observer
from fitscope.local.journal_tail import JournalTail
from fitscope.notifications import endings
from fitscope.notifications.sender import sender_for
from fitscope.notifications.troubles import of_trouble
from fitscope.schemas import Run
from fitscope.settings import Settings

if TYPE_CHECKING:
    from fitscope.comparison import WholeJob

_LOOK_SECONDS = 1


class Teller:
    """For one run, or for one job and all its trials."""

    def __init__(self, settings: Settings, source: str) -> None:
        self._settings = settings
        self._sender = sender_for(settings.notify, source)
        self._told: set[str] = set()

    def follow(self, observer: Observer, tail: JournalTail) -> Callable[[], None]:
        """Tells of the run's troubles as they arise. Call the result before its end is written."""
        if not (destinations := self._sender.destination_ids):
            return lambda: None
        observer.write("told", about="troubles", destinations=destinations)
        ended, turn = threading.Event(), threading.Lock()

        def keep_looking() -> None:
            while not ended.wait(_LOOK_SECONDS):
                with turn, suppress(OSError):  # A journal that has gone is reported at the end.
                    self._look(tail)

        def stop() -> None:
            ended.set()
            with turn:
                self._look(tail)
            observer.write("told", about="end", destinations=destinations)

        threading.Thread(target=keep_looking, name="fitscope-troubles", daemon=True).start()
        return stop

    def tell_end_of_run(self, run: Run) -> None:
        if self._sender.destination_ids:
            self._sender.send(run.status, endings.of_run(run, self._server))

    def tell_end_of_job(self, job: "WholeJob", error: str | None = None) -> None:
        if self._sender.destination_ids:
            self._sender.send(job.status, endings.of_job(job, self._server, error))

    @property
    def _server(self) -> str | None:
        return find_server_url(self._settings) if knows_server(self._settings) else None

    def _look(self, tail: JournalTail) -> None:
        for trouble in (each for each in tail.find_troubles() if each not in self._told):
            if message := of_trouble(trouble, tail.to_run(), self._server):
                self._told.add(trouble)
                self._sender.send(trouble, message)
