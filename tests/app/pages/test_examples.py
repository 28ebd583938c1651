import re

import pytest

from fitscope.app.pages.examples import EXAMPLES
from tests.support.lab import API, device, epoch


def test_only_an_empty_dashboard_opens_the_examples(lab):
    assert lab.http.get("/").text.count('action="/examples/') == 5
    lab.http.post("/examples/cifar-cnn")
    assert "/examples/" not in lab.http.get("/").text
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


def answer_on(page):
    return re.search(r'id="answer">(.*?)</section>', page, re.S)[1]


def test_an_example_answers_its_question_once_it_has_ended(lab):
    lab.report()
    address = lab.http.post("/examples/cifar-cnn").headers["location"]
    (attempt,) = lab.claim_offers()
    fit = {"type": "fit", "fit": 1, "settings": {"epochs": 3, "script_epochs": 200}}
    starved = {"steps": 40, "breakdown": {"step_seconds": 1, "input_seconds": 5}}
    attempt.send(fit, *(epoch(number, 6, **starved) for number in (1, 2, 3)))
    assert 'id="answer"' not in lab.http.get(address).text
    attempt.finish()
    answer = answer_on(lab.http.get(address).text)
    assert "No. An epoch takes 6.00 s, and could take less." in answer
    assert attempt.run["findings"][0]["title"] in answer
    assert 'class="verdict bad" id="answer"' in lab.http.get(address).text


@pytest.mark.parametrize(
    ("gpu_seconds", "words"),
    [
        (0.1, "On this machine, the CPU does not beat the GPU."),
        (9, "does not overtake the CPU"),
        (None, "No GPU was used"),
    ],
)
def test_the_answer_follows_the_measurements_and_not_the_question(lab, gpu_seconds, words):
    devices = [device("a-cpu"), *([device("a-gpu")] if gpu_seconds else [])]
    lab.report("a", *devices)
    address = lab.http.post("/examples/masked-rnn").headers["location"]
    while attempts := lab.claim_offers():
        seconds = gpu_seconds if attempts[0].device_id == "a-gpu" else 1
        attempts[0].finish(seconds, seconds, seconds)
        lab.report("a", *devices)
    page = lab.http.get(address).text
    assert words in answer_on(page)
    assert ('class="verdict good" id="answer"' in page) == (gpu_seconds == 0.1)


def test_a_job_of_one_run_shows_its_saved_model_its_error_and_its_console(lab):
    attempt = lab.start_run()
    for path in ("a.log", "model.keras"):
        lab.http.put(f"{API}{attempt.path}/files", params={"path": path}, content=b"x")
    attempt.finish(status="failed", kind="script_error", message="No rows.", traceback="line 7")
    page = lab.http.get(f"/jobs/{attempt.run['job_id']}").text
    assert re.findall(r"/files/([\w.]+)", page) == ["model.keras", "a.log"]
    assert all(text in page for text in ("No rows.", "line 7", "data-console"))
