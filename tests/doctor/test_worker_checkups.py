"""When a worker's checkup runs, and how its result reaches the server."""

import sys
import threading

import psutil
import pytest

from benchmarks.server import wait_for
from fitscope.doctor.right_of_way import claim_for_run
from fitscope.local.folder import LocalFolder
from fitscope.recording.protocol import HeartbeatReply
from fitscope.settings import Settings
from fitscope.worker.checkups import Checkups
from tests.support.lab import API, Lab, device

# The import waits until the test lets it go, and then fails.
WAITING_IMPORT = """
import os, pathlib, time
folder = pathlib.Path(__file__).parent
(folder / "pid").write_text(str(os.getpid()))
while not (folder / "go").exists():
    time.sleep(0.02)
raise ImportError("planted")
"""


@pytest.fixture
def checkups(tmp_path, monkeypatch):
    (tmp_path / "tensorflow.py").write_text(WAITING_IMPORT)
    (tmp_path / "pid").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("KERAS_BACKEND", "tensorflow")
    stop, checkups = threading.Event(), Checkups(tmp_path, sys.executable, quiet_seconds=0.1)
    thread = threading.Thread(target=checkups.work_until, args=(stop,))
    thread.start()
    yield checkups
    stop.set()
    thread.join()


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


def test_a_run_that_only_the_server_knows_of_ends_it_too(checkups, tmp_path):
    pid = importing_pid(tmp_path)
    checkups.hear(checkups.report(), HeartbeatReply(busy=True))
    wait_for(lambda: checkups.report().state == "waiting", "it to give way")
    assert not psutil.pid_exists(pid)


def test_a_request_is_answered_only_by_a_checkup_that_began_after_it(checkups, tmp_path):
    lab = Lab(tmp_path / "server")

    def beat():
        sent = checkups.report()
        body = {"devices": [device("a-cpu")], "checkup": sent.model_dump()}
        checkups.hear(sent, HeartbeatReply(**lab.post("/hosts/a/heartbeat", body)))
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
