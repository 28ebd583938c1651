import time
from contextlib import closing

import pytest

from tests.support.lab import API, Lab

COMMIT = "3f2a9c1d5e7b48a6c0ffee00112233445566aabb"
CONFIG = {"type": "config", "file": "configs/base.yaml", "text": "model:\n  kind: ResNet\n"}


@pytest.fixture(params=["sqlite", "postgresql"])
def site(request, tmp_path, postgres):
    lab = Lab(tmp_path, postgres.new_database() if request.param == "postgresql" else None)
    with closing(lab.context.database):
        yield lab


def found(lab, query, kind="runs"):
    return [item["id"] for item in lab.get(f"/{kind}", q=query)["items"]]


def patch(lab, path, **labels):
    return lab.http.patch(API + path, json=labels).raise_for_status().json()


def deliver(lab, run_id, *events, **begin):
    first = {"type": "begin", "run_id": run_id, "attempt": 1, "source": "command", **begin}
    stamped = [{"time": time.time(), **event} for event in (first, *events)]
    lab.post(f"/runs/{run_id}/attempts/1/events", {"after": 0, "events": [*enumerate(stamped, 1)]})
    return run_id


def test_a_run_is_found_by_all_that_is_known_of_it(site):
    values = {"project": "garments", "commit": COMMIT, "branch": "fix/Loader", "dirty": True}
    values |= {"slurm_job": "90817_3", "slurm_name": "night", "command": "train.py --lr 0.003"}
    labels = {"name": "Été", "script": "train.py", "tags": ["paper"], "note": "Uses 100% of RAM"}
    run_id = deliver(site, "e" * 12, {"type": "environment", "values": values}, CONFIG, **labels)
    deliver(site, "d" * 12, name="other.py")
    queries = [
        "ÉTÉ",
        "train.py",
        "paper",
        "100%",
        "garments",
        COMMIT,
        "3F2A9",
        "fix/loader",
        "dirty",
    ]
    queries += ["90817", "night", "--lr 0.003", "base.yaml", "kind=resnet", "paper 3f2a9c1"]
    assert {query: found(site, query) for query in queries} == {each: [run_id] for each in queries}
    assert found(site, "c0ffee") == found(site, "paper other") == found(site, "kind=res") == []
    run = site.get(f"/runs/{run_id}")
    assert {name: run[name] for name in labels} == labels
    assert run["origin"] == {name: values[name] for name in values if name != "command"}
    assert run["configs"] == [{"file": CONFIG["file"], "text": CONFIG["text"]}]


def test_labels_change_one_by_one_and_the_search_follows(site):
    run_id = deliver(site, "a" * 12, CONFIG, name="train.py", tags=["first"], note="kept")
    run = patch(site, f"/runs/{run_id}", name=" wide  model ", tags="b, c,, b")
    assert (run["name"], run["tags"], run["note"]) == ("wide model", ["b", "c"], "kept")
    assert (found(site, "first"), found(site, "wide resnet kept")) == ([], [run_id])
    run = patch(site, f"/runs/{run_id}", name=None, note="")
    assert (run["name"], run["tags"], run["note"]) == ("train.py", ["b", "c"], None)


def test_the_runs_of_a_job_follow_it_but_keep_their_own(lab):
    job = lab.submit(repeats=2, tags=["old"], note="why", origin={"commit": COMMIT})
    first, second = (run["id"] for run in job["runs"])
    assert [(run["tags"], run["note"]) for run in job["runs"]] == [(["old"], "why")] * 2
    patch(lab, f"/runs/{first}", name="odd one", tags=["old", "mine"])
    job = patch(lab, f"/jobs/{job['id']}", name="renamed", tags=["new"])
    labels = [(each["name"], each["tags"]) for each in (job, *job["runs"])]
    assert labels == [("renamed", ["new"]), ("odd one", ["new", "mine"]), ("renamed", ["new"])]
    assert set(found(lab, "renamed")) == {first, second}
    for query in ("new why", "mine", COMMIT[:7]):
        assert found(lab, query, "jobs") == [job["id"]]
    assert found(lab, "old", "jobs") == []


def test_a_search_does_not_tell_a_secret(lab):
    job = lab.submit(args=["--api-key", "hunter2hunter2", "--depth", "50"])
    patch(lab, f"/jobs/{job['id']}", note="again")
    assert (len(found(lab, "--depth 50")), found(lab, "hunter")) == (1, [])


def test_only_the_owner_or_an_admin_may_label(lab):
    ada, bob = lab.join("ada", "submitter"), lab.join("bob", "submitter")
    job = ada.post(f"{API}/jobs", json={"workload": "tabular-mlp"}).json()
    for path in (f"{API}/jobs/{job['id']}", f"{API}/runs/{job['runs'][0]['id']}"):
        people = (ada, lab.http, bob, lab.join(f"viewer-{path[8:11]}", "viewer"))
        codes = [each.patch(path, json={"note": "x"}).status_code for each in people]
        assert codes == [200, 200, 403, 403]


@pytest.mark.parametrize(
    "labels",
    [
        {"name": "x" * 201},
        {"tags": [1]},
        {"tags": ["x" * 101]},
        {"note": "x" * 10_001},
        {"tag": "a"},
    ],
)
def test_bad_labels_are_refused_by_name(lab, labels):
    answer = lab.http.patch(f"{API}/jobs/{lab.submit()['id']}", json=labels)
    assert answer.status_code == 422
    assert answer.json()["detail"].startswith(f"{next(iter(labels))}: ")
