"""Ships a journal in the background while its run goes on, whatever the server does."""

import logging
import threading

from fitscope.connection import ServerError
from fitscope.recording.protocol import StopReason
from fitscope.recording.shipper import Shipper

logger = logging.getLogger(__name__)

_IDLE_SECONDS = 0.5


class Courier:
    """Ships everything but the `end` event, which is the caller's to send."""

    def __init__(self, shipper: Shipper) -> None:
        self.stop_reason: StopReason | None = None
        """Set when the server wants the run stopped."""
        self._shipper = shipper
        self._wake = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._loop, name="courier", daemon=True)
        self._thread.start()

    def nudge(self) -> None:
        self._wake.set()

    def close(self, timeout: float | None = None) -> bool:
        """Returns whether the shipper is free for the caller to use."""
        self._closing = True
        self._wake.set()
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _loop(self) -> None:
        while not self._closing:
            self._wake.clear()
            try:
                self.stop_reason = self._shipper.ship(hold_end=True).stop or self.stop_reason
            except (ServerError, OSError) as error:
                logger.debug("The journal waits: %s", error)
            self._wake.wait(_IDLE_SECONDS)
