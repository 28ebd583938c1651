import pytest

from fitscope.app.pages.examples import EXAMPLES
from tests.support.lab import device, epoch


def test_only_an_empty_dashboard_opens_the_examples(lab):
    assert 'id="examples" open' in lab.http.get("/", follow_redirects=True).text
    lab.http.post("/examples/cifar-cnn")
    page = lab.http.get("/jobs/new").text
    assert 'id="examples" open' not in page
    assert page.count('action="/examples/') == 5


@pytest.mark.parametrize("workload", EXAMPLES)
def test_an_example_is_queued_though_no_worker_has_reported(site, workload):
    answer = site.http.post(f"/examples/{workload}", follow_redirects=False)
    job = site.get(answer.headers["location"])
    assert (job["workload"], job["status"]) == (workload, "queued")
    assert job["name"] == EXAMPLES[workload].question


def test_an_unknown_example_is_named(site):
    answer = site.http.post("/examples/none")
    assert (answer.status_code, "There is no example" in answer.text) == (404, True)


def test_an_example_says_why_it_has_no_gpu(lab):
    lab.post("/hosts/a/heartbeat", {"devices": [device("a-cpu")], "gpu_note": "No driver."})
    example = lab.http.post("/examples/char-lstm").headers["location"]
    assert "No driver." in lab.http.get(example).text
    assert "No driver." not in lab.http.get(f"/jobs/{lab.submit()['id']}").text
    lab.report("b", device("b-gpu"))
    assert "No driver." not in lab.http.get(example).text


def test_a_job_of_one_run_says_how_long_all_its_epochs_take(lab):
    lab.report()
    address = lab.http.post("/examples/cifar-cnn").headers["location"]
    fit = {"type": "fit", "fit": 1, "settings": {"epochs": 3, "script_epochs": 200}}
    steady = {"steps": 40, "breakdown": {"step_seconds": 6, "input_seconds": 0}}
    (attempt,) = lab.claim_offers()
    attempt.send(fit, *(epoch(number, 6, **steady) for number in (1, 2, 3)))
    page = lab.http.get(address).text
    assert "All 200 epochs take about 20 min" in page
    assert "/charts/breakdown" in page
