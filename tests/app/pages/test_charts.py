import time
from typing import get_args

import plotly.graph_objects as go
import pytest

from fitscope.charts.comparison import Name
from tests.support.lab import device, epoch

HOSTILE = '<a href="x">%{y}</a>'


@pytest.fixture(scope="module")
def recorded(site):
    """A job whose GPU run has a gap in its samples and a NaN loss, and whose CPU run failed."""
    load = [{"time": time.time() + at, "values": {"gpu_percent": 40}} for at in (0, 1, 30, 31)]
    site.report("a", device("a-cpu"), device("a-gpu", HOSTILE, samples=load))
    job = site.submit(devices=["gpu", "cpu"], batch_sizes=[32])
    (on_gpu,) = site.claim_offers()
    on_gpu.send(
        *({"type": "sample", **each} for each in load),
        epoch(1, 9, metrics={"loss": 2, "val_loss": 3, HOSTILE: 1}),
        epoch(2, 4, metrics={"loss": None}, non_finite={"loss": "NaN"}),
        epoch(3, 2),
    )
    on_gpu.finish()
    site.claim_offers()[0].finish(status="failed", kind="out_of_memory", message="Full.")
    grid = site.submit(devices=["gpu", "cpu"], batch_sizes=[8, 64])
    for seconds in (4, 3, 2):
        (attempt,) = site.claim_offers()
        attempt.send({"type": "sample", "values": {"process_memory_bytes": 2**30}})
        attempt.send(*(epoch(n, seconds, batch_size=8, metrics={"loss": 1 / n}) for n in (1, 2)))
        attempt.finish()
    site.claim_offers()[0].finish(status="failed", kind="out_of_memory", message="Full.")
    return {
        "job": job["id"],
        "grid": grid["id"],
        "run": on_gpu.run_id,
        "failed": job["runs"][1]["id"],
    }


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize(
    "path",
    [
        *(
            f"/runs/{{{run}}}/charts/{name}"
            for run in ("run", "failed")
            for name in ("load", "epochs", "metric")
        ),
        *(f"/jobs/{{job}}/charts/{name}" for name in get_args(Name)),
        *(f"/jobs/{{grid}}/charts/{name}" for name in get_args(Name)),
        "/devices/a-gpu/charts/load",
        "/devices/a-cpu/charts/load",
    ],
)
def test_plotly_accepts_every_figure(site, recorded, path, theme):
    figure = go.Figure(site.get(path.format(**recorded), theme=theme))
    assert figure.data or figure.layout.annotations


def test_missing_samples_are_a_gap_and_epochs_are_marked(site, recorded):
    figure = site.get(f"/runs/{recorded['run']}/charts/load")
    assert figure["data"][0]["y"] == [40, 40, None, 40, 40]
    assert [shape["type"] for shape in figure["layout"]["shapes"]] == ["rect", *["line"] * 3]


def test_a_nan_loss_is_a_named_gap(site, recorded):
    figure = site.get(f"/runs/{recorded['run']}/charts/metric")
    assert [trace["y"] for trace in figure["data"]] == [[2, None], [3]]
    assert "epoch 2" in figure["layout"]["annotations"][0]["text"]


def test_the_comparison_has_a_line_for_each_device(site, recorded):
    figure = site.get(f"/jobs/{recorded['grid']}/charts/epoch-time")
    lines = [(trace["x"], trace["y"]) for trace in figure["data"]]
    assert lines == [([8, 64], [4, 2]), ([8, 64], [3, None])]
    assert figure["layout"]["annotations"][0]["text"] == "out of memory"


def test_users_text_stays_text_in_labels(site, recorded):
    by_metric = site.get(f"/runs/{recorded['run']}/charts/metric", name=HOSTILE)
    by_device = site.get(f"/jobs/{recorded['grid']}/charts/throughput")
    escaped = '&lt;a href="x"&gt;%&#123;y}&lt;/a&gt;'
    assert by_metric["data"][0]["name"] == by_device["data"][0]["name"] == escaped
    assert by_metric["layout"]["yaxis"]["title"]["text"] == escaped


@pytest.mark.parametrize(
    "path",
    [
        "/",
        "/jobs",
        "/runs?open={job}",
        "/devices",
        "/jobs/new",
        "/jobs/{job}",
        "/jobs/{grid}",
        "/runs/{run}",
    ],
)
def test_users_text_stays_text_in_pages(site, recorded, path):
    page = site.http.get(path.format(**recorded)).raise_for_status().text
    assert HOSTILE not in page
    assert path == "/jobs" or "&lt;a href=" in page
