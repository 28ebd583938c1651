"""Which run may have which device.

Timed runs do not share a device, and a run on a CPU does not share its host with any other.
"""

from collections.abc import Iterable, Iterator

from fitscope.app import devices
from fitscope.app.store.tables import DeviceRow, RunRow


def is_free(device: DeviceRow, busy: Iterable[DeviceRow]) -> bool:
    return not any(
        other.id == device.id
        or (other.host_id == device.host_id and "cpu" in (other.kind, device.kind))
        for other in busy
    )


def place(
    queue: Iterable[RunRow], online: list[DeviceRow], busy: list[DeviceRow]
) -> Iterator[tuple[RunRow, DeviceRow]]:
    """Give free devices to the oldest runs that they suit."""
    busy = list(busy)
    for run in queue:
        free = [device for device in online if is_free(device, busy)]
        if not free:
            return
        suited = [device for device in online if devices.can_take(device, run)]
        if choice := next((device for device in suited if device in free), None):
            busy.append(choice)
            yield run, choice
        elif suited and run.device_kind == "cpu":
            # Let one host drain, or a stream of later GPU runs would keep this one waiting.
            busy.append(suited[0])
