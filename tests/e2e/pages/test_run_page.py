"""A run's tabs, labels and report in Chromium. The test plays the worker."""

import subprocess
import time

import pytest
from playwright.sync_api import expect

from benchmarks.server import FITSCOPE, Server, clean_environment
from fitscope.schemas import new_id
from tests.support.accessibility import serious_violations
from tests.support.full_run import MARKUP, full_run
from tests.support.pages import open_tab


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    patient = {"FITSCOPE_LEASE_SECONDS": "600"}  # These runs send no heartbeat.
    with Server(tmp_path_factory.mktemp("served"), patient, ["--no-worker"]) as running:
        yield running


class LiveRun:
    def __init__(self, server):
        self.server, self.id, self.sent = server, new_id(), 0
        self.path = f"/runs/{self.id}"
        identity = {"run_id": self.id, "attempt": 1, "source": "command", "name": "train.py"}
        labels = {"tags": ["baseline", "x" * 100], "note": MARKUP}
        self.send({"type": "begin", "format": 1, **identity, **labels})

    def send(self, *events):
        stamped = [{"time": time.time(), **each} for each in events]
        batch = {"after": self.sent, "events": list(enumerate(stamped, self.sent + 1))}
        self.server.api.post(f"{self.path}/attempts/1/events", json=batch).raise_for_status()
        self.sent += len(events)


@pytest.fixture(scope="module")
def ended(server):
    run = LiveRun(server)
    run.send(*full_run(), {"type": "end", "status": "succeeded"})
    return run


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_every_tab_is_accessible_and_fits(server, browse, ended, width, scheme):
    page = browse(server, viewport={"width": width, "height": 800}, color_scheme=scheme)
    page.goto(ended.path)
    assert width < 1280 or page.evaluate("document.documentElement.scrollHeight") < 1800
    for summary in page.locator("summary").all():
        summary.click()
    addresses = page.locator("#tabs nav a").evaluate_all("links => links.map(a => a.href)")
    assert len(addresses) == 7
    for address in addresses:
        if address != page.url:
            page.goto(address)
        assert serious_violations(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width, address


def test_tabs_and_labels_work_without_javascript(server, browse, ended):
    page = browse(server, java_script_enabled=False)
    page.goto(ended.path)
    page.locator("#top-lines").get_by_role("link", name="data/cut.py:2").click()
    expect(page.locator("tr:target")).to_contain_text("return slow")
    open_tab(page, "Config")
    page.wait_for_url("**/config")
    page.go_back()
    expect(page.locator("#tabs [aria-current]")).to_have_text("Lines")
    page.get_by_text("Edit name, tags and note").click()
    page.get_by_label("Name").fill("Wide net")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("h1")).to_contain_text("Wide net")


def test_updates_keep_the_tab_and_what_is_being_typed(server, browse):
    run, page = LiveRun(server), browse(server)
    page.goto(f"{run.path}#details")
    page.wait_for_url("**/details")
    page.get_by_text("Edit name, tags and note").click()
    page.get_by_label("Note").fill("Half a thou")
    page.get_by_label("Tags").fill("y" * 101)
    run.send(*full_run())
    expect(page.locator("#tab-config")).to_be_visible()
    expect(page.locator("#tabs [aria-current]")).to_have_text("Details")
    expect(page.get_by_label("Tags")).to_be_focused()

    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_have_text("Nothing was saved.")
    run.send({"type": "end", "status": "succeeded"})
    expect(page.locator("h1")).to_contain_text("Succeeded")
    assert serious_violations(page) == []
    page.get_by_label("Tags").fill("best")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#note")).to_have_text("Half a thou")


def test_an_exported_report_opens_from_a_file_with_no_network(server, chromium, ended, tmp_path):
    command = [FITSCOPE, "export", "report", ended.id, "-o", tmp_path / "run.html"]
    subprocess.run(command, env=server.environment, check=True)
    page, faults = chromium.new_page(offline=True), []
    page.on("pageerror", faults.append)
    page.on("request", lambda asked: asked.url.startswith("file:") or faults.append(asked.url))
    page.goto((tmp_path / "run.html").as_uri())
    expect(page.locator("#breakdown .bars .point")).to_have_count(15)
    expect(page.locator("#note")).to_have_text(MARKUP)
    assert serious_violations(page) == []
    assert page.locator("#load .main-svg").first.bounding_box()["height"] > 500
    assert faults == []
    page.close()


def test_run_writes_a_report_with_no_server_even_if_the_script_fails(tmp_path):
    (tmp_path / "train.py").write_text("import time\ntime.sleep(0.5)\nraise ValueError('no cats')")
    command = [FITSCOPE, "run", "--html", "run.html", "--tag", "first try", "train.py"]
    ran = subprocess.run(command, cwd=tmp_path, env=clean_environment(tmp_path / "home"))
    report = (tmp_path / "run.html").read_text()
    assert ran.returncode == 1
    assert "<strong>ValueError: no cats" in report
    assert '<span class="tag">first try</span>' in report
