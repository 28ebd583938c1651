"""`fitscope.Client` and the commands built on it, against a real server and worker."""

import csv
import io
import json
import subprocess

import numpy as np
import pytest

import fitscope
from benchmarks.server import FITSCOPE
from benchmarks.team.services import free_port
from tests.support.scripts import CLOCKED


@pytest.fixture
def client(server):
    with fitscope.Client(server.url, server.token) as connected:
        yield connected


@pytest.fixture
def command(server, tmp_path):
    """It finds the server and its token through the data folder alone."""

    def call(*arguments):
        options = {"env": server.environment, "cwd": tmp_path, "capture_output": True, "text": True}
        return subprocess.run([FITSCOPE, *arguments], timeout=120, **options)

    return call


def test_the_client_submits_follows_and_exports(client, tmp_path, capsys):
    (tmp_path / "mine.py").write_text(CLOCKED)
    job = client.follow(client.submit(tmp_path / "mine.py", batch_sizes=np.array([8, 64])))
    assert (job.status, job.name) == ("succeeded", "mine.py")
    assert "run 2 of 2" in capsys.readouterr().err
    assert [cell.batch_size for cell in client.comparison(job).cells] == [8, 64]
    frame = client.epochs(job.runs[0]).to_dataframe()
    assert frame["steps"].tolist() == [80] * 3
    assert frame["seconds"][1:].median() == job.runs[0].epoch_seconds
    assert len(client.samples(job.runs[0], points=4)) <= 4 < len(client.samples(job.runs[0]))
    assert "Epoch 3/3" in client.output(job.runs[0])
    assert next(client.jobs(search="mine.py")).id == job.id
    assert client.find(job.runs[1].id).batch_size == 64


def test_lists_cross_pages_and_a_job_can_be_cancelled(client, tmp_path):
    (tmp_path / "idle.py").write_text("import time\ntime.sleep(100)")
    job = client.submit(tmp_path / "idle.py", repeats=60, name="sixty")
    with pytest.raises(TimeoutError):
        client.follow(job, progress=False, timeout_seconds=0)
    client.cancel(job.id)
    assert client.follow(job, progress=False).status == "cancelled"
    assert len({run.id for run in client.runs(search="sixty")}) == 60


def test_the_clients_errors_name_the_cause(client, server):
    for words, call in {
        "batch_sizes: .* not 0": lambda: client.submit("tabular-mlp", batch_sizes=[0]),
        "Cannot read absent.py": lambda: client.submit("absent.py"),
        "no job or run": lambda: client.find(".."),
        "token is missing, wrong or revoked": fitscope.Client(server.url, "wrong").devices,
        "Cannot reach": fitscope.Client(f"http://127.0.0.1:{free_port()}", "x").devices,
    }.items():
        with pytest.raises(fitscope.FitscopeError, match=words):
            call()


def test_the_commands(command, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import sys\nWORD = 'a'\nprint(WORD, sys.argv[1:])\n" + CLOCKED
    )
    name = "[red]\x1b[2J"
    job_id = command(
        "submit", "mine.py", "--name", name, "--set", "word=b", "--", "--lr", "1 2"
    ).stdout
    followed = command("follow", job_id)
    assert (followed.returncode, "Epoch time" in followed.stdout) == (0, True)
    listed = command("list", "jobs", "--limit", "1").stdout
    assert job_id.strip() in listed
    assert "[red] [2J" in listed
    assert json.loads(command("show", job_id, "--json", "-").stdout)["name"] == name
    assert command("export", "output", job_id).stdout.startswith("b ['--lr', '1 2']")
    rows = list(csv.DictReader(io.StringIO(command("export", "epochs", job_id).stdout)))
    assert [row["samples"] for row in rows] == ["640"] * 3
    command("export", "samples", job_id, "-o", "load.json")
    assert "cpu_percent" in json.loads((tmp_path / "load.json").read_text())[0]
    assert command("download", job_id, "out").stdout == f"{tmp_path}/out/trained.keras\n"
    assert "Will not write" in command("download", job_id, "out").stderr
    assert "had already succeeded" in command("cancel", job_id).stdout


def test_following_a_failed_job_fails(command, tmp_path):
    (tmp_path / "bad.py").write_text("1 / 0")
    result = command("submit", "bad.py", "--repeats", "2", "--follow")
    assert (result.returncode, "ZeroDivisionError" in result.stdout) == (1, True)
