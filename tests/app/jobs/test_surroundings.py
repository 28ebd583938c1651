"""A job's environment and data folder go with every job that is made from it."""

import pytest

from tests.latency.test_requests import saved_model
from tests.support.lab import API
from tests.workloads.uploads.samples import zip_of

ASKED = {"environment": "/envs/tf", "data_folder": "data/cats=/cats"}


@pytest.mark.parametrize("action", ["rerun", "tune", "latency"])
def test_a_job_made_from_a_run_has_them(lab, action):
    project = lab.upload(zip_of({"train.py": "print(1)"}), "p.zip").json()["id"]
    first = lab.start_run(workload=project, origin={"commit": "abc"}, **ASKED)
    first.send({"type": "environment", "values": {"job_environment": "/envs/tf"}})
    first.finish(1, 1)
    lab.http.put(f"{API}{first.path}/files", params={"path": "m.keras"}, content=saved_model())
    job = lab.post(f"/runs/{first.run_id}/{action}", {})
    (again,) = lab.claim_offers()
    assert again.assignment["workload"] == project
    assert {name: again.assignment[name] for name in ASKED} == ASKED
    assert job["runs"][0]["origin"]["commit"] == "abc"


def test_a_script_on_the_worker_takes_no_data_folder(lab):
    reply = lab.http.post(f"{API}/jobs", json={"workload": "/a/train.py", **ASKED})
    assert [each["field"] for each in reply.json()["errors"]] == ["data_folder"]
