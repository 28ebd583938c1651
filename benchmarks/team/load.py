"""Holds one server, on PostgreSQL and Redis, under a lab's load. Every device has a run on it.

python -m benchmarks.team.load [--devices 200] [--viewers 50] [--seconds 600]
"""

import argparse
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles

import psutil

from benchmarks.server import Server, wait_for
from benchmarks.team.farm import Farm, open_farm
from benchmarks.team.simulated import Caller, Machine, Run, Viewer

_CARDS_A_MACHINE = 8
_SETTLING_SECONDS = 15
_SLOWEST_P95_SECONDS = 0.2
_MOST_MEMORY_GROWTH = 1.05


class Crowd:
    def __init__(self, farm: Farm, pool: ThreadPoolExecutor) -> None:
        self.machines: list[Machine] = []
        self.runs: list[Run] = []
        self.viewers: list[Viewer] = []
        self.stop = threading.Event()
        self._server, self._pool = farm.server, pool
        self._tokens = {role: farm.make_token(f"a-{role}", role) for role in ("worker", "viewer")}
        self._working: list[Future[None]] = []

    def gather(self, devices: int, viewers: int) -> None:
        for number in range(devices // _CARDS_A_MACHINE):
            self.machines.append(
                machine := Machine(self._call_as("worker"), f"m{number}", _CARDS_A_MACHINE)
            )
            machine.report()
            self._set_to_work(machine)
        cards = [card for machine in self.machines for card in machine.samplers]
        runs = {card: self._queue_on(card) for card in cards}
        for card, run_id in runs.items():
            self._claim(run_id, card)
        # Before any run sends, so that they hear every epoch.
        self.viewers = [Viewer(self._call_as("viewer"), runs[c], c) for c in cards[:viewers]]
        self.runs = [Run(self._call_as("worker"), run_id) for run_id in runs.values()]
        for member in (*self.runs, *self.viewers):
            self._set_to_work(member)

    def disperse(self) -> None:
        self.stop.set()
        for future in self._working:
            future.result()

    def take_timings(self) -> dict[str, list[float]]:
        timings = defaultdict(list)
        for member in (*self.machines, *self.runs, *self.viewers):
            taken, member.caller.timings = member.caller.timings, []
            for kind, seconds in taken:
                timings[kind].append(seconds)
        return timings

    def _queue_on(self, card: str) -> str:
        return str(self._server.submit("tabular-mlp", devices=[card])["runs"][0]["id"])

    def _claim(self, run_id: str, card: str) -> None:
        path, claim = f"/runs/{run_id}/claim", {"device_id": card}
        wait_for(lambda: self._server.api.post(path, json=claim).is_success, "an offer")

    def _call_as(self, role: str) -> Caller:
        return Caller(self._server.port, self._tokens[role])

    def _set_to_work(self, member: Machine | Run | Viewer) -> None:
        self._working.append(self._pool.submit(member.work_until, self.stop))


def _used(farm: Farm, crowd: Crowd) -> dict[str, float]:
    def cpu_seconds(pid: int) -> float:
        family = [root := psutil.Process(pid), *root.children()]
        return sum(sum(process.cpu_times()[:4]) for process in family)

    return {
        "cores, server": cpu_seconds(farm.server.process.pid),
        "cores, PostgreSQL": cpu_seconds(farm.postgres.process.pid),
        "cores, Redis": cpu_seconds(farm.redis.process.pid),
        "cores, this benchmark": time.process_time(),
        "MB/s, database": farm.server.get("/storage")["database_bytes"] / 1e6,
        "MB/s, to each viewer": median(each.heard["bytes"] for each in crowd.viewers) / 1e6,
    }


def _count_lost(server: Server, crowd: Crowd) -> int:
    def stored(path: str) -> int:
        return len(server.get(f"{path}/samples", points=10**5)["time"])

    pairs = [
        (s.count, stored(f"/devices/{d}")) for m in crowd.machines for d, s in m.samplers.items()
    ]
    for run in crowd.runs:
        pairs.append((run.sampler.count, stored(f"/runs/{run.id}")))
        pairs.append((run.epochs, len(server.get(f"/runs/{run.id}")["epochs"])))
    print(f"Sent {sum(sent for sent, _ in pairs):,} samples and epochs.")
    pairs += [
        (sum(run.epochs for run in crowd.runs), each.heard["epoch"]) for each in crowd.viewers
    ]
    return sum(abs(sent - found) for sent, found in pairs)


def _measure(farm: Farm, crowd: Crowd, seconds: int) -> list[str]:
    crowd.take_timings()
    before, server, memory = _used(farm, crowd), psutil.Process(farm.server.process.pid), []
    for _ in range(50):
        time.sleep(seconds / 50)
        memory.append(server.memory_info().rss / 2**20)
    for name, total in _used(farm, crowd).items():
        print(f"{(total - before[name]) / seconds:6.2f} {name}")
    crowd.disperse()
    timings = crowd.take_timings()
    timings["all reads"] = [each for kind in timings if kind != "ingest" for each in timings[kind]]
    p95 = {kind: quantiles(each, n=20)[-1] for kind, each in timings.items()}
    for kind, each in timings.items():
        print(f"{kind}: {len(each):,} requests, median {median(each):.3f} s, p95 {p95[kind]:.3f} s")
    fifths = [median(memory[first : first + 10]) for first in range(0, 50, 10)]
    print("The server's memory in each fifth:", *(f"{each:.0f} MiB" for each in fifths))
    for run in crowd.runs:
        run.end()
    lost = _count_lost(farm.server, crowd)
    print(f"Lost or doubled, in the store or on the way to a viewer: {lost}")
    checks = {
        "something was lost": lost > 0,
        "memory grew": fifths[-1] / fifths[1] > _MOST_MEMORY_GROWTH,
        "p95 is over 200 ms": max(p95["ingest"], p95["all reads"]) > _SLOWEST_P95_SECONDS,
    }
    return [what for what, is_so in checks.items() if is_so]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("--devices", 200), ("--viewers", 50), ("--seconds", 600)):
        parser.add_argument(flag, type=int, default=default)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        open_farm(Path(folder), durable=True) as farm,
        ThreadPoolExecutor(2 * options.devices + options.viewers) as pool,
    ):
        crowd = Crowd(farm, pool)
        try:
            crowd.gather(options.devices, options.viewers)
            time.sleep(_SETTLING_SECONDS)
            misses = _measure(farm, crowd, options.seconds)
        finally:
            crowd.stop.set()
    sys.exit(f"Missed: {'; '.join(misses)}." if misses else 0)


if __name__ == "__main__":
    main()
