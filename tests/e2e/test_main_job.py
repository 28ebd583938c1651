"""The main job, with real workers and real TensorFlow, from a wheel with no extras."""

import json
import re
import statistics

import pytest
from playwright.sync_api import expect

from benchmarks.server import Server
from tests.support.pages import open_tab
from tests.support.scripts import CLOCKED, suspended
from tests.support.wheel import install_wheel

POINTS = "document.querySelector('[id^=load-]')?.data?.[0]?.x.length ?? 0"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    command = install_wheel(tmp_path_factory.mktemp("wheel"))
    variables = {"CUDA_VISIBLE_DEVICES": "-1"}
    with Server(tmp_path_factory.mktemp("installed"), variables, command=[command]) as running:
        running.online_devices()
        yield running
    assert "Traceback" not in running.log.read_text()


def test_from_the_form_to_the_comparison(server, browse):
    page = browse(server)
    page.goto("/jobs/new")
    page.get_by_label("fashion-cnn").check()
    page.get_by_label("Batch sizes").fill("16; 256")
    page.get_by_label("Epochs").fill("3")
    page.get_by_role("button", name="Start").click()

    page.wait_for_url(lambda url: not url.endswith("/jobs/new"), wait_until="commit")
    job_path = page.url.removeprefix(server.url)
    # Beside a CPU run the page rests for up to 15 s, which can be longer than the run.
    with suspended(server, server.get(job_path)["runs"][0]["id"]):
        first = page.wait_for_function(f"() => {POINTS}").json_value()
        page.wait_for_function(f"() => ({POINTS}) >= {first + 10}")
        assert server.get(job_path)["runs"][0]["status"] == "running"

    expect(page.locator("h1")).to_contain_text("Succeeded", timeout=400_000)
    cells = server.get(f"{job_path}/comparison")["cells"]
    assert [(cell["batch_size"], cell["samples_per_epoch"]) for cell in cells] == [
        (16, 10_000),
        (256, 10_000),
    ]
    for row, cell in zip(page.locator("#comparison tbody tr").all(), cells, strict=True):
        _, batch, seconds, _, rate, *_ = row.locator("th, td").all_inner_texts()
        assert int(batch) == cell["batch_size"]
        assert float(seconds.split()[0]) == pytest.approx(cell["epoch_seconds"], rel=0.01)
        assert float(rate.replace(",", "")) == pytest.approx(cell["samples_per_second"], rel=0.01)
    page.wait_for_function(
        "wanted => String(document.getElementById('epoch-time').data[0]?.y) == String(wanted)",
        arg=[cell["epoch_seconds"] for cell in cells],
    )

    page.locator("#runs").get_by_role("link", name="batch 16").click()
    page.wait_for_url("**/runs/*")
    assert server.get(page.url.removeprefix(server.url))["metrics"]["val_accuracy"] > 0.75
    open_tab(page, "Output")
    expect(page.get_by_label("Console output")).to_contain_text("10,000 images of Fashion-MNIST")


def assert_the_scripts_clock_agrees(run, output):
    """Each epoch covers what the script timed, and fits between its neighbours.

    A busy machine can pause a process anywhere, which widens the gaps but breaks no bound.
    """
    clock = [tuple(map(float, each)) for each in re.findall(r"clock (\S+) (\S+)", output)]
    starts, ends = zip(*clock, strict=True)
    earliest, latest = [run["started_at"], *ends[:-1]], [*starts[1:], run["ended_at"]]
    excess = []
    for epoch, (began, ended), low, high in zip(
        run["epochs"], clock, earliest, latest, strict=True
    ):
        assert ended - began - 0.001 <= epoch["seconds"] <= high - low + 0.001
        excess.append(epoch["seconds"] - (ended - began))
    assert statistics.median_low(excess) < 0.05


def test_over_rest_with_an_uploaded_script(server):
    script = server.upload(CLOCKED)
    with server.api.stream("GET", "/events") as stream:
        lines = stream.iter_lines()
        assert next(lines) == "event: ready"
        job = server.submit(script, devices=["cpu"], batch_sizes=[8, 64], epochs=4)
        heard = []
        for line in lines:
            if line.startswith("event: "):
                heard.append((line[7:], json.loads(next(lines).removeprefix("data: "))))
                if heard[-1] == ("job", {"job_id": job["id"], "status": "succeeded"}):
                    break
    assert [data["epoch"]["epoch"] for kind, data in heard if kind == "epoch"] == [1, 2, 3, 4] * 2

    cells = server.get(f"/jobs/{job['id']}/comparison")["cells"]
    for cell, brief in zip(cells, job["runs"], strict=True):
        run = server.get(f"/runs/{brief['id']}")
        seconds = [epoch["seconds"] for epoch in run["epochs"]]
        assert_the_scripts_clock_agrees(run, server.get(f"/runs/{run['id']}/output")["text"])
        assert cell["epoch_seconds"] == run["epoch_seconds"] == sorted(seconds[1:])[1]
        assert cell["samples_per_second"] == pytest.approx(640 / cell["epoch_seconds"])
        assert {epoch["steps"] for epoch in run["epochs"]} == {640 // cell["batch_size"]}
        assert run["fits"][0]["weights_device"] == "CPU:0"
        assert run["fits"][0]["model"]["parameters"] == 9
        assert run["environment"]["versions"]["keras"].startswith("3.")
        assert run["files"] == []  # A trial ends before the script saves.
        samples = server.get(f"/runs/{run['id']}/samples")
        assert set(samples["gpu_percent"]) == {None}
        assert max(filter(None, samples["process_cpu_percent"])) > 0


def test_the_api_docs_work_offline(server, browse):
    page = browse(server)
    page.get_by_role("link", name="API").click()
    page.get_by_text("List Devices").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"online": true')
