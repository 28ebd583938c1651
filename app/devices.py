"""The devices that workers report, and their idle history."""

import time

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.analysis.series import Series
from fitscope.app.context import Context
from fitscope.app.problems import ConflictError, NotFoundError, quoted
from fitscope.app.store import series
from fitscope.app.store.database import after_commit
from fitscope.app.store.tables import DeviceRow, HostRow, RunRow
from fitscope.hardware.metrics import METRICS
from fitscope.recording.protocol import CheckupReport, DeviceReport, Heartbeat, HeartbeatReply
from fitscope.schemas import Device, HostCheckup

HISTORY_SECONDS = 6 * 3600
_SILENT_SECONDS = 10


def is_reporting(device: DeviceRow) -> bool:
    return time.time() - device.seen_at < _SILENT_SECONDS


def is_online(device: DeviceRow) -> bool:
    return device.problem is None and is_reporting(device)


def all_rows(session: Session) -> list[DeviceRow]:
    order = (DeviceRow.host_id, DeviceRow.kind, DeviceRow.id)
    return list(session.scalars(select(DeviceRow).order_by(*order)))


def can_take(device: DeviceRow, run: RunRow) -> bool:
    """A kind stands for one model of hardware, so that a job's runs stay comparable."""
    if run.device != run.device_kind:
        return device.id == run.device
    return device.kind == run.device_kind and run.device_name in (None, device.name)


def occupants(session: Session) -> dict[str | None, str]:
    """The id of the run on each busy device."""
    rows = session.execute(select(RunRow.device_id, RunRow.id).where(RunRow.status == "running"))
    return dict(rows.all())


def list_devices(session: Session) -> list[Device]:
    notes = {host.id: host.gpu_note for host in session.scalars(select(HostRow))}
    running = occupants(session)
    return [
        Device.model_validate(
            {
                **vars(row),
                "online": is_online(row),
                "host": row.host_id,
                "problem": row.problem if is_reporting(row) else "Its worker is not running.",
                "gpu_note": notes[row.host_id] if row.kind == "cpu" else None,
                "run_id": running.get(row.id),
                "latest": row.latest if is_reporting(row) else {},
            }
        )
        for row in all_rows(session)
    ]


def find(session: Session, device_id: str) -> Device:
    for device in list_devices(session):
        if device.id == device_id:
            return device
    raise NotFoundError(f"There is no device {quoted(device_id)}.")


def record_heartbeat(context: Context, host_id: str, heartbeat: Heartbeat) -> HeartbeatReply:
    with context.database.write() as session:
        host = session.get(HostRow, host_id, with_for_update=True) or HostRow(id=host_id)
        host.gpu_note = heartbeat.gpu_note
        session.add(host)
        _record_checkup(context, session, host, heartbeat.checkup)
        request = host.checkup_requested_at
        for report in heartbeat.devices:
            _record_device(context, session, host_id, report)
        running = occupants(session)
    is_busy = any(report.id in running for report in heartbeat.devices)
    return HeartbeatReply(busy=is_busy, checkup_request=request)


def find_checkup(session: Session, host_id: str) -> HostCheckup:
    host = session.get_one(HostRow, host_id)
    online = any(row.host_id == host_id and is_online(row) for row in all_rows(session))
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
            raise ConflictError("That machine's worker is not running. It checks as it starts.")
        host.checkup_requested_at = time.time()
        context.hub.announce(session, "devices")
        return find_checkup(session, host_id)


def forget_old_samples(context: Context) -> None:
    with context.database.write() as session:
        streams = [series.device_samples(row.id) for row in all_rows(session)]
        series.forget(session, streams, before=time.time() - HISTORY_SECONDS)


def known_columns(values: dict[str, float | None]) -> dict[str, float | None]:
    if values.keys() <= METRICS.keys():
        return values
    return {name: value for name, value in values.items() if name in METRICS}


def _record_checkup(
    context: Context, session: Session, host: HostRow, report: CheckupReport
) -> None:
    if report.result or report.state != host.checkup_state:
        context.hub.announce(session, "devices")
    host.checkup_state = report.state
    if report.result:
        host.checkup = report.result.model_dump()
        if report.answers == host.checkup_requested_at:
            host.checkup_requested_at = None


def _record_device(context: Context, session: Session, host_id: str, report: DeviceReport) -> None:
    row = session.get(DeviceRow, report.id)
    was_online = row is not None and is_online(row)
    row = row or DeviceRow(id=report.id, sampled_at=0)
    row.host_id, row.seen_at = host_id, time.time()
    for field, value in report.model_dump(exclude={"id", "samples"}).items():
        setattr(row, field, value)
    session.add(row)
    if is_online(row) != was_online:
        context.hub.announce(session, "devices")
        after_commit(session, context.queue_changed.set)
    # A heartbeat whose reply was lost is sent again. A clock that was set back starts afresh.
    fresh = [
        (sample.time, known_columns(sample.values))
        for sample in report.samples
        if not row.sampled_at - HISTORY_SECONDS / 24 < sample.time <= row.sampled_at
    ]
    if fresh:
        row.sampled_at, row.latest = fresh[-1]
        samples = Series.from_rows(fresh)
        series.append(session, series.device_samples(row.id), samples)
        context.hub.announce(
            session, "device_samples", device_id=row.id, columns=samples.to_columns()
        )
