"""The devices that workers report, and their idle history."""

import time
from functools import lru_cache
from typing import Protocol

from sqlalchemy import ColumnElement, Text, cast, select
from sqlalchemy.orm import Session

from fitscope.app.context import Context
from fitscope.app.http.problems import ConflictError, NotFoundError
from fitscope.app.store import series
from fitscope.app.store.database import after_commit
from fitscope.app.store.tables import DeviceRow, HostRow, RunRow
from fitscope.errors import quoted
from fitscope.recording.checkup import Checkup, CheckupFinding
from fitscope.recording.values import storable
from fitscope.schemas import Device, HostCheckup

HISTORY_SECONDS = 6 * 3600
_SILENT_SECONDS = 10


class Wish(Protocol):
    """The device that a run asks for."""

    @property
    def device(self) -> str | None: ...
    @property
    def device_kind(self) -> str | None: ...
    @property
    def device_name(self) -> str | None: ...


def is_reporting(device: DeviceRow) -> bool:
    return time.time() - device.seen_at < _SILENT_SECONDS


def is_online(device: DeviceRow) -> bool:
    return device.problem is None and is_reporting(device)


def all_rows(session: Session) -> list[DeviceRow]:
    order = (DeviceRow.host_id, DeviceRow.kind, DeviceRow.id)
    return list(session.scalars(select(DeviceRow).order_by(*order)))


def unusable_cards(session: Session) -> set[str]:
    """The ids of those that the doctor has found that the worker's Python cannot use."""
    hosts = list(_gpu_faults(session))
    cards = select(DeviceRow.id).where(DeviceRow.kind == "gpu", DeviceRow.host_id.in_(hosts))
    return set(session.scalars(cards)) if hosts else set()


def usable_kinds(session: Session) -> set[str]:
    unusable = unusable_cards(session)
    return {row.kind for row in all_rows(session) if is_online(row) and row.id not in unusable}


def can_take(device: DeviceRow, run: Wish) -> bool:
    """A kind stands for one model of hardware, so that a job's runs stay comparable."""
    if run.device != run.device_kind:
        return device.id == run.device
    return device.kind == run.device_kind and run.device_name in (None, device.name)


def occupants(session: Session) -> dict[str | None, str]:
    """The id of the run on each busy device."""
    rows = session.execute(select(RunRow.device_id, RunRow.id).where(RunRow.status == "running"))
    return dict(rows.all())


def drained_hosts(session: Session) -> set[str]:
    return set(session.scalars(select(HostRow.id).where(HostRow.drained_at.is_not(None))))


def list_devices(session: Session) -> list[Device]:
    return describe_all(session, all_rows(session))


def describe_all(session: Session, rows: list[DeviceRow]) -> list[Device]:
    hosts = {host.id: host for host in session.scalars(select(HostRow))}
    running, faults = occupants(session), _gpu_faults(session)
    return [_describe(row, hosts[row.host_id], running.get(row.id), faults) for row in rows]


def list_ids(session: Session) -> list[str]:
    return list(session.scalars(select(DeviceRow.id).order_by(DeviceRow.id)))


def find(session: Session, device_id: str) -> Device:
    if (row := session.get(DeviceRow, storable(device_id))) is None:
        raise NotFoundError(f"There is no device {quoted(device_id)}.")
    on_it = select(RunRow.id).where(RunRow.status == "running", RunRow.device_id == row.id)
    faults = _gpu_faults(session, HostRow.id == row.host_id)
    return _describe(row, session.get_one(HostRow, row.host_id), session.scalar(on_it), faults)


def drain(context: Context, host_id: str, *, drained: bool) -> list[Device]:
    with context.database.write() as session:
        if (host := session.get(HostRow, storable(host_id), with_for_update=True)) is None:
            raise NotFoundError(f"There is no machine {quoted(host_id)}.")
        host.drained_at = time.time() if drained else None
        context.hub.announce(session, "devices")
        after_commit(session, context.queue_changed.set)
        return [device for device in list_devices(session) if device.host == host.id]


def find_checkup(session: Session, host_id: str) -> HostCheckup:
    host = session.get_one(HostRow, host_id)
    online = any(map(is_online, session.scalars(select(DeviceRow).filter_by(host_id=host_id))))
    state = host.checkup_state or ("waiting" if host.checkup_requested_at else None)
    return HostCheckup.model_validate(
        {"host": host_id, "online": online, "state": state if online else None}
        | {"checkup": host.checkup}
    )


def request_checkup(context: Context, device_id: str) -> HostCheckup:
    """The next heartbeat's reply takes it to the worker."""
    with context.database.write() as session:
        host_id = find(session, device_id).host
        host = session.get_one(HostRow, host_id, with_for_update=True, populate_existing=True)
        if not find_checkup(session, host_id).online:
            raise ConflictError(
                "That machine's worker is not running. It runs a checkup when it starts."
            )
        host.checkup_requested_at = time.time()
        context.hub.announce(session, "devices")
        return find_checkup(session, host_id)


def forget_old_samples(context: Context) -> None:
    with context.database.write() as session:
        streams = [series.device_samples(row.id) for row in all_rows(session)]
        series.forget(session, streams, before=time.time() - HISTORY_SECONDS)


def _gpu_faults(session: Session, *conditions: ColumnElement[bool]) -> dict[str, CheckupFinding]:
    """By host."""
    query = select(HostRow.id, cast(HostRow.checkup, Text))
    checked = session.execute(query.where(HostRow.checkup.is_not(None), *conditions))
    return {host: fault for host, checkup in checked if (fault := _gpu_fault(checkup))}


@lru_cache(maxsize=1024)  # A checkup is long, and seldom changes.
def _gpu_fault(checkup: str) -> CheckupFinding | None:
    return Checkup.model_validate_json(checkup).gpu_fault


def _describe(
    row: DeviceRow, host: HostRow, run_id: str | None, faults: dict[str, CheckupFinding]
) -> Device:
    return Device.model_validate(
        {
            **vars(row),
            "online": is_online(row),
            "host": row.host_id,
            "drained": host.drained_at is not None,
            "clock_offset_seconds": host.clock_offset_seconds,
            "problem": row.problem if is_reporting(row) else "Its worker is not running.",
            "fault": faults.get(host.id) if row.kind == "gpu" else None,
            "gpu_note": host.gpu_note if row.kind == "cpu" else None,
            "run_id": run_id,
            "latest": row.latest if is_reporting(row) else {},
        }
    )
