"""Starting, stopping and restarting `fitscope serve`."""

import signal
import socket
import subprocess

import psutil
import pytest

from benchmarks.server import FITSCOPE, Server, clean_environment, wait_for
from benchmarks.team.services import free_port, is_alive
from tests.support.scripts import CLOCKED, STUBBORN, start, stubborn_pids


def refusal(tmp_path, *flags, **variables):
    environment = clean_environment(tmp_path, **variables)
    result = subprocess.run(
        [FITSCOPE, "serve", *flags], env=environment, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


def test_a_busy_port_gets_a_clear_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
        assert f"Port {port} is already in use" in refusal(tmp_path, "--port", port)


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("DATABASE_URL", "postgresql://me:hunter2@127.0.0.1:{port}/x", "Cannot open the database"),
        ("BROKER_URL", "redis://:hunter2@127.0.0.1:{port}/0", "Cannot reach the broker"),
        ("BROKER_URL", "localhost", "FITSCOPE_BROKER_URL is not valid"),
    ],
)
def test_a_bad_setting_gets_a_clear_message(tmp_path, variable, value, words):
    setting = {f"FITSCOPE_{variable}": value.format(port=free_port())}
    message = refusal(tmp_path, "--port", "0", **setting)
    assert words in message
    assert "hunter2" not in message


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_stopping_leaves_no_process_and_a_restart_loses_nothing(tmp_path, how):
    for shadow in ("app.py", "worker.py", "celery.py", "keras.py"):  # as in a user's project
        (tmp_path / shadow).write_text("raise SystemExit('imported from the working folder')")
    marker = tmp_path / "second-attempt"
    stubborn_once = f"import os\nif os.path.exists({str(marker)!r}): raise SystemExit\n{STUBBORN}"
    with Server(tmp_path) as server:
        timed = start(server, CLOCKED, devices=["cpu"])
        before = server.finished(timed)
        interrupted = start(server, stubborn_once, devices=["cpu"])
        queued = start(server, "print(1)", devices=["cpu"])
        pids = stubborn_pids(server, interrupted)
        family = server.descendants()
        assert set(pids) <= {process.pid for process in family}
        with server.api.stream("GET", "/events"):
            server.process.send_signal(how)
            code = server.process.wait(30)
        if how == signal.SIGINT:
            assert (code, list(filter(is_alive, family))) == (0, [])
        wait_for(lambda: not any(map(is_alive, family)), "every process to end", 15)

        marker.touch()
        server.start()
        assert server.get(timed) == before
        assert len(before["epochs"]) == 3
        assert server.finished(queued)["status"] == "succeeded"
        run = server.finished(interrupted)
        assert (run["status"], run["attempt"]) == ("succeeded", 2)
        assert "interrupted" in run["attempts"][0]["error"]


def test_a_second_server_on_the_same_data_is_sent_to_the_first(server):
    assert server.url in refusal(server.home, "--port", "0")


@pytest.mark.parametrize("victim", ["fitscope.worker.consumer", "fitscope.worker"])
def test_a_killed_worker_is_replaced_and_its_run_retried(server, victim):
    path = start(server, STUBBORN)
    pids = stubborn_pids(server, path)
    family = filter(is_alive, server.descendants())  # The script leaves a zombie of its own.
    (worker,) = [process for process in family if victim in process.cmdline()]
    worker.kill()
    server.until(path, lambda run: run["attempt"] == 2)
    assert not any(map(psutil.pid_exists, pids))
    server.api.post(f"{path}/cancel")
    assert server.finished(path)["status"] == "cancelled"
