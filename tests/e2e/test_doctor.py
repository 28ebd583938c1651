"""The doctor's findings on the devices page and on runs, with the stand-in for NVML as the card."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from benchmarks.server import FITSCOPE, Server, clean_environment, wait_for
from tests.nvml_standin import StandInDriver
from tests.support.environments import other_python
from tests.support.scripts import start

# On JAX, which imports quickly and never has its CUDA plug-in here.
SCRIPT = """
import keras, numpy
model = keras.Sequential([keras.Input([4]), keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(numpy.ones((64, 4)), numpy.ones(64), epochs=2, verbose=0)
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return StandInDriver(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="module")
def variables(driver):
    return {**driver.environ, "KERAS_BACKEND": "jax", "CUDA_VISIBLE_DEVICES": "0"}


@pytest.fixture(scope="module")
def lab_server(tmp_path_factory, variables):
    folder, flags = tmp_path_factory.mktemp("doctor"), ["--python", other_python("jax")]
    with Server(folder, variables | {"FITSCOPE_HOST_ID": "lab"}, flags) as server:
        wait_for(lambda: len(server.online_devices()) == 2, "the GPU's worker")
        yield server
    assert "Traceback" not in server.log.read_text()


def test_a_run_that_did_not_get_its_gpu_says_why(lab_server):
    run = lab_server.finished(start(lab_server, SCRIPT, devices=["gpu"]))
    (finding,) = run["findings"]
    assert (run["error_kind"], finding["id"]) == ("device_unavailable", "gpu-cpu-only-build")
    assert (finding["severity"], finding["cost"]) == ("problem", "The run failed")
    assert "jax[cuda12]" in finding["code"]


def test_the_page_shows_the_checkup_and_its_button_gets_a_new_one(lab_server, driver, browse):
    page = browse(lab_server)
    page.goto("/devices")
    card = page.locator("#checkup-lab")
    driver.set(0, name="<b>Renamed</b>")
    with page.expect_response(lambda response: response.request.method == "POST") as asked:
        card.get_by_role("button", name="Check").click()
    assert asked.value.status == 303
    expect(card).to_contain_text("<b>Renamed</b>")
    expect(card).to_contain_text("gpu-cpu-only-build")
    expect(card.locator("pre")).to_contain_text("jax[cuda12]")
    expect(card.locator("li")).to_have_count(8)
    lab_server.until("/devices/lab-cpu/checkup", lambda got: got["state"] is None)


def test_a_local_run_beside_an_idle_card_says_why(tmp_path, variables):
    (tmp_path / "train.py").write_text(SCRIPT)
    result = subprocess.run(
        [FITSCOPE, "run", "--json", "run.json", "--python", other_python("jax"), "train.py"],
        cwd=tmp_path,
        env=clean_environment(tmp_path / "home", **variables),
        capture_output=True,
        text=True,
    )
    findings = json.loads((tmp_path / "run.json").read_text())["findings"]
    assert [each["id"] for each in findings if "gpu" in each["id"]] == ["gpu-cpu-only-build"]
    assert "jax[cuda12]" in result.stderr
