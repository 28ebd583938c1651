"""A local run's way to a server, which may start, move or stop while the run goes on."""

import threading
from collections.abc import Callable
from contextlib import suppress

from fitscope.connection import Connection, ServerError
from fitscope.credentials import find_server_url, find_token, knows_server
from fitscope.journal.shipper import Shipper
from fitscope.local.delivery.outbox import deliver_outbox
from fitscope.probe.outbox.folder import OutboxFolder
from fitscope.recording.protocol import Receipt
from fitscope.settings import Settings

WAITS_FOR_SERVE = "It appears in the dashboard when you start `fitscope serve`."

_SAVED_FOR_LATER = "It is saved, and appears in the dashboard once a server takes it."
_TIMEOUT_SECONDS = 10

_Outcome = tuple[str | None, str | None]
"""A run's link, or else what became of it."""


class _NoServerError(ServerError):
    """No server was named, and none is running from this data folder."""


class Uplink:
    def __init__(
        self, settings: Settings, folder: OutboxFolder, *, in_script: bool = False
    ) -> None:
        self._settings, self.folder, self._in_script = settings, folder, in_script
        self.connection: Connection | None = None
        self._address: tuple[str, str | None] | None = None
        self._shipper: Shipper | None = None
        self._outcome: _Outcome = None, f"The server is slow to answer. {_SAVED_FOR_LATER}"

    def ship(self, *, hold_end: bool = False) -> Receipt:
        if not knows_server(self._settings):
            raise _NoServerError("No server is running.")
        address = find_server_url(self._settings), find_token(self._settings)
        if self._shipper is None or address != self._address:
            self.close()
            self._address, self.connection = address, Connection(*address, _TIMEOUT_SECONDS)
            if self._in_script:  # It may close an idle socket, and give its number to a file.
                self.connection.http.headers["Connection"] = "close"
            self._shipper = Shipper(self.connection, self.folder.journal, self.folder.run_id, 1)
        return self._shipper.ship(hold_end=hold_end)

    def finish(self, seconds: float, first: Callable[[], None] = lambda: None) -> _Outcome:
        """Sends the ended run from a thread, so that a server that hangs costs only `seconds`."""
        thread = threading.Thread(target=self._send_all, args=(first,), name="fitscope-delivery")
        thread.daemon = True
        thread.start()
        thread.join(seconds)
        return self._outcome

    def _send_all(self, first: Callable[[], None]) -> None:
        try:
            first()
            is_deleted = self.ship().deleted
        except _NoServerError:
            self._outcome = None, WAITS_FOR_SERVE
        except (ServerError, OSError) as error:
            self._outcome = None, f"{error} {_SAVED_FOR_LATER}"
        else:
            self.folder.remove()
            if is_deleted:
                self._outcome = None, "It was deleted from the dashboard."
            elif connection := self.connection:
                self._outcome = f"{connection.url}/runs/{self.folder.run_id}", None
                with suppress(ServerError, OSError):
                    deliver_outbox(self._settings, connection)
        finally:
            self.folder.release()
            if not self._in_script:  # There it holds no socket, and `fitscope.log` may send more.
                self.close()

    def close(self) -> None:
        if self.connection:
            self.connection.close()
