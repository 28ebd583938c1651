"""Work that a server does again and again in a thread, whatever goes wrong in it."""

import logging
import threading

logger = logging.getLogger(__name__)


class Service:
    failure: str
    """What the log says when a tick fails."""
    pause_seconds: float = 1
    first_pause_seconds: float = 0
    stop_seconds: float = 5
    """How long a server that is stopping waits for a tick."""

    def __init__(self, wake: threading.Event | None = None) -> None:
        self._wake = wake or threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._loop, name=type(self).__name__, daemon=True)

    def tick(self) -> None:
        raise NotImplementedError

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join(timeout=self.stop_seconds)

    def _loop(self) -> None:
        last_error = ""
        self._wake.wait(self.first_pause_seconds)
        while not self._stopping:
            self._wake.clear()
            try:
                self.tick()
                last_error = ""
            except Exception as error:
                if (cause := str(getattr(error, "orig", error))) != last_error:
                    logger.error("%s, and will keep trying: %s", self.failure, cause)
                last_error = cause
            self._wake.wait(0 if self._stopping else self.pause_seconds)
