"""The CPU that a live page takes beside a timed CPU run: the browser's, and the server's for it.

Both are CPU seconds. What the two use with a blank page open, during the same job, is taken off.
"""

import time
from contextlib import suppress
from pathlib import Path

import psutil
from playwright.sync_api import Page

from benchmarks.budgets.browser import open_page
from benchmarks.budgets.figures import judge
from benchmarks.server import Server

_MOST_PERCENT = 5
_SECONDS = 30
_SETTLING_SECONDS = 5
_TRAINING = """
import keras, numpy as np
model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(np.ones((16_000, 8)), np.ones(16_000), epochs=100_000)
"""


def _cpu_seconds(processes: list[psutil.Process]) -> dict[int, float]:
    used = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            used[process.pid] = sum(process.cpu_times()[:2])
    return used


def _watch(server: Server, page: Page, address: str) -> tuple[list[float], int]:
    """The browser's and the server's percent of a core, and how often the page renewed itself."""
    page.goto(address)
    page.wait_for_function("() => [...document.querySelectorAll('.chart')].every((c) => c.data)")
    time.sleep(_SETTLING_SECONDS)
    count_updates = f"performance.getEntriesByName('{address}', 'resource').length"
    browser = [each for each in psutil.Process().children(True) if "chrom" in each.name()]
    sides = [browser, [psutil.Process(server.process.pid)]]
    updates = page.evaluate(count_updates)
    before, began = [_cpu_seconds(side) for side in sides], time.perf_counter()
    time.sleep(_SECONDS)
    after, seconds = [_cpu_seconds(side) for side in sides], time.perf_counter() - began
    percents = [
        100 * sum(used - first[pid] for pid, used in last.items()) / seconds
        for first, last in zip(before, after, strict=True)
    ]
    return percents, page.evaluate(count_updates) - updates


def _judge_pages(server: Server, page: Page, job_id: str, paths: dict[str, str]) -> list[str]:
    server.until(f"/jobs/{job_id}", lambda job: job["runs"][0]["epochs_done"] >= 2, 300)
    misses = []
    blank, _ = _watch(server, page, "about:blank")
    for name, path in paths.items():
        percents, updates = _watch(server, page, server.url + path)
        browser, served = (each - idle for each, idle in zip(percents, blank, strict=True))
        figure = (
            f"{browser + served:.1f}% (browser {browser:.1f}, server {served:.1f}), "
            f"with {updates} updates in {_SECONDS} s"
        )
        holds = browser + served < _MOST_PERCENT and updates > 0
        misses += judge(f"{name} under {_MOST_PERCENT}% of a core", figure, holds)
    server.api.post(f"/jobs/{job_id}/cancel")
    return misses


def measure(folder: Path) -> list[str]:
    with Server(folder) as server, open_page() as page:
        page.set_viewport_size({"width": 1440, "height": 900})
        page.set_default_timeout(120_000)
        page.goto(server.link)
        script = server.upload(_TRAINING)
        job = server.submit(script, devices=["cpu"])
        paths = {
            "a run's page": f"/runs/{job['runs'][0]['id']}",
            "the devices": "/devices",
            "the dashboard": "/",
        }
        misses = _judge_pages(server, page, job["id"], paths)
        job = server.submit(
            script, devices=["cpu"], batch_sizes=[32, 64, 128], epochs=5, repeats=20
        )
        return misses + _judge_pages(
            server, page, job["id"], {"a sweep's page": f"/jobs/{job['id']}"}
        )
