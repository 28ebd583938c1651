"""From the command to the first page, and the idle server's memory."""

import time
from collections import defaultdict
from functools import partial
from pathlib import Path

from benchmarks.budgets.dashboards.dashboard import Dashboard
from benchmarks.budgets.dashboards.own import Fitscope
from benchmarks.budgets.dashboards.peers import MLflow, TensorBoard, Trackio
from benchmarks.budgets.figures import judge, ratio, show, timed

_ROUNDS = {Fitscope: 24, Trackio: 24, TensorBoard: 3, MLflow: 1}
_IDLE_SECONDS = 1.5


def _ask_api(dashboard: Dashboard) -> None:
    dashboard.http.get("/api/v1/runs").raise_for_status()


def measure(folder: Path) -> list[str]:
    seconds, memory = defaultdict(list), defaultdict(list)
    api_seconds = []
    for number in range(1 + max(_ROUNDS.values())):
        for kind in (kind for kind, rounds in _ROUNDS.items() if number <= rounds):
            with kind(folder / kind.__name__) as dashboard:
                if number:  # The first start makes the database.
                    if kind is Fitscope:
                        wait = timed(partial(_ask_api, dashboard))
                        api_seconds.append(dashboard.start_seconds + wait)
                    time.sleep(_IDLE_SECONDS)
                    seconds[dashboard.name].append(dashboard.start_seconds)
                    memory[dashboard.name].append(dashboard.memory_bytes())
    show("Start to first page", seconds, "s")
    show("Start to the first answer of the API", {"fitscope": api_seconds}, "s")
    show("The idle server", memory, "MiB", 2**-20)
    misses = []
    for what, figures in (("start", seconds), ("idle memory", memory)):
        times = ratio(figures["fitscope"], figures["Trackio"])
        misses += judge(f"{what} within twice Trackio's", times, times.value <= 2)
    return misses
