"""When a worker's checkup runs, and how its result reaches the server."""

import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import yaml

from benchmarks.server import wait_for
from fitscope.local.delivery.folder import LocalFolder
from fitscope.probe.outbox.run_priority import claim_for_checkup, claim_for_run
from fitscope.recording.protocol import HeartbeatReply
from fitscope.settings import Settings
from fitscope.worker.checkups import Checkups
from tests.support.lab import API, Lab, device

COMPOSE = Path(__file__).parents[2] / "docker-compose.yml"
# The import waits until the test lets it go, and then fails.
WAITING_IMPORT = """
import os, pathlib, time
folder = pathlib.Path(__file__).parent
(folder / "pid").write_text(str(os.getpid()))
while not (folder / "go").exists():
    time.sleep(0.02)
raise ImportError("planted")
"""


@contextmanager
def working(home):
    stop, checkups = threading.Event(), Checkups(home, sys.executable, quiet_seconds=0.1)
    thread = threading.Thread(target=checkups.work_until, args=(stop,))
    thread.start()
    try:
        yield checkups
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def waiting_import(tmp_path, monkeypatch):
    (tmp_path / "tensorflow.py").write_text(WAITING_IMPORT)
    (tmp_path / "pid").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("KERAS_BACKEND", "tensorflow")


@pytest.fixture
def checkups(tmp_path, waiting_import):
    with working(tmp_path) as checkups:
        yield checkups


@pytest.fixture(params=[("cpu-worker", "gpu-worker"), ("gpu-worker", "cpu-worker")], ids="+".join)
def containers(request, tmp_path, waiting_import):
    """The data folders of Compose's two workers, with links in place of its volumes."""
    services = yaml.safe_load(COMPOSE.read_text())["services"]
    for name in request.param:
        (tmp_path / name).mkdir()
        for volume, target in (each.split(":") for each in services[name]["volumes"]):
            (source := tmp_path / "volumes" / volume).mkdir(parents=True, exist_ok=True)
            (tmp_path / name / target.lstrip("/")).symlink_to(source)
    return [tmp_path / name / "data" for name in request.param]


def importing_pid(folder):
    return int(wait_for((folder / "pid").read_text, "the import to begin"))


@pytest.mark.parametrize("kind", ["queued", "local"])
def test_a_run_ends_a_checkup_before_it_starts_and_the_checkup_is_redone(checkups, tmp_path, kind):
    pid = importing_pid(tmp_path)
    if kind == "queued":
        with claim_for_run(tmp_path):
            assert not psutil.pid_exists(pid)
    else:
        folder = LocalFolder(Settings(home=tmp_path), "command", "train.py")
        assert not psutil.pid_exists(pid)
        folder.remove()
    (tmp_path / "go").touch()
    checkup = wait_for(lambda: checkups.report().result, "the second try")
    assert "planted" in checkup.links[4].seen


def test_a_run_in_the_other_container_ends_a_checkup_before_it_starts(containers, tmp_path):
    doctors, runners = containers
    with working(doctors):
        pid = importing_pid(tmp_path)
        with claim_for_run(runners):
            assert not psutil.pid_exists(pid)


def test_no_checkup_begins_until_the_other_containers_run_has_ended(containers):
    doctors, runners = containers
    with claim_for_run(runners), claim_for_checkup(doctors) as may_begin:
        assert not may_begin
    with claim_for_checkup(doctors) as may_begin, claim_for_checkup(runners) as may_too:
        assert (may_begin, may_too) == (True, False)


def test_a_run_in_a_container_that_shares_no_locks_ends_it_too(checkups, tmp_path):
    lab = Lab(tmp_path / "server")
    pid = importing_pid(tmp_path)
    lab.start_run()  # On the CPU of machine a.
    assert not lab.report("b", device("b-gpu"))["busy"]
    checkups.take_reply(checkups.report(), HeartbeatReply(**lab.report("a", device("a-gpu"))))
    wait_for(lambda: checkups.report().state == "waiting", "it to give way", 10)
    assert not psutil.pid_exists(pid)
    lab.context.database.close()


def test_a_request_is_answered_only_by_a_checkup_that_began_after_it(checkups, tmp_path):
    lab = Lab(tmp_path / "server")

    def beat():
        sent = checkups.report()
        body = {"devices": [device("a-cpu")], "checkup": sent.model_dump()}
        checkups.take_reply(sent, HeartbeatReply(**lab.post("/hosts/a/heartbeat", body)))
        return lab.get("/devices/a-cpu/checkup")

    first_pid = importing_pid(tmp_path)
    assert beat() == {"host": "a", "online": True, "state": "running", "checkup": None}
    assert lab.http.post(f"{API}/devices/a-cpu/checkup").status_code == 202
    beat()
    (tmp_path / "go").touch()
    answer = wait_for(lambda: (got := beat())["state"] is None and got, "the answer")
    assert "install-broken" in [each["id"] for each in answer["checkup"]["findings"]]
    assert importing_pid(tmp_path) != first_pid
    assert (checkups.report().result, beat()) == (None, answer)

    lab.report("a", device("a-cpu", problem="Its worker was stopped."))
    assert lab.http.post(f"{API}/devices/a-cpu/checkup").status_code == 409
    assert lab.http.post(f"{API}/devices/none/checkup").status_code == 404
    lab.context.database.close()
