"""Offers queued runs to free devices, and takes back the runs of workers that fell silent.

It works from SQL alone, so a lost message or a restart costs only a wait.
"""

import logging
import threading
import time
from functools import cached_property
from typing import TYPE_CHECKING

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from fitscope.app import devices, ingest
from fitscope.app.context import Context
from fitscope.app.judging import Judging
from fitscope.app.queue import placement
from fitscope.app.store.tables import RunRow

if TYPE_CHECKING:
    from fitscope.app.queue.publisher import Publisher

logger = logging.getLogger(__name__)

OFFER_SECONDS = 10
_TICK_SECONDS = 1
_LONGEST_TICK_SECONDS = 5
_TIDY_SECONDS = 60


class Dispatcher:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._judging = Judging(context)
        self._stopping = False
        self._thread = threading.Thread(target=self._loop, name="dispatcher", daemon=True)
        self._listening_since = self._ticked_at = time.time()
        self._tidied_at = 0.0
        self._online: set[str] = set()
        self._last_error = ""

    @cached_property
    def publisher(self) -> "Publisher":
        from fitscope.app.queue.publisher import Publisher  # An idle server needs no Celery.

        return Publisher(self._context.settings)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._context.queue_changed.set()
        self._thread.join(timeout=5)

    def tick(self) -> None:
        now = time.time()
        if now - self._ticked_at > _LONGEST_TICK_SECONDS:
            # The machine slept or the database was away: workers had nobody to talk to.
            self._listening_since = now
        self._expire_leases(now)
        self._ticked_at = now
        if now - self._tidied_at > _TIDY_SECONDS:
            self._tidied_at = now
            devices.forget_old_samples(self._context)
        self._publish(self._choose_offers(now))
        self._judging.catch_up()

    def _loop(self) -> None:
        while not self._stopping:
            self._context.queue_changed.clear()
            try:
                self.tick()
                self._last_error = ""
            except Exception as error:
                if str(error) != self._last_error:
                    logger.error("Cannot hand out runs, and will keep trying: %s", error)
                self._last_error = str(error)
            self._context.queue_changed.wait(_TICK_SECONDS)

    def _expire_leases(self, now: float) -> None:
        deadline = now - self._context.settings.lease_seconds
        if self._listening_since > deadline:
            return
        silent = select(RunRow.id).where(RunRow.status == "running", RunRow.heard_at < deadline)
        with self._context.database.read() as session:
            run_ids = session.scalars(silent).all()
        for run_id in run_ids:
            ingest.give_up(self._context, run_id, unless_heard_since=deadline)

    def _choose_offers(self, now: float) -> list[tuple[str, str]]:
        with self._context.database.write() as session:
            known = devices.all_rows(session)
            online = [device for device in known if devices.is_online(device)]
            self._announce_change(session, {device.id for device in online})
            waiting = select(RunRow).where(RunRow.status == "queued").order_by(RunRow.key)
            on_offer = RunRow.offered_at.between(now - OFFER_SECONDS, now + OFFER_SECONDS)
            offered = {run.id: run.offered_to for run in session.scalars(waiting.where(on_offer))}
            taken = {*devices.occupants(session), *offered.values()}
            busy = [device for device in known if device.id in taken]
            with session.scalars(waiting.execution_options(yield_per=20)) as rows:
                queue = (run for run in rows if run.id not in offered)
                offers = [(run.id, each.id) for run, each in placement.place(queue, online, busy)]
            for run_id, device_id in offers:
                still_queued = update(RunRow).where(RunRow.id == run_id, RunRow.status == "queued")
                session.execute(still_queued.values(offered_to=device_id, offered_at=now))
        return offers

    def _announce_change(self, session: Session, online: set[str]) -> None:
        if self._online - online:
            self._context.hub.announce(session, "devices")
        self._online = online

    def _publish(self, offers: list[tuple[str, str]]) -> None:
        broker_down = self._context.broker_down
        try:
            if broker_down.is_set():
                self.publisher.check()
            for run_id, device_id in offers:
                self.publisher.offer(run_id, device_id)
        except Exception:
            broker_down.set()
            raise
        broker_down.clear()
