"""The dashboard and the lists in real Chromium, with the test playing the workers."""

import re
import time

import pytest
from playwright.sync_api import expect

from benchmarks.server import Server
from tests.support.accessibility import serious_violations
from tests.support.lab import device, epoch

_WIDTH = "document.documentElement.scrollWidth"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    variables = {"FITSCOPE_LEASE_SECONDS": "3600"}
    with Server(tmp_path_factory.mktemp("overview"), variables, ["--no-worker"]) as running:
        yield running


def report(server, host, percent, cards=1):
    samples = [{"time": time.time(), "values": {"gpu_percent": percent}}]
    devices = [device(f"{host}-gpu-{number}", samples=samples) for number in range(cards)]
    server.api.post(f"/hosts/{host}/heartbeat", json={"devices": devices}).raise_for_status()


def record(server, number, name, *events):
    run_id = f"{number:012x}"
    begin = {"type": "begin", "run_id": run_id, "attempt": 1, "source": "command", "name": name}
    on_gpu = {"type": "fit", "fit": 1, "weights_device": "GPU:0"}
    stamped = ({"time": time.time(), **each} for each in (begin | {"tags": ["x"]}, on_gpu, *events))
    batch = {"after": 0, "events": list(enumerate(stamped, 1))}
    server.api.post(f"/runs/{run_id}/attempts/1/events", json=batch).raise_for_status()


def test_the_dashboard_fills_up_live_and_keeps_the_focus(server, browse):
    page = browse(server, viewport={"width": 390, "height": 800}, color_scheme="dark")
    expect(page.locator("#examples button")).to_have_count(5)
    assert serious_violations(page) == []
    (link := page.get_by_role("link", name="All readings")).focus()

    report(server, "a", 73)
    expect(page.locator("#device-a-gpu-0 .graph")).to_have_accessible_name(re.compile("at 73%"))
    record(server, 1, "going", epoch(1, 9), epoch(2, 4))
    record(server, 2, "ended", epoch(1, 9), epoch(2, 2), {"type": "end", "status": "succeeded"})
    server.submit("tabular-mlp", name="waiting")
    report(server, "b", 5, cards=16)

    expect(page.locator("#running")).to_contain_text("4.00 s an epoch")
    expect(page.locator("#results")).to_contain_text("ended")
    expect(page.locator("#queue")).to_contain_text("waiting")
    expect(page.locator("#machines li")).to_have_count(2)
    expect(page.locator("#examples")).to_have_count(0)
    expect(link).to_be_focused()
    assert page.evaluate(_WIDTH) <= 390
    assert serious_violations(page) == []
    page.set_viewport_size({"width": 1280, "height": 800})
    page.emulate_media(color_scheme="light")
    assert serious_violations(page) == []


def test_trials_unfold_in_place_and_can_be_ticked_through_updates(server, browse):
    job = server.submit("tabular-mlp", name="sweep", tags=["x"], batch_sizes=[8, 64, 512])
    page = browse(server)
    page.goto("/runs?q=sweep")
    page.get_by_role("link", name="Batch size").click()
    page.get_by_role("link", name="Batch size").click()
    expect(page.locator("[aria-sort=descending]")).to_have_text("Batch size")
    expect(page.locator("tbody tr")).to_have_count(1)

    page.get_by_label(job["id"]).check()
    (toggle := page.get_by_role("link", name="3 trials")).press("Enter")
    expect(page.locator(".trial th > a")).to_have_text(["batch 512", "batch 64", "batch 8"])
    page.get_by_label(job["runs"][0]["id"]).check()
    toggle.focus()
    server.api.post(f"/jobs/{job['id']}/cancel").raise_for_status()
    expect(page.locator(".trial .status")).to_have_text(["Cancelled"] * 3)
    expect(toggle).to_be_focused()
    expect(toggle).to_have_attribute("aria-expanded", "true")
    assert serious_violations(page) == []

    page.get_by_role("button", name="Compare selected").click()
    page.wait_for_url(f"**/compare?id={job['id']}&id={job['runs'][0]['id']}")
    page.go_back()
    expect(page.locator(".trial")).to_have_count(3)
    toggle.click()
    expect(page.locator(".trial")).to_have_count(0)
