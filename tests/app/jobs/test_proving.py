"""A proof through the queue, with the test as the worker and made-up timings."""

import time
from urllib.parse import parse_qs, urlsplit

import pytest

from fitscope.app.pages.forms.job_form import prefilled_address
from fitscope.recording.overrides import Overrides
from tests.proving.simulated import Project, Revision
from tests.support.lab import API, device

PROVE = {"workload": "/home/me/project/train.py", "kind": "prove", "base": "main"}


def work(lab, project, most=100):
    for _ in range(most):
        lab.report()
        if not (claimed := lab.claim_offers()):
            break
        project.clock = time.time()
        claimed[0].send(*project.events(Overrides(**claimed[0].assignment["overrides"])))


def test_it_queues_pair_after_pair_and_gives_a_page_and_markdown(lab):
    lab.report()
    address = f"/jobs/{lab.submit(**PROVE, fail_slower_percent=5)['id']}"
    project = Project(candidate=Revision(epoch_seconds=2, lines=[("a.py", 1, "<b>slow", 4)]))
    work(lab, project, most=3)
    assert "3 trials done" in lab.http.get(address).text
    assert lab.http.get(f"{API}{address}/markdown").status_code == 404
    work(lab, project)

    job = lab.get(address)
    assert (job["status"], len(job["runs"])) == ("succeeded", 8)
    assert (job["result"]["outcome"], job["result"]["gate"]["outcome"]) == ("slower", "failed")
    assert job["answer"]["text"] in job["result"]["summary"]
    assert (job["answer"]["tone"], job["answer"]["caveat"]) == ("problem", "It failed the gate.")
    page = lab.http.get(address).text
    assert job["result"]["summary"] in page
    assert "&lt;b&gt;slow" in page
    assert "Failed: the candidate is more" in lab.http.get(f"{API}{address}/markdown").text
    assert len(lab.get(f"{address}/comparison")["cells"]) == 2
    assert lab.http.get(f"/runs/{job['runs'][0]['id']}").is_success


def test_cancelling_keeps_the_pairs_so_far_and_queues_no_more(lab):
    lab.report()
    address = f"/jobs/{lab.submit(**PROVE)['id']}"
    work(lab, Project(), most=3)
    job = lab.post(f"{address}/cancel")

    assert (job["status"], job["result"]["pairs"]) == ("cancelled", 1)
    assert "It was cancelled" in lab.http.get(address).text
    assert lab.claim_offers() == []


def test_a_side_that_fails_fails_the_job(lab):
    lab.report()
    address = f"/jobs/{lab.submit(**PROVE)['id']}"
    work(lab, Project(candidate=Revision(error="NameError")))

    assert lab.get(address)["status"] == "failed"
    assert "The candidate (the working tree) failed. NameError" in lab.http.get(address).text


def test_the_form_queues_it_on_the_gpu_and_a_copy_comes_back_filled_in(lab):
    lab.report("a", device("a-cpu"), device("a-gpu"))
    typed = {"kind": "prove", "workload": "path", "path": PROVE["workload"], "base": "v1"}
    typed |= {"fail_slower_percent": "5%", "devices": ["a-cpu", "a-gpu"], "repeats": "3"}
    request = lab.get(lab.http.post("/jobs/new", data=typed).headers["location"])["request"]

    assert request == PROVE | {"base": "v1", "fail_slower_percent": 5, "devices": ["a-gpu"]}
    assert parse_qs(urlsplit(address := prefilled_address(request)).query)["base"] == ["v1"]
    assert 'value="v1"' in lab.http.get(address).text


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"base": None}, "base"),
        ({"base": "--all"}, "base"),
        ({"candidate": "a\nb"}, "candidate"),
        ({"fail_slower_percent": -1}, "fail_slower_percent"),
        ({"fail_slower_percent": "nan"}, "fail_slower_percent"),
        ({"workload": "tabular-mlp"}, "workload"),
        ({"batch_sizes": [8]}, "batch_sizes"),
        ({"devices": ["cpu", "gpu"]}, "devices"),
        ({"kind": "train"}, "base"),
    ],
)
def test_a_field_that_does_not_suit_is_named(lab, fields, field):
    response = lab.http.post(f"{API}/jobs", json=PROVE | fields)
    assert response.status_code == 422
    assert field in response.json()["detail"]
