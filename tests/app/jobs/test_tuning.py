"""A tuning through the queue, with the test as the worker and made-up timings."""

import time

import pytest

from fitscope.recording.overrides import Overrides
from tests.support.lab import API, device
from tests.tuning.simulated import DIFF, Script, gains


def work(lab, script, most=100, devices=()):
    attempts = []
    for _ in range(most):
        lab.report("a", *devices)
        if not (claimed := lab.claim_offers()):
            break
        script.clock = time.time()
        claimed[0].send(*script.events(Overrides(**claimed[0].assignment["overrides"])))
        attempts += claimed
    return attempts


def test_make_it_faster_queues_trial_after_trial_and_keeps_the_result(lab):
    both = device("a-cpu"), device("a-gpu")
    lab.report("a", *both)
    lab.submit(devices=["cpu"], batch_sizes=[64], parameters={"full_size": True})
    (trained,) = lab.claim_offers()
    trained.finish(2, 1, 1)
    assert "Make it faster" in lab.http.get(f"/runs/{trained.run_id}").text
    address = lab.http.post(f"/runs/{trained.run_id}/tune").headers["location"]
    crashes = Script(gains(xla=3), failure=lambda e: "batch_size" in e.changes and "crashed")
    attempts = work(lab, crashes, 4, both)
    so_far = lab.get(address)
    assert (so_far["status"], len(so_far["result"]["trials"])) == ("running", 4)
    assert lab.http.get(f"{API}{address}/patch").status_code == 404
    assert "4 trials done" in lab.http.get(address).text
    attempts += work(lab, crashes, devices=both)
    job = lab.get(address)
    assert (job["kind"], job["status"], job["result"]["proven"]) == ("tune", "succeeded", True)
    assert job["result"]["changes"] == {"xla": True}
    assert job["answer"]["text"] in job["result"]["summary"]
    assert job["answer"]["text"].endswith("× faster")
    opened = lab.http.get("/runs", params={"open": job["id"]}).text
    assert ">The original script</a>" in opened
    assert "{&#39;" not in opened
    assert {each.device_id for each in attempts} == {"a-cpu", "a-gpu"}
    for each in attempts:
        assert each.assignment["trial"]
        assert each.assignment["overrides"]["constants"] == {"FULL_SIZE": True}
        assert each.assignment["overrides"]["batch_size"] is None
    assert lab.http.get(f"{API}{address}/patch").text == DIFF
    page = lab.http.get(address).text
    assert "Recommended" in page
    assert "&lt;b&gt;slow" in page
    lab.http.delete(f"{API}/runs/{attempts[1].run_id}").raise_for_status()
    assert lab.get(address)["result"] == job["result"]
    assert lab.http.post(f"{API}/runs/{attempts[0].run_id}/rerun").status_code == 409


def test_cancelling_a_tuning_queues_no_further_trial(lab):
    lab.report()
    address = f"/jobs/{lab.submit(kind='tune', budget_seconds=100)['id']}"
    work(lab, Script(), most=2)
    lab.post(f"{address}/cancel")
    job = lab.get(address)
    assert (job["status"], len(job["runs"])) == ("cancelled", 3)
    assert "cancelled" in job["result"]["summary"]
    assert job["answer"] is None
    assert lab.claim_offers() == []


@pytest.mark.parametrize(
    ("request_fields", "field"),
    [
        ({"kind": "tune", "batch_sizes": [8]}, "batch_sizes"),
        ({"kind": "tune", "repeats": 3}, "repeats"),
        ({"kind": "tune", "budget_seconds": 1}, "budget_seconds"),
        ({"budget_seconds": 100}, "budget_seconds"),
    ],
)
def test_a_field_that_does_not_suit_the_kind_is_named(lab, request_fields, field):
    response = lab.http.post(f"{API}/jobs", json={"workload": "tabular-mlp", **request_fields})
    assert response.status_code == 422
    assert field in response.json()["detail"]


def test_a_tuning_fails_if_the_script_does_not_log_its_metric(lab):
    lab.report()
    address = f"/jobs/{lab.submit(kind='tune', metric='val_auc')['id']}"

    work(lab, Script())

    job = lab.get(address)
    assert (job["status"], len(job["runs"])) == ("failed", 1)
    assert "It logs loss and val_loss" in job["result"]["summary"]
    assert job["answer"]["tone"] == "failure"
