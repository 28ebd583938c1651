"""What a queued run is waiting for."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.app import devices
from fitscope.app.queue import placement
from fitscope.app.store.tables import RunRow


class Queue:
    def __init__(self, session: Session) -> None:
        keys = select(RunRow.key).where(RunRow.status == "queued").order_by(RunRow.key)
        self._places = {key: place for place, key in enumerate(session.scalars(keys), start=1)}
        known = devices.all_rows(session)
        self._online = [device for device in known if devices.is_online(device)]
        local = select(RunRow.device_id).where(RunRow.status == "running", RunRow.job_id.is_(None))
        held = set(session.scalars(local))
        self._held = [device for device in known if device.id in held]

    def position(self, run: RunRow) -> int:
        return self._places[run.key]

    def hitch(self, run: RunRow) -> str | None:
        """Why it waits for more than its turn."""
        suited = [device for device in self._online if devices.can_take(device, run)]
        if not suited:
            return f"No worker is online for {run.device}. Start one with `fitscope worker`."
        if not any(placement.is_free(device, self._held) for device in suited):
            return "It waits for a run that was started outside the queue, on the same machine."
        return None
