"""The dashboard's devices: a card each for a few, and a line for each machine beyond that."""

import time
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.app.devices import device_queries
from fitscope.app.pages.overview import load_graph
from fitscope.app.store import series
from fitscope.app.store.tables import DeviceRow, RunRow
from fitscope.schemas import Device

_MOST_CARDS = 12
_CARDS_OF_MANY = 8
_MOST_MACHINES = 36
_COLUMNS = {
    "gpu": ("gpu_percent", "gpu_memory_used_bytes"),
    "cpu": ("cpu_percent", "memory_used_bytes"),
}
# In the order in which they get a card.
_STATES = ("in use", "in use by others", "unusable", "free", "no run", "drained", "offline")


class Occupant(NamedTuple):
    id: str
    name: str
    owner: str | None
    source: str


class Reading(NamedTuple):
    device: Device
    state: str
    percent: float | None


class Card(NamedTuple):
    device: Device
    state: str
    percent: float | None
    """Over the last moments, since one sample of a GPU's load says little."""
    memory_bytes: float | None
    load: load_graph.Trace
    memory: load_graph.Trace
    occupants: list[Occupant]


class Fleet(NamedTuple):
    readings: list[Reading]
    cards: list[Card]
    machines: list[tuple[str, list[Reading]]]
    """Empty where every device has a card."""
    machines_left_out: int

    def count_in(self, *states: str) -> int:
        return sum(each.state in states for each in self.readings)


def survey(session: Session, rows: list[DeviceRow]) -> Fleet:
    readings = [*map(_read, device_queries.describe_all(session, rows))]
    gpus_first = sorted(readings, key=lambda each: each.device.kind != "gpu")
    if len(readings) <= _MOST_CARDS:  # Then a card never moves.
        return Fleet(readings, _cards(session, gpus_first), [], 0)
    busy_first = sorted(gpus_first, key=lambda each: _STATES.index(each.state))
    machines = [(host, [*its]) for host, its in groupby(readings, lambda each: each.device.host)]
    if left_out := max(0, len(machines) - _MOST_MACHINES):
        machines.sort(key=lambda machine: min(_STATES.index(each.state) for each in machine[1]))
    cards = _cards(session, busy_first[:_CARDS_OF_MANY])
    return Fleet(readings, cards, machines[:_MOST_MACHINES], left_out)


def _read(device: Device) -> Reading:
    state = device.occupancy
    if not device.online:
        state = "offline"
    elif device.drained and state in ("free", "no run"):
        state = "drained"
    return Reading(device, state, device.latest.get(_COLUMNS[device.kind][0]))


def _cards(session: Session, readings: list[Reading]) -> list[Card]:
    ids, now = [each.device.id for each in readings], time.time()
    streams = [*map(series.device_samples, ids)]
    samples = series.read_since(session, streams, now - load_graph.SECONDS)
    query = select(RunRow.device_id, RunRow.id, RunRow.name, RunRow.owner, RunRow.source)
    query = query.where(RunRow.status == "running", RunRow.device_id.in_(ids))
    occupants = defaultdict(list)
    for run in session.execute(query.order_by(RunRow.key)):
        occupants[run.device_id].append(Occupant(run.id, run.name, run.owner, run.source))
    cards = []
    for (device, state, latest), stream in zip(readings, streams, strict=True):
        load, memory = _COLUMNS[device.kind]
        traces = (
            load_graph.trace(samples[stream], load, 100, now),
            load_graph.trace(samples[stream], memory, device.memory_bytes, now),
        )
        percent = None if latest is None else load_graph.recent_mean(samples[stream], load)
        used = device.latest.get(memory)
        cards.append(Card(device, state, percent, used, *traces, occupants[device.id]))
    return cards
