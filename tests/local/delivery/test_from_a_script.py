"""The runs that a script makes itself, with or without fitscope's dependencies, and its figures."""

import socket
import sys
from pathlib import Path

import pytest

import fitscope
from benchmarks.server import FITSCOPE, Server, wait_for
from tests.probe.harness import runs_in
from tests.support.environments import other_python

BARE = sys.executable, "-S"  # It has only the standard library.
WAYS = pytest.mark.parametrize("python", [(sys.executable,), BARE], ids=["installed", "bare"])
LOGS_LATE = """
import fitscope
with fitscope.record() as run:
    fitscope.log(inside=1, replaced=1)
    for epoch in run.epochs(3):
        list(epoch.steps([[1, 2], [3, 4]]))
print(run.run_id, flush=True)
input()
for number in range(50):
    fitscope.log(replaced=number)
fitscope.log(late=0.25)
"""
LOGGED = {"inside": 1, "replaced": 49, "late": 0.25}
FITS = """
import fitscope, keras, numpy as np
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
callback = fitscope.Callback("baseline", tags="small, jax", note="A first try.")
model.fit(np.ones((64, 4)), np.ones(64), 16, epochs=3, verbose=0, callbacks=[callback])
fitscope.log(total=keras.ops.sum(keras.ops.ones(3)))
"""


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("remote"), flags=["--no-worker"]) as server:
        yield server


@pytest.fixture(autouse=True)
def _source_on_the_path(desk):
    desk.environment["PYTHONPATH"] = str(Path(fitscope.__file__).parents[1])


def aim_at(desk, server):
    desk.environment |= {"FITSCOPE_URL": server.url, "FITSCOPE_TOKEN": server.token}


def test_a_fit_where_only_keras_is_installed_arrives_whole(desk, remote):
    desk.write(FITS)
    desk.environment["KERAS_BACKEND"] = "jax"
    result = desk.call(other_python("jax"), "train.py")
    (run_id,) = desk.waiting
    saved, added = (line for line in result.stderr.splitlines() if line.startswith("fitscope"))
    assert f"is saved in {desk.home / 'outbox' / run_id}." in saved
    assert added == f"fitscope: Added to run {run_id}: total 3."

    aim_at(desk, remote)
    assert desk.call(FITSCOPE, "sync").returncode == 0
    run = remote.get(f"/runs/{run_id}")
    assert (run["status"], run["device"], run["logged"]) == ("succeeded", "cpu", {"total": 3})
    assert (run["name"], run["script"]) == ("baseline", "train.py")
    assert (run["tags"], run["note"]) == (["small", "jax"], "A first try.")
    assert [epoch["samples"] for epoch in run["epochs"]] == [64] * 3
    assert run["origin"]["project"] == desk.folder.name
    assert run["notices"][0].startswith("The load was not sampled")
    assert remote.api.get(f"{remote.url}/runs/{run_id}").status_code == 200


@WAYS
@pytest.mark.parametrize("is_delivered", [True, False], ids=["delivered", "waiting"])
def test_a_figure_logged_after_the_end_joins_its_run(desk, remote, python, is_delivered):
    desk.write(LOGS_LATE)
    with desk.start(*python, "train.py") as process:
        path = f"/runs/{process.stdout.readline().strip()}"
        aim_at(desk, remote)
        if is_delivered:
            desk.call(FITSCOPE, "sync")
            before = remote.get(path)
            assert (before["logged"], desk.waiting) == ({"inside": 1, "replaced": 1}, [])
        process.communicate("\n")
    desk.call(FITSCOPE, "sync")
    run = remote.get(path)
    assert (run["status"], len(run["epochs"]), run["logged"]) == ("succeeded", 3, LOGGED)
    assert not is_delivered or run == before | {"logged": LOGGED}
    assert desk.waiting == []


def test_the_script_sends_a_late_figure_itself_but_revives_no_deleted_run(desk, remote):
    desk.write(LOGS_LATE)
    aim_at(desk, remote)
    for is_deleted in (False, True):
        with desk.start(sys.executable, "train.py") as process:
            path = f"/runs/{process.stdout.readline().strip()}"
            wait_for(lambda: not desk.waiting, "the run to be delivered")
            if is_deleted:
                remote.api.delete(path).raise_for_status()
            process.communicate("\n")
        answer = remote.api.get(path)
        assert answer.status_code == 404 if is_deleted else answer.json()["logged"] == LOGGED


def test_a_silent_server_loses_no_figure(desk, remote):
    desk.write(LOGS_LATE)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        desk.environment |= {"FITSCOPE_URL": url, "FITSCOPE_TOKEN": "x"}
        run_id = desk.call(sys.executable, "train.py", typed="\n").stdout.strip()
    aim_at(desk, remote)
    desk.call(FITSCOPE, "sync")
    assert remote.get(f"/runs/{run_id}")["logged"] == LOGGED


def test_under_the_command_figures_are_in_its_summary(desk):
    desk.write(LOGS_LATE)
    result = desk.run("train.py", typed="\n")
    assert (desk.recorded["logged"], len(desk.waiting)) == (LOGGED, 1)
    assert "inside 1, replaced 49, late 0.25\n" in result.stderr


def test_threads_that_train_side_by_side_keep_their_own_figures(desk):
    desk.write("""
        import fitscope, threading
        with fitscope.record("main"):
            pass
        def train():
            with fitscope.record("thread"):
                pass
        thread = threading.Thread(target=train)
        thread.start()
        thread.join()
        fitscope.log(mine=1)
    """)
    desk.call(*BARE, "train.py")
    logged = {run.events[0].name: len(run.of("logged")) for run in runs_in(desk.home)}
    assert logged == {"main": 1, "thread": 0}


def test_labels_that_are_too_long_are_cut_and_an_error_keeps_no_secret(desk):
    desk.write("""
        import fitscope, os
        with fitscope.record(7, tags=["t" * 500, *range(99)], note="n" * 20_000):
            raise ValueError(f"refused {os.environ['API_TOKEN']}")
    """)
    desk.environment["API_TOKEN"] = "f81d4fae7dec"
    assert "The labels were cut short" in desk.call(*BARE, "train.py").stderr
    (run,) = runs_in(desk.home)
    begin, end = run.events[0], run.events[-1]
    assert (begin.name, len(begin.tags), len(begin.note)) == ("7", 50, 10_000)
    assert (end.status, end.message) == ("failed", "ValueError: refused ***")
    assert "f81d4fae7dec" not in str(run.events)
