"""What a queued run is waiting for."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.app.devices import device_queries
from fitscope.app.queue import admin_only, fair_order, placement
from fitscope.app.store.tables import DeviceRow, RunRow


class Queue:
    def __init__(self, session: Session, known: Sequence[DeviceRow]) -> None:
        self._places = {
            run.id: place for place, run in enumerate(fair_order.in_turn(session), start=1)
        }
        self._drained = device_queries.drained_hosts(session)
        self._reasons: dict[tuple[str | None, str | None, bool], str | None] = {}
        self._admins = admin_only.admins(session)
        self._online = [device for device in known if device_queries.is_online(device)]
        local = select(RunRow.device_id).where(RunRow.status == "running", RunRow.source != "queue")
        held = set(session.scalars(local))
        self._held = [device for device in known if device.id in held]

    def position(self, run_id: str) -> int:
        return self._places[run_id]

    def waiting_for(self, run: RunRow) -> str | None:
        """Why it waits for more than its turn."""
        if (wish := (run.device, run.device_name, run.owner in self._admins)) not in self._reasons:
            self._reasons[wish] = self._find_reason(run)
        return self._reasons[wish]

    def _find_reason(self, run: RunRow) -> str | None:
        suited = [device for device in self._online if device_queries.can_take(device, run)]
        if not suited:
            return f"No worker is online for {run.device}. Start one with `fitscope worker`."
        by_admin = run.owner in self._admins
        if not (suited := [each for each in suited if admin_only.admits(each, by_admin=by_admin)]):
            return (
                f"The workers for {run.device} take only admins' jobs, because their machines "
                "cannot confine a script. Their logs say why."
            )
        if all(device.host_id in self._drained for device in suited):
            return f"Every machine that has {run.device} is drained."
        if not any(placement.is_free(device, self._held) for device in suited):
            return (
                "This run is waiting for one that was started outside the queue, on the same "
                "machine."
            )
        return None
