"""`list`, `show`, `export` and `sync FOLDER` on a node with no server."""

import json
import os
import shutil
import stat
import time

import pytest
from typer.testing import CliRunner

from benchmarks.server import FITSCOPE, Server
from benchmarks.team.services import free_port
from fitscope.cli.main import app
from fitscope.local.delivery.folder import LocalFolder
from fitscope.local.stored import local_run
from fitscope.settings import load_settings

MARKED = """\
import time, fitscope
with fitscope.record() as run:
    for epoch in run.epochs(3):
        for batch in epoch.steps([[1, 2], [3, 4]]):
            time.sleep(0.05)
        epoch.log(loss=1.0)
fitscope.log(test_accuracy=0.875)
print("trained")
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("remote"), flags=["--no-worker"]) as remote:
        yield remote


@pytest.fixture
def call(desk, monkeypatch):
    """A command in this process, which is quicker than starting one."""
    monkeypatch.setenv("FITSCOPE_HOME", str(desk.home))

    def invoke(*words, at=None):
        variables = {"FITSCOPE_URL": at and at.url, "FITSCOPE_TOKEN": at and at.token}
        return CliRunner().invoke(app, [*map(str, words)], env=variables, catch_exceptions=False)

    return invoke


def begin(name="train.py", epochs=2):
    folder = LocalFolder(load_settings(), "command", name)
    for epoch in range(1, epochs + 1):
        folder.writer.write("epoch", fit=1, epoch=epoch, seconds=1)
    return folder


def from_another_node(folder, quiet_seconds=0):
    """Its lock cannot be seen from here."""
    folder.release()
    (folder.path / "node").write_text("node-17\nanother-boot")
    os.utime(folder.journal, (time.time() - quiet_seconds,) * 2)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_local_answers_are_the_server_s(desk, call, server):
    desk.write(MARKED)
    desk.environment["SLURM_JOB_ID"] = "4242"
    desk.run("--name", "first try", "--tag", "wide", "--note", "on Monday", "train.py")
    run = desk.recorded["id"]
    desk.call(FITSCOPE, "sweep", "--repeats", "2", "--json", "run.json", "train.py")
    job = desk.recorded["id"]
    questions = [
        ("list",),
        ("list", "jobs"),
        ("list", "--search", "WIDE monday 4242", "--status", "succeeded"),
        ("list", "--status", "failed"),
        ("list", "--limit", "1"),
        *(("export", what, run) for what in ("epochs", "samples", "output")),
        ("export", "comparison", job),
    ]
    as_json = [("list",), ("list", "jobs"), ("show", run), ("show", job)]
    as_json = [(*words, "--json", "-") for words in as_json]

    local = {words: call(*words) for words in questions + as_json}
    shown, report = call("show", run).stdout, call("export", "report", run).stdout
    assert "Epoch time (s)" in call("compare", run, job).stdout
    assert call("sync", desk.home, at=server).stdout.endswith(f"Sent 3 runs to {server.url}.\n")
    server.until("/jobs", lambda page: page["items"][0]["answer"])

    assert all("from the local runs" in each.stderr for each in local.values())
    assert local[questions[2]].stdout.count("\n") == 2
    for text in ("first try", "wide", "on Monday", "4242", "test_accuracy 0.875"):
        assert all(text in each for each in (shown, local["list",].stdout))
    assert "time.sleep" in report
    for words in questions:
        remote = call(*words, at=server)
        assert (remote.stdout, remote.stderr) == (local[words].stdout, ""), words
    for words in as_json:
        remote = call(*words, at=server).stdout.replace('"owner": "admin"', '"owner": null')
        assert rounded(remote) == rounded(local[words].stdout), words


def rounded(text):
    """The server adds samples up in another order."""
    return json.loads(text, parse_float=lambda number: round(float(number), 6))


def test_reading_tells_a_run_that_goes_on_from_one_that_was_killed(desk, call):
    runs = {name: begin(name) for name in ("going", "killed", "elsewhere", "silent")}
    runs["killed"].release()
    from_another_node(runs["elsewhere"])
    from_another_node(runs["silent"], 3600)
    (desk.home / "outbox" / "stray").mkdir()
    (desk.home / "outbox" / "stray" / "journal.jsonl").write_bytes(b"\xff not a journal\n")
    before = contents(desk.home)

    listed = json.loads(call("list", "--json", "-").stdout)

    assert [(run["name"], run["status"]) for run in listed] == [
        *(("silent", "failed"), ("elsewhere", "running")),
        *(("killed", "failed"), ("going", "running")),
    ]
    assert contents(desk.home) == before
    runs["going"].release()


def test_a_long_journal_is_read_once(call, monkeypatch):
    folder, starts, read = begin(epochs=1000), [], local_run.read_events
    monkeypatch.setattr(local_run, "read_events", lambda *a: starts.append(a[1]) or read(*a))
    first, size = call("show", folder.run_id, "--json", "-").stdout, folder.journal.stat().st_size
    assert call("show", folder.run_id, "--json", "-").stdout == first
    folder.writer.write("epoch", fit=1, epoch=1001, seconds=1)
    assert json.loads(call("list", "--json", "-").stdout)[0]["epochs_done"] == 1001
    (folder.path / "checkpoint.json").write_text("{torn")
    assert json.loads(call("list", "--json", "-").stdout)[0]["epochs_done"] == 1001
    assert starts == [0, size, size, 0]
    folder.release()


def test_a_server_that_is_down_or_lacks_the_run_is_named(call, server):
    (folder := begin()).release()
    down = type("Down", (), {"url": f"http://127.0.0.1:{free_port()}", "token": "x"})

    listed, shown = call("list", at=down), call("show", folder.run_id, at=server)

    assert f"The server at {down.url} cannot be reached" in listed.stderr
    assert "has not sent it" in shown.stderr
    assert all(folder.run_id in each.stdout for each in (listed, shown))
    assert folder.run_id not in call("list", at=server).stdout


def test_a_later_copy_completes_an_earlier_one(desk, call, server):
    folder, early, late = begin(), desk.folder / "früh copy", desk.folder / "late"
    whole_bytes = folder.journal.stat().st_size
    folder.writer.write("epoch", fit=1, epoch=3, seconds=1)
    shutil.copytree(folder.path, early)
    os.truncate(early / "journal.jsonl", whole_bytes + 20)
    folder.writer.write("end", status="succeeded")
    folder.release()
    shutil.copytree(desk.home / "outbox", late)
    for name, text in {"foreign": '{"a": 1}\n', "empty": ""}.items():
        desk.write(text, f"late/{name}/journal.jsonl")
    desk.write("notes", "late/README")
    for path in (early, *early.iterdir()):
        path.chmod(stat.S_IRUSR | stat.S_IXUSR)
    before, address = contents(desk.folder), f"/runs/{folder.run_id}"

    assert "It had not ended when it was copied" in call("sync", early, at=server).stdout
    assert len(server.get(address)["epochs"]) == 2
    completed, again, stale = (call("sync", each, at=server) for each in (late, late, early))

    run = server.get(address)
    assert (run["status"], [each["epoch"] for each in run["epochs"]]) == ("succeeded", [1, 2, 3])
    assert (completed.exit_code, stale.exit_code) == (1, 0)
    assert completed.stdout.count("It does not begin as a run's journal does") == 2
    assert completed.stdout.endswith(f"Sent 1 run to {server.url}. Not sent: 2.\n")
    assert all(
        f"Sent 0 runs to {server.url}. It had 1 already." in x.stdout for x in (again, stale)
    )
    assert contents(desk.folder) == before
    early.chmod(stat.S_IRWXU)


@pytest.mark.parametrize(
    ("name", "why"), [("nowhere", "no folder"), (".", "has no runs"), ("runs.tgz", "unpack")]
)
def test_a_wrong_folder_is_refused(desk, call, name, why):
    desk.write("", "runs.tgz")
    with pytest.raises(Exception, match=why):
        call("sync", desk.folder / name)


def test_another_node_s_run_is_sent_but_not_ended_or_removed(desk, call, server):
    from_another_node(folder := begin(), 3600)
    address, before = f"/runs/{folder.run_id}", folder.journal.read_bytes()

    call("sync", at=server)
    assert (len(server.get(address)["epochs"]), folder.journal.read_bytes()) == (2, before)
    with folder.journal.open("a") as journal:
        print(json.dumps({"type": "end", "time": time.time(), "status": "succeeded"}), file=journal)
    call("sync", at=server)
    assert (server.get(address)["status"], desk.waiting) == ("succeeded", [folder.run_id])
    from_another_node(folder, 120)
    call("sync", at=server)
    assert desk.waiting == []
