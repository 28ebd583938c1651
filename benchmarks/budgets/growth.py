"""Ten times the usual size, in the server, the probe and the browser."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.budgets.browser import open_page
from benchmarks.budgets.dashboards.own import Fitscope, epoch_events, sample_events
from benchmarks.budgets.figures import judge, readings, timed
from benchmarks.server import clean_environment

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


def _in_the_server(folder: Path, epochs: int, metrics: int, samples: int) -> dict[str, float]:
    with Fitscope(folder / f"{epochs}-{metrics}-{samples}") as server:
        run, now = server.new_run({"type": "fit", "fit": 1}), time.time()
        events = epoch_events(0, epochs, metrics, now)
        events += sample_events(readings(_COLUMNS, samples, now))
        figures = {"ingest, s": timed(server.prepare_events(run, events, 2000 // metrics * 2))}
        server.wait_until_idle()
        paths = {f"{name} chart": f"/api/v1/runs/{run}/charts/{name}" for name in _CHARTS}
        for name, path in {"page": f"/runs/{run}", **paths}.items():
            fetch = partial(server.http.get, path)
            fetch().raise_for_status()
            figures[f"{name}, s"] = median(timed(fetch) for _ in range(3))
        return figures | {"memory, MiB": server.memory_bytes() / 2**20}


def _in_the_probe(folder: Path, epochs: int) -> dict[str, float]:
    command, environment = [sys.executable, "-c", _LOOP, str(epochs)], clean_environment(folder)
    printed = subprocess.check_output(command, env=environment, stderr=subprocess.DEVNULL)
    return dict(zip(("CPU, s", "memory, MiB"), map(float, printed.split()), strict=True))


def _in_the_browser(folder: Path) -> list[dict[str, float]]:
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


def _compare(title: str, usual: dict[str, float], tenfold: dict[str, float]) -> list[str]:
    changes = "; ".join(f"{name} {usual[name]:.3g} → {tenfold[name]:.3g}" for name in usual)
    holds = all(tenfold[name] / usual[name] <= _MOST_GROWTH for name in usual)
    is_flat = tenfold["memory, MiB"] / usual["memory, MiB"] <= _MOST_MEMORY_GROWTH
    return judge(title, changes, holds and (is_flat or "server" in title))


def measure(folder: Path) -> list[str]:
    server, probe = partial(_in_the_server, folder), partial(_in_the_probe, folder)
    return [
        *_compare("three days, server", server(2592, 2, 129_600), server(25_920, 2, 1_296_000)),
        *_compare("100,000 epochs, server", server(10_000, 2, 100), server(100_000, 2, 100)),
        *_compare("500 metrics, server", server(1000, 50, 100), server(1000, 500, 100)),
        *_compare("100,000 epochs, probe", probe(10_000), probe(100_000)),
        *_compare("an hour, browser", *_in_the_browser(folder)),
    ]
