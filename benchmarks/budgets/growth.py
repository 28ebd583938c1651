"""Ten times the usual size, in the server, the probe and the browser."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.budgets.browser import open_page
from benchmarks.budgets.dashboards.own import Fitscope, epoch_events, sample_events
from benchmarks.budgets.figures import in_turns, judge, ratio, readings, timed
from benchmarks.server import clean_environment

Figures = dict[str, float]

_ROUNDS = 3
_COLUMNS = ("cpu_percent", "process_cpu_percent", "iowait_percent", "process_memory_bytes")
_CHARTS = ("load", "epochs", "breakdown", "metric")
_MOST_GROWTH = 13
"""For ten times the work, with room for noise."""
_MOST_MEMORY_GROWTH = 1.5
_LOOP = """
import sys, time, fitscope, psutil
with fitscope.record() as run:
    began = time.process_time()
    for epoch in run.epochs(int(sys.argv[1])):
        for _ in epoch.steps(range(5), batch_size=1):
            pass
        epoch.log(loss=1.0)
    # Not getrusage, whose peak is inherited from the parent.
    print(time.process_time() - began, psutil.Process().memory_info().rss / 2**20)
"""


def _in_the_server(folder: Path, epochs: int, metrics: int, samples: int) -> Figures:
    with TemporaryDirectory(dir=folder) as home, Fitscope(Path(home)) as server:
        run, now = server.new_run({"type": "fit", "fit": 1}), time.time()
        sendings = (
            server.prepare_events(run, epoch_events(0, epochs, metrics, now), 4000 // metrics),
            server.prepare(run, readings(_COLUMNS, samples, now), 0),
        )
        figures = {"ingest, s": sum(map(timed, sendings))}
        server.wait_until_idle()
        paths = {f"{name} chart": f"/api/v1/runs/{run}/charts/{name}" for name in _CHARTS}
        for name, path in {"page": f"/runs/{run}", **paths}.items():
            fetch = partial(server.http.get, path)
            fetch().raise_for_status()
            figures[f"{name}, s"] = median(timed(fetch) for _ in range(3))
        return figures | {"memory, MiB": server.memory_bytes() / 2**20}


def _in_the_probe(folder: Path, epochs: int) -> Figures:
    command, environment = [sys.executable, "-c", _LOOP, str(epochs)], clean_environment(folder)
    printed = subprocess.check_output(command, env=environment, stderr=subprocess.DEVNULL)
    return dict(zip(("CPU, s", "memory, MiB"), map(float, printed.split()), strict=True))


def _in_the_browser(folder: Path) -> list[Figures]:
    """After six minutes and after an hour, replayed at about 100 times its speed."""
    found, began_at = [], time.time() - 3600
    samples = sample_events(readings(_COLUMNS, 18_000, began_at))
    with Fitscope(folder / "watched") as server, open_page() as page:
        run = server.new_run({"type": "fit", "fit": 1}, began_at=began_at)
        page.goto(server.url + server.page_of(run))
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable")
        for epoch in range(360):
            events = [*samples[50 * epoch : 50 * epoch + 50], *epoch_events(epoch, 1, at=began_at)]
            server.prepare_events(run, events)()
            page.wait_for_timeout(100)
            if epoch + 1 in (36, 360):
                page.wait_for_timeout(3000)
                tools.send("HeapProfiler.collectGarbage")
                listed = tools.send("Performance.getMetrics")["metrics"]
                metrics = {each["name"]: each["value"] for each in listed}
                heap = metrics["JSHeapUsedSize"] / 2**20
                found.append({"memory, MiB": heap, "nodes": metrics["Nodes"]})
    return found


def _in_rounds(
    title: str, usual: Callable[[], Figures], tenfold: Callable[[], Figures]
) -> list[str]:
    small, large = in_turns({"usual": usual, "tenfold": tenfold}, _ROUNDS).values()
    misses = []
    for name in small[0]:
        before, after = ([figures[name] for figures in rounds] for rounds in (small, large))
        times, change = ratio(after, before), f"{median(before):.3g} → {median(after):.3g}"
        is_flat = "memory" in name and "server" not in title
        most = _MOST_MEMORY_GROWTH if is_flat else _MOST_GROWTH
        misses += judge(f"{title}, {name}", f"{change}, {times} times", times.value <= most)
    return misses


def _judge_browser(early: Figures, late: Figures) -> list[str]:
    changes = "; ".join(f"{name} {early[name]:.3g} → {late[name]:.3g}" for name in early)
    holds = all(late[name] / early[name] <= _MOST_MEMORY_GROWTH for name in early)
    return judge("an hour, browser", changes, holds)


def measure(folder: Path) -> list[str]:
    def server(epochs: int, metrics: int, samples: int) -> Callable[[], Figures]:
        return partial(_in_the_server, folder, epochs, metrics, samples)

    def probe(epochs: int) -> Callable[[], Figures]:
        return partial(_in_the_probe, folder, epochs)

    return [
        *_in_rounds("three days, server", server(2592, 2, 129_600), server(25_920, 2, 1_296_000)),
        *_in_rounds("100,000 epochs, server", server(10_000, 2, 100), server(100_000, 2, 100)),
        *_in_rounds("500 metrics, server", server(1000, 50, 100), server(1000, 500, 100)),
        *_in_rounds("100,000 epochs, probe", probe(10_000), probe(100_000)),
        *_judge_browser(*_in_the_browser(folder)),
    ]
