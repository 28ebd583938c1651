"""From the command to the first page, and the idle server's memory."""

import time
from collections import defaultdict
from pathlib import Path

from benchmarks.budgets.dashboards.own import Fitscope
from benchmarks.budgets.dashboards.peers import MLflow, TensorBoard, Trackio
from benchmarks.budgets.figures import judge, ratio, show

_ROUNDS = {Fitscope: 8, Trackio: 8, TensorBoard: 3, MLflow: 1}
_IDLE_SECONDS = 1.5


def measure(folder: Path) -> list[str]:
    seconds, memory = defaultdict(list), defaultdict(list)
    for number in range(1 + max(_ROUNDS.values())):
        for kind in (kind for kind, rounds in _ROUNDS.items() if number <= rounds):
            with kind(folder / kind.__name__) as dashboard:
                if number:  # The first start makes the database.
                    time.sleep(_IDLE_SECONDS)
                    seconds[dashboard.name].append(dashboard.start_seconds)
                    memory[dashboard.name].append(dashboard.memory_bytes())
    show("Start to first page", seconds, "s")
    show("The idle server", memory, "MiB", 2**-20)
    misses = []
    for what, figures in (("start", seconds), ("idle memory", memory)):
        times = ratio(figures["fitscope"], figures["Trackio"])
        misses += judge(f"{what} within twice Trackio's", times, times.value <= 2)
    return misses
