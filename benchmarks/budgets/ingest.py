"""How many values a second become readable, in rows of a GPU run's columns or of one."""

import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.budgets.dashboards.dashboard import Dashboard
from benchmarks.budgets.dashboards.own import Fitscope
from benchmarks.budgets.dashboards.peers import MLflow, TensorBoard, Trackio
from benchmarks.budgets.figures import in_turns, judge, ratio, readings, show, timed
from fitscope.hardware.metrics import GPU_METRICS, HOST_METRICS, PROCESS_METRICS

_COLUMNS = list(HOST_METRICS | PROCESS_METRICS | GPU_METRICS)
_ROWS = 20_000
_VALUES_FOR_THE_SLOW = {"MLflow": 5000, "TensorBoard": 20_000}
_MARK = 98.5


def _rate(dashboard: Dashboard, columns: list[str]) -> float:
    count = _VALUES_FOR_THE_SLOW.get(dashboard.name, _ROWS * len(columns)) // len(columns)
    run, rows = dashboard.new_run(), readings(columns, count, time.time())
    rows.matrix[1, -1] = _MARK
    seconds = timed(dashboard.prepare(run, rows, 0))
    if str(_MARK) not in dashboard.fetch_chart(run, columns[0]).text:
        raise RuntimeError(f"{dashboard.name} does not show the last value.")
    return count * len(columns) / seconds


def measure(folder: Path) -> list[str]:
    misses = []
    with ExitStack() as held:
        kinds = (Fitscope, Trackio, TensorBoard, MLflow)
        dashboards = [held.enter_context(kind(folder / kind.__name__)) for kind in kinds]
        for columns in (_COLUMNS, _COLUMNS[:1]):
            rates = in_turns({each.name: partial(_rate, each, columns) for each in dashboards}, 5)
            show(f"Ingest in rows of {len(columns)}", rates, "thousands of values a second", 1e-3)
            times = ratio(rates["fitscope"], rates["Trackio"])
            budget = f"ingest at 10 times Trackio's, in rows of {len(columns)}"
            misses += judge(budget, times, times.value >= 10)
    return misses
