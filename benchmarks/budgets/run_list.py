"""The list of runs with 10,000 in the database, and the front page with 200 devices too, against
the list with 100."""

import random
import secrets
import time
from functools import partial
from pathlib import Path

from benchmarks.budgets.dashboards.own import Event, Fitscope, epoch_events
from benchmarks.budgets.figures import in_turns, judge, ratio, show, timed
from fitscope.hardware.metrics import GPU_METRICS, HOST_METRICS

_PATHS = (
    "/runs",
    "/runs?q=a.py&status=succeeded",
    "/runs?sort=epoch_seconds",
    "/runs?sort=-batch_size",
    "/runs?sort=name",
    "/api/v1/runs",
    "/api/v1/runs?sort=-samples_per_second",
)
_TRIALS = 10
_MACHINES, _CARDS = 25, 8
_BUSY_CARDS = 4
_SAMPLES_A_SECOND = 5


def _training(chance: random.Random) -> list[Event]:
    figures = {"seconds": chance.uniform(1, 100), "batch_size": 2 ** chance.randrange(10)}
    epochs = epoch_events(0, 3, at=time.time())
    return [{"type": "fit", "fit": 1}, *(each | figures for each in epochs)]


def _fill(server: Fitscope, count: int) -> None:
    """Of each 25 runs, ten are the trials of one sweep."""
    chance, end = random.Random(0), {"type": "end", "status": "succeeded"}
    for _ in range(count // 25):
        job = {"job_id": secrets.token_hex(6), "job_name": "a.py", "device": "cpu"}
        for trial in range(_TRIALS):
            plan = job | {"device_kind": "cpu", "overrides": {"batch_size": 2**trial}}
            server.new_run(*_training(chance), end, source="sweep", plan=plan)
        for _ in range(25 - _TRIALS):
            server.new_run(*_training(chance), end)
    server.wait_until_idle()


class _Fleet:
    """Simulated machines, each with five minutes of history."""

    def __init__(self, server: Fitscope) -> None:
        self._server, self._chance = server, random.Random(0)
        self._reported_until = time.time() - 300
        self.hosts = {
            f"lab-{host}": [f"lab-{host}-gpu-{card}" for card in range(_CARDS)]
            for host in range(_MACHINES)
        }

    def report(self) -> None:
        while (first := self._reported_until) < time.time() - 2:
            self._reported_until = min(first + 20, time.time())
            count = int((self._reported_until - first) * _SAMPLES_A_SECOND)
            samples = [self._sample(first + each / _SAMPLES_A_SECOND) for each in range(count)]
            card = {"kind": "gpu", "name": "Simulated", "memory_bytes": 100, "samples": samples}
            for host, cards in self.hosts.items():
                body = {"devices": [{"id": each, **card} for each in cards]}
                self._server.http.post(
                    f"/api/v1/hosts/{host}/heartbeat", json=body
                ).raise_for_status()

    def _sample(self, at: float) -> Event:
        names = HOST_METRICS | GPU_METRICS
        return {"time": at, "values": {name: self._chance.randrange(100) for name in names}}


def _set_to_work(server: Fitscope) -> _Fleet:
    """200 devices, 100 runs in progress, and 100 that wait."""
    fleet, chance = _Fleet(server), random.Random(0)
    for cards in fleet.hosts.values():
        for card in cards[:_BUSY_CARDS]:
            server.new_run(
                {"type": "environment", "values": {"hardware": {"gpu": {"id": card}}}},
                {"type": "fit", "fit": 1, "weights_device": "GPU:0"},
                *_training(chance),
                {"type": "progress", "fit": 1, "epoch": 4, "epochs": 10, "step": 5, "steps": 50},
            )
    fleet.report()
    for _ in range(10):
        request = {"workload": "tabular-mlp", "devices": ["gpu"], "repeats": 10}
        server.http.post("/api/v1/jobs", json=request).raise_for_status()
    return fleet


def _time(server: Fitscope, path: str) -> float:
    return timed(lambda: server.http.get(path).raise_for_status())


def measure(folder: Path) -> list[str]:
    misses = []
    with Fitscope(folder / "few") as few, Fitscope(folder / "many") as many:
        _fill(few, 100)
        _fill(many, 10_000)
        for path in _PATHS:
            ways = {"with 100": partial(_time, few, path), "10,000": partial(_time, many, path)}
            show(path, seconds := in_turns(ways, 30), "ms", 1000)
            times = ratio(seconds["10,000"], seconds["with 100"])
            misses += judge(f"{path} within twice its time with 100", times, times.value <= 2)
        return misses + _measure_front_page(few, many)


def _measure_front_page(few: Fitscope, many: Fitscope) -> list[str]:
    fleet = _set_to_work(many)

    def time_front_page() -> float:
        fleet.report()  # So that the devices stay online.
        return _time(many, "/")

    seconds = in_turns({"/runs with 100": partial(_time, few, "/runs"), "/": time_front_page}, 100)
    show("/ with 200 devices and 10,000 runs", seconds, "ms", 1000)
    times = ratio(seconds["/"], seconds["/runs with 100"])
    return judge("/ within twice the time of /runs with 100", times, times.value <= 2)
