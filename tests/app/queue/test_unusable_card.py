"""A card that the doctor has found unusable. The checkups are constructed."""

import re
from contextlib import closing
from types import SimpleNamespace

import pytest

from fitscope.journal.observer import Observer
from fitscope.probe.reporting.journal import JournalWriter
from fitscope.recording.overrides import Overrides
from fitscope.worker.attempt import _add_checkup
from fitscope.worker.files.run_folder import RunFolder
from tests.support.lab import API, device

FIX = "Install the CUDA libraries."


def checkup(finding="gpu-libraries-missing"):
    found = {"id": finding, "title": "No libraries", "evidence": "No cuDNN.", "fix": FIX}
    return {"checked_at": 1, "gpu_works": False, "findings": [found]}


def report(lab, host="a", result=None):
    devices = [device(f"{host}-cpu"), device(f"{host}-gpu")]
    lab.post(f"/hosts/{host}/heartbeat", {"devices": devices, "checkup": {"result": result}})


def kinds(job):
    return {run["device_kind"] for run in job["runs"]}


def test_nothing_goes_to_it_by_default(lab):
    report(lab, result=checkup())
    for request in ({}, {"kind": "tune"}, {"kind": "latency"}):
        assert kinds(lab.submit(**request)) == {"cpu"}
    for example in ("masked-rnn", "tabular-mlp", "lstm-forecast", "char-lstm", "cifar-cnn"):
        address = lab.http.post(f"/examples/{example}").headers["location"]
        assert kinds(lab.get(address)) == {"cpu"}
        assert FIX in lab.http.get(address).text
    assert kinds(lab.submit(devices=["gpu"])) == {"gpu"}


def test_the_pages_lead_with_the_fix_until_it_is_mended(lab):
    def ticked():
        return re.findall(r'name="devices" value="(\S+)" checked', lab.http.get("/jobs/new").text)

    report(lab, result=checkup())
    form, page = lab.http.get("/jobs/new").text, lab.http.get("/devices").text
    assert ticked() == ["a-cpu"]
    assert form.index(FIX) < form.index('id="examples"')
    assert page.index(FIX) < page.index('id="device-a-cpu"')
    assert re.findall(r">(Free|Unusable)<", page) == ["Free", "Unusable"]

    report(lab, result={"checked_at": 2, "gpu_works": True})
    assert ticked() == ["a-cpu", "a-gpu"]
    assert kinds(lab.submit()) == {"gpu"}


def test_a_card_that_was_only_full_is_still_used(lab):
    report(lab, result=checkup("gpu-out-of-memory"))
    assert kinds(lab.submit()) == {"gpu"}


def test_any_gpu_means_one_that_works(lab):
    report(lab, "a", checkup())
    report(lab, "b")
    lab.submit(devices=["gpu"], batch_sizes=[8, 16])
    assert [attempt.device_id for attempt in lab.claim_offers()] == ["b-gpu"]


@pytest.mark.parametrize(
    ("asked", "finding", "outcome"),
    [
        ({}, "gpu-libraries-missing", [("cpu", "queued")] * 2),
        ({"devices": ["gpu"]}, "gpu-libraries-missing", [("gpu", "failed"), ("gpu", "queued")]),
        ({}, "gpu-hidden", [("gpu", "failed"), ("gpu", "queued")]),
    ],
)
def test_a_job_that_came_before_the_doctor_moves_to_the_cpu(lab, asked, finding, outcome):
    report(lab)
    address = f"/jobs/{lab.submit(batch_sizes=[8, 16], **asked)['id']}"
    (attempt,) = lab.claim_offers()
    attempt.send({"type": "evidence", "checkup": checkup(finding)})
    attempt.finish(status="failed", kind="device_unavailable", message="It saw no GPU.")
    assert [(run["device"], run["status"]) for run in lab.get(address)["runs"]] == outcome
    assert ('id="fault-a"' in lab.http.get(address).text) == (finding != "gpu-hidden")
    assert [each.device_id for each in lab.claim_offers()] == [f"a-{outcome[1][0]}"]


def test_a_submitters_run_does_not_speak_for_the_machine(lab):
    report(lab)
    lab.join("ada", "submitter").post(f"{API}/jobs", json={"workload": "tabular-mlp"})
    (attempt,) = lab.claim_offers()
    attempt.send({"type": "evidence", "checkup": checkup()})
    attempt.finish(status="failed", kind="device_unavailable", message="It saw no GPU.")
    assert FIX not in lab.http.get("/devices").text


@pytest.mark.parametrize("by_admin", [True, False])
def test_the_doctor_gets_the_variables_only_of_an_admins_run(tmp_path, by_admin):
    python, seen = tmp_path / "python", tmp_path / "seen"
    python.write_text(f'#!/bin/sh\necho "$LD_LIBRARY_PATH" > {seen}\n')
    python.chmod(0o700)
    (folder := RunFolder(tmp_path / "run-1")).path.mkdir()
    place = SimpleNamespace(gpu_uuid="GPU-1")
    assignment = SimpleNamespace(by_admin=by_admin, overrides=Overrides())
    with closing(JournalWriter(folder.journal)) as journal:
        journal.write("environment", values={"variables": {"LD_LIBRARY_PATH": "/of-the-script"}})
        _add_checkup(place, assignment, folder, Observer(journal), str(python))
    assert ("/of-the-script" in seen.read_text()) == by_admin
