"""The list of runs with 10,000 in the database, against 100."""

import time
from functools import partial
from pathlib import Path

from benchmarks.budgets.dashboards.own import Fitscope, epoch_events
from benchmarks.budgets.figures import in_turns, judge, ratio, show, timed

_PATHS = ("/runs", "/runs?q=a.py&status=succeeded", "/api/v1/runs")


def _fill(server: Fitscope, count: int) -> None:
    events = [{"type": "fit", "fit": 1}, *epoch_events(0, 3, at=time.time())]
    for _ in range(count):
        server.new_run(*events, {"type": "end", "status": "succeeded"})
    server.wait_until_idle()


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
    return misses
