"""Findings from live training, with margins wide enough for a busy machine."""

import gzip
import json

from playwright.sync_api import expect

from tests.local.conftest import Desk
from tests.support.pages import open_tab
from tests.support.scripts import start

SLOW_LOADER = """\
import time
import keras, numpy as np

def read_from_disk():
    time.sleep(0.1)
    return np.ones((64, 32), "float32"), np.ones((64, 1), "float32")

model = keras.Sequential([keras.Input((32,)), keras.layers.Dense(1, name="head")])
model.compile("sgd", "mse")
model.fit((read_from_disk() for _ in range(10**6)), steps_per_epoch=10**4, epochs=5, verbose=0)
"""


def test_a_page_names_the_slow_line_early_in_the_first_epoch_and_profiles_a_step(server, browse):
    path = start(server, SLOW_LOADER)
    page = browse(server)
    page.goto(path)
    finding = page.locator("#finding-input-bound")
    expect(finding).to_contain_text("read_from_disk (train.py, line 5)")
    expect(page.locator("#outlook")).to_contain_text("All 5 epochs take about")
    page.wait_for_function("() => document.getElementById('breakdown').data?.length >= 2")
    assert server.get(path)["epochs"] == []
    server.api.post(f"{path}/cancel")

    open_tab(page, "Profile")
    page.get_by_role("button", name="Profile a few steps").click()
    expect(page.locator("#profile").get_by_role("row", name="head")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the trace").click()
    assert json.loads(gzip.decompress(download.value.path().read_bytes()))["traceEvents"]


TINY_BATCHES = """\
import keras, numpy as np
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
model.compile("adam", "mse")
model.fit(np.ones((600, 4)), np.ones((600, 1)), batch_size=2, epochs=3, verbose=0)
for _ in range(80):
    model.predict(np.ones((1, 4)), verbose=0)
"""


def test_the_command_ends_with_the_findings_and_what_the_device_can_do(tmp_path):
    desk = Desk(tmp_path)
    desk.environment["FITSCOPE_CALIBRATE"] = "1"
    desk.write(TINY_BATCHES)
    report = desk.run("train.py").stderr
    assert "Problem: predict is called in a loop" in report
    assert "that this CPU reaches on large matrix products" in report
    found = {finding["id"]: finding for finding in desk.recorded["findings"]}
    assert found["predict-in-loop"]["place"]["line"] == 6
    assert desk.recorded["diagnosis"]["outlook"]["fixed_step_seconds"] > 0
