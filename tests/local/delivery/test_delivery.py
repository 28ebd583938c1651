"""Whatever the server or the disk does, training finishes and its recording arrives, once."""

import resource
import signal
import socket
import sys

import pytest

from benchmarks.server import FITSCOPE, Server, wait_for
from benchmarks.team.services import free_port
from tests.support.environments import other_python
from tests.support.scripts import CLOCKED, ENDLESS_TRAINING

# It marks epochs by hand, and so needs no framework.
QUICK = """\
import fitscope
with fitscope.record() as run:
    for epoch in run.epochs(3):
        for batch in epoch.steps([[1, 2], [3, 4]]):
            pass
print("trained")
"""


@pytest.fixture
def dashboard(desk):
    """Not yet started. It has the desk's data folder."""
    return Server(desk.folder, flags=["--no-worker"])


def on_jax(desk):
    desk.environment["KERAS_BACKEND"] = "jax"
    return "--python", other_python("jax")


def test_a_run_without_a_server_arrives_later_as_its_json_said(desk, dashboard):
    desk.write(CLOCKED + "model.predict(x, verbose=0)\n")
    assert "when you start `fitscope serve`" in desk.run(*on_jax(desk), "train.py").stderr
    with dashboard:
        wait_for(lambda: not desk.waiting, "the outbox to empty")
        (run,) = dashboard.get("/runs")["items"]
        assert run == desk.recorded | {"owner": "admin"}
        assert (len(run["epochs"]), run["calls"]["predict"]["count"]) == (3, 1)
        assert "Epoch 3/3" in dashboard.get(f"/runs/{run['id']}/output")["text"]
        assert any(dashboard.get(f"/runs/{run['id']}/samples")["process_cpu_percent"])
        assert (
            "call of <code>predict" in dashboard.api.get(f"{dashboard.url}/runs/{run['id']}").text
        )


def test_a_server_that_starts_midway_shows_it_live_and_a_kill_keeps_its_epochs(desk, dashboard):
    desk.write(ENDLESS_TRAINING)
    with desk.start(FITSCOPE, "run", *on_jax(desk), "train.py") as process:
        try:
            (run_id,) = wait_for(lambda: desk.waiting, "the run to begin")
            with dashboard:
                wait_for(lambda: dashboard.get("/runs")["items"], "the run to appear")
                live = dashboard.until(f"/runs/{run_id}", lambda run: run["epochs_done"] >= 2)
                assert live["status"] == "running"
                assert dashboard.api.post(f"/runs/{run_id}/cancel").status_code == 409
                process.kill()
                run = dashboard.finished(f"/runs/{run_id}", 15)
        finally:
            process.kill()
    assert (run["status"], run["error_kind"]) == ("failed", "interrupted")
    numbers = [epoch["epoch"] for epoch in run["epochs"]]
    assert numbers == list(range(1, max(len(numbers), 2) + 1))


def test_a_run_deleted_while_it_trains_goes_on_and_stays_deleted(desk, dashboard):
    desk.write("print(input())")
    with dashboard, desk.start(FITSCOPE, "run", "train.py") as process:
        (run,) = wait_for(lambda: dashboard.get("/runs")["items"], "the run to appear")
        dashboard.api.delete(f"/runs/{run['id']}")
        assert process.communicate("finished\n")[0] == "finished\n"
        assert (dashboard.get("/runs")["items"], desk.waiting) == ([], [])


@pytest.mark.parametrize("fault", ["down", "silent", "refusing"])
@pytest.mark.parametrize("way", [(FITSCOPE, "run"), (sys.executable,)], ids=["command", "record"])
def test_a_bad_server_costs_one_line(desk, tmp_path_factory, fault, way):
    desk.write(QUICK)
    remote = Server(tmp_path_factory.mktemp("remote"), flags=["--no-worker"])
    with remote, socket.create_server(("127.0.0.1", 0)) as silent:
        ports = {"down": free_port(), "silent": silent.getsockname()[1], "refusing": remote.port}
        desk.environment |= {
            "FITSCOPE_URL": f"http://127.0.0.1:{ports[fault]}",
            "FITSCOPE_TOKEN": "x",
        }
        result = desk.call(*way, "train.py")
        assert (result.returncode, result.stdout) == (0, "trained\n")
        assert result.stderr.count("It is saved") == 1
        assert "Traceback" not in result.stderr

        desk.environment |= {"FITSCOPE_URL": remote.url, "FITSCOPE_TOKEN": remote.token}
        sent = [desk.call(FITSCOPE, "sync").stdout for _ in range(2)]
        assert sent == ["Sent 1 run.\n", "Sent 0 runs.\n"]
        (run,) = remote.get("/runs")["items"]
        assert (run["status"], len(run["epochs"])) == ("succeeded", 3)


@pytest.mark.parametrize("way", [(FITSCOPE, "run"), (sys.executable,)], ids=["command", "record"])
@pytest.mark.parametrize("fault", ["no-folder", "full", "fills", "bad-setting"])
def test_a_bad_disk_or_setting_costs_one_warning(desk, fault, way):
    desk.write(QUICK.replace("epochs(3)", "epochs(2000)"))
    if fault == "no-folder":
        desk.home.write_text("a file, where the data folder should be")
    elif fault == "bad-setting":
        desk.environment["FITSCOPE_URL"] = "nonsense"

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        size = {"full": 0, "fills": 200_000}.get(fault, resource.RLIM_INFINITY)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    result = desk.call(*way, "train.py", preexec_fn=limit_file_size)
    assert (result.returncode, result.stdout) == (0, "trained\n")
    assert result.stderr.count("(training goes on)") == 1
    assert "Traceback" not in result.stderr
