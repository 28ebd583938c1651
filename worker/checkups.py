"""Runs the doctor at start and on request, whenever no run is on the machine."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from fitscope.doctor.chain import judge_facts
from fitscope.doctor.gather import gather
from fitscope.doctor.steps import Examiner, GaveWayError
from fitscope.errors import FitscopeError
from fitscope.probe.outbox import run_priority
from fitscope.recording.checkup import Checkup, CheckupState
from fitscope.recording.protocol import CheckupReport, HeartbeatReply

logger = logging.getLogger(__name__)

# Long enough for a first job to arrive, and to span the gap between two runs of a job.
_QUIET_SECONDS = 8
_POLL_SECONDS = 0.2


class Checkups:
    def __init__(self, home: Path, python: str, quiet_seconds: float = _QUIET_SECONDS) -> None:
        self._home, self._python, self._quiet_seconds = home, python, quiet_seconds
        self._lock = threading.Lock()
        self._state: CheckupState | None = "waiting"
        self._not_before = time.monotonic() + quiet_seconds
        self._is_busy = False
        self._request: float | None = None
        self._unsent: CheckupReport | None = None

    def report(self) -> CheckupReport:
        """For the next heartbeat."""
        with self._lock:
            return (self._unsent or CheckupReport()).model_copy(update={"state": self._state})

    def take_reply(self, sent: CheckupReport, reply: HeartbeatReply) -> None:
        with self._lock:
            self._is_busy = reply.busy
            if self._unsent and sent.result == self._unsent.result:
                self._unsent = None
            if reply.checkup_request not in (None, self._request):
                self._request, self._not_before = reply.checkup_request, 0
                self._state = self._state or "waiting"

    def work_until(self, stop: threading.Event) -> None:
        def must_give_way() -> bool:
            # The server also knows of runs in containers that do not share this one's locks.
            return stop.is_set() or self._is_busy or run_priority.has_run(self._home)

        while not stop.wait(_POLL_SECONDS):
            try:
                if self._state is None:
                    continue
                if must_give_way():
                    raise GaveWayError
                if time.monotonic() >= self._not_before:
                    self._check(must_give_way)
            except GaveWayError:
                self._state, self._not_before = "waiting", time.monotonic() + self._quiet_seconds
            except Exception as error:
                if not isinstance(error, FitscopeError | OSError):
                    logger.exception("The doctor failed")
                summary = f"The checkup could not be done: {error}"
                failure = Checkup(checked_at=time.time(), python=self._python, summary=summary)
                self._finish(failure, self._request)

    def _check(self, must_give_way: Callable[[], bool]) -> None:
        with run_priority.claim_for_checkup(self._home) as may_begin:
            if not may_begin:
                raise GaveWayError
            self._state, request = "running", self._request
            facts = gather(Examiner(self._python, must_give_way=must_give_way))
        self._finish(judge_facts(facts), request)

    def _finish(self, checkup: Checkup, request: float | None) -> None:
        with self._lock:
            self._unsent = CheckupReport(result=checkup, answers=request)
            # A request that came meanwhile may follow a repair, so it gets a checkup of its own.
            self._state = None if request == self._request else "waiting"
