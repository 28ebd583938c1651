"""`fitscope attach`, with py-spy and real processes that the tests start."""

import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from benchmarks.server import FITSCOPE, Server, wait_for
from fitscope.local.attach import refusals
from fitscope.local.attach.origin import describe_start
from fitscope.local.attach.target import Target
from fitscope.notifications.endings import of_run
from fitscope.schemas import Run
from tests.support.repositories import Repo

BUSY = """\
import os, signal, time
import helper
signal.signal(signal.SIGCONT, lambda *_: print("was paused", flush=True))
print("ready", flush=True)
while not os.path.exists("stop"):
    time.sleep(0.06)
    helper.rest()
"""
HELPER = "import time\ndef rest():\n    time.sleep(0.02)\n"
SLOW_LOADER = """\
import time, keras, numpy as np
class Batches(keras.utils.PyDataset):
    def __len__(self):
        return 3000
    def __getitem__(self, index):
        time.sleep(0.1)
        return np.ones((8, 4), "float32"), np.ones((8, 1), "float32")
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
class Ready(keras.callbacks.Callback):
    def on_train_batch_begin(self, step, logs=None):
        step == 2 and print("ready", flush=True)
model.fit(Batches(), verbose=0, callbacks=[Ready()])
"""


@contextmanager
def started(desk, *command, **options):
    with desk.start(*command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


@pytest.fixture
def busy(desk):
    desk.write(BUSY)
    desk.write(HELPER, "helper.py")
    variables = desk.environment | {"SLURM_JOB_ID": "77", "API_TOKEN": "opensesame123"}
    command = ("-u", "-X", "utf8", "train.py", "--password", "hunter2hunter2", "opensesame123")
    with started(desk, sys.executable, *command, env=variables) as process:
        yield process


@contextmanager
def attach(desk, pid, *flags):
    with desk.start(FITSCOPE, "attach", "--json", "run.json", *flags, str(pid)) as watcher:
        try:
            yield watcher
        finally:
            watcher.kill()


def read_journal(desk):
    return "".join(each.read_text() for each in desk.home.glob("outbox/*/journal.jsonl"))


def wait_until_watched(desk, seconds):
    def watched():
        lines = read_journal(desk).splitlines(keepends=True)
        reports = [json.loads(x) for x in lines if '"watch"' in x and x.endswith("\n")]
        return reports and reports[-1]["watch"]["seconds"] >= seconds

    wait_for(watched, "the watching")


def test_it_shows_lines_live_and_leaves_the_process_as_it_was(desk, busy):
    desk.write("# edited since\n" + HELPER, "helper.py")
    os.utime(desk.folder / "helper.py", (0, 0))  # As rsync would leave it.
    desk.environment["SLURM_JOB_ID"] = "1"
    with Server(desk.folder, flags=["--no-worker"]) as server:
        with attach(desk, busy.pid, "--name", "since Monday", "--tag", "a") as watcher:
            (brief,) = server.until("/runs", lambda page: page["items"])["items"]
            address = f"/runs/{brief['id']}"
            live = server.until(address, lambda run: run["evidence"]["lines"])
            watcher.send_signal(signal.SIGINT)
            assert "since Monday was watched for" in watcher.communicate()[0]
        run, profile = server.finished(address), server.get(f"{address}/lines")
        sources = {each["file"]: each for each in server.get(f"{address}/sources")["items"]}
        page = server.api.get(f"{server.url}{address}/lines")

    assert (live["status"], watcher.returncode, page.status_code) == ("running", 0, 200)
    assert "time.sleep(0.06)" in page.text
    assert (run["source"], run["tags"], run["origin"]["slurm_job"]) == ("attach", ["a"], "77")
    assert (run["epochs"], run["epoch_seconds"], run["exit_code"]) == ([], None, None)
    assert run["diagnosis"]["state"] == "not_enough_evidence"
    assert run["load"]["process_memory_bytes"]
    lines = {(each["file"], each["line"]): each["text"] for each in profile["lines"]}
    assert (lines["train.py", 6], lines["helper.py", 3]) == ("time.sleep(0.06)", None)
    assert sources["train.py"]["text"] == BUSY
    assert "It changed after" in sources["helper.py"]["reason"]
    assert run["environment"]["command"].startswith("train.py --password")
    assert "hunter2" not in json.dumps(run)
    assert "opensesame" not in json.dumps(run)
    desk.write("", "stop")
    assert (busy.communicate()[0], busy.returncode) == ("", 0)


def test_a_process_that_exits_keeps_its_run(desk, busy):
    with attach(desk, busy.pid) as watcher:
        wait_until_watched(desk, 1)
        busy.kill()
        report = watcher.communicate()[0]

    assert "until it exited, with an unknown status" in report
    assert desk.waiting == [desk.recorded["id"]]
    assert desk.recorded["evidence"]["lines"]["lines"]


def test_a_process_that_stands_still_is_said_to_hang(desk):
    desk.write("import queue\nprint('ready', flush=True)\nqueue.Queue().get()\n")
    desk.environment["FITSCOPE_HANG_SECONDS"] = "1"
    with started(desk, sys.executable, "train.py") as stuck, attach(desk, stuck.pid) as watcher:
        wait_for(lambda: '"hangs"' in read_journal(desk), "the hang")
        watcher.terminate()
        report = watcher.communicate()[0]

    assert "The process was stuck in train.py, line 3 [hang]" in report
    assert "feeds that queue" in desk.recorded["findings"][0]["fix"]
    message = of_run(Run(**desk.recorded), None)
    assert (message.title, message.level) == ("train.py is no longer watched", "info")


def test_a_slow_loader_is_found_in_a_real_training(desk):
    desk.write(SLOW_LOADER)
    with (
        started(desk, sys.executable, "train.py") as training,
        attach(desk, training.pid) as watcher,
    ):
        wait_until_watched(desk, 5)
        watcher.terminate()
        watcher.communicate()

    found = {each["id"]: each for each in desk.recorded["findings"]}
    assert found.keys() - {"cpu-contention", "cpu-throttled"} == {"input-bound"}
    assert found["input-bound"]["place"] == {
        "file": "train.py",
        "line": 6,
        "function": "__getitem__",
    }
    assert desk.recorded["device_kind"] == "cpu"


def test_a_refusal_says_why_and_leaves_no_run(desk):
    desk.write(BUSY)
    desk.write(HELPER, "helper.py")
    with started(desk, "bash", "-c", f"{sys.executable} train.py; true") as shell:
        (child,) = psutil.Process(shell.pid).children()
        try:
            of_shell = desk.call(FITSCOPE, "attach", str(shell.pid))
        finally:
            desk.write("", "stop")
            shell.wait()
    of_nothing = desk.call(FITSCOPE, "attach", str(2**40))

    assert "is bash, and not Python" in of_shell.stderr
    assert f"that it started: {child.pid} (train.py)" in of_shell.stderr
    assert "No process with the id" in of_nothing.stderr
    assert (of_shell.returncode, of_nothing.returncode, desk.waiting) == (1, 1, [])


@pytest.mark.parametrize(
    ("scope", "said", "advice"),
    [
        ("1", "Permission Denied: Try running again", "sudo -E .*\n.*SYS_PTRACE.*ptrace_scope=0"),
        ("3", "Permission Denied: Try running again", "forbids that even to root"),
        ("0", "Error: Unsupported version of Python: 3.99.0", "Python 3.99.0.*upgrade py-spy"),
    ],
)
def test_each_obstacle_has_its_fix(busy, tmp_path, monkeypatch, scope, said, advice):
    (tmp_path / "scope").write_text(scope)
    monkeypatch.setattr(refusals, "_PTRACE_SCOPE", tmp_path / "scope")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(Exception, match=advice):
        raise refusals.explain_refusal(Target(busy.pid), said)


def test_rights_are_needed_and_sudo_leaves_the_run_with_its_user(desk):
    """Only root can stage the second half. Anyone can be refused a process that is not dumpable."""
    hidden = "import ctypes; ctypes.CDLL(None).prctl(4, 0); print('ready', flush=True); input()"
    is_root = os.getuid() == 0
    without_rights = ["setpriv", "--bounding-set=-sys_ptrace"] * is_root
    with started(desk, sys.executable, "-c", hidden) as process:
        refused = desk.call(*without_rights, FITSCOPE, "attach", str(process.pid))
        assert f"You may not read process {process.pid}" in refused.stderr
        assert desk.waiting == []
        if is_root:
            with tempfile.TemporaryDirectory() as folder:
                shutil.chown(folder, nobody := pwd.getpwnam("nobody").pw_uid)
                sudo = {"SUDO_UID": str(nobody), "SUDO_GID": "65534", "FITSCOPE_HOME": folder}
                command = (FITSCOPE, "attach", "--seconds", "1", "--json", "-", str(process.pid))
                done = desk.call(*command, env=desk.environment | sudo, cwd=folder)
                assert json.loads(done.stdout)["evidence"]["watch"]["seconds"]
                assert {each.stat().st_uid for each in Path(folder).rglob("*")} == {nobody}


def test_the_commit_is_the_one_that_it_began_with(desk):
    repo = Repo(desk.folder / "project", {"train.py": BUSY, "helper.py": HELPER})
    first = repo.git("rev-parse", "HEAD")
    with started(desk, sys.executable, "project/train.py") as process:
        target = Target(process.pid)

        def state():
            return [describe_start(target)[name] for name in ("commit", "branch", "dirty")]

        assert state() == [first, "main", False]
        repo.write({"helper.py": "# edited"})
        assert state() == [first, "main", None]
        wait_for(lambda: time.time() > target.started_at + 1.1, "git's next whole second")
        repo.commit({})
        assert state() == [first, None, None]


@pytest.mark.parametrize(
    ("mapped", "uses_gpu"), [("dev/nvidia-uvm", True), ("dev/nvidiactl", None), ("data", False)]
)
def test_a_mapped_device_shows_the_gpu_in_use(desk, mapped, uses_gpu):
    desk.write("x", mapped)
    code = f"import mmap; f = open({mapped!r}, 'r+'); m = mmap.mmap(f.fileno(), 1); print('ready')"
    with started(desk, sys.executable, "-uc", f"{code}; input()") as process:
        assert Target(process.pid).uses_gpu() is uses_gpu
