"""`fitscope prove` on a real repository, here and through the queue. Nothing depends on timing."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from benchmarks.server import FITSCOPE
from fitscope import Client
from tests.support.repositories import Repo

SCRIPT = """\
import shutil
import keras, numpy as np
from sizes import ROWS

shutil.rmtree("logs")
x = np.loadtxt("../data/x.csv")[:ROWS]
model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(x, x[:, :1], epochs=1000_000, verbose=0)
"""


@pytest.fixture
def repo(tmp_path):
    files = {"ml/train.py": SCRIPT, "ml/sizes.py": "ROWS = 64", ".gitignore": "logs\ndata\n"}
    repo = Repo(tmp_path / "project", files)
    repo.write({"ml/sizes.py": "ROWS = 32", "ml/logs/old.txt": "", "data/x.csv": "0.1 0.2\n" * 64})
    return repo


def command(server, repo, *words):
    return subprocess.run(
        [FITSCOPE, *words],
        cwd=repo.root / "ml",
        env=server.environment,
        capture_output=True,
        text=True,
        timeout=500,
    )


def check_sides(result):
    sides = result["base"], result["candidate"]
    assert [side["samples_per_epoch"] for side in sides] == [64, 32]
    assert [side["epochs"] for side in sides] == [1000_000] * 2
    assert all(side["whole_seconds"] > 1000 * side["epoch_seconds"] for side in sides)


def check_origins(runs, repo):
    head = repo.git("rev-parse", "main")
    assert {
        (
            run["overrides"]["proving"]["side"],
            *map(run["origin"].get, ("project", "commit", "dirty")),
        )
        for run in runs
    } == {("base", "ml", head, False), ("candidate", "ml", head, True)}


def test_the_command_runs_both_sides_and_shows_in_the_dashboard(server, browse, repo, tmp_path):
    before = repo.state()
    files = ["--json", tmp_path / "job.json", "--markdown", tmp_path / "report.md"]
    done = command(server, repo, "prove", "--base", "main", "--budget", "10", *files, "train.py")

    assert done.returncode == 0, done.stdout + done.stderr
    assert repo.state() == before
    job = json.loads((tmp_path / "job.json").read_text())
    check_sides(result := job["result"])
    assert result["base"]["commit"] == repo.git("rev-parse", "main")
    check_origins(job["runs"], repo)
    assert result["summary"] in done.stdout
    server.until(f"/jobs/{job['id']}", lambda job: (job["result"] or {}).get("finished"))
    assert result["summary"] in command(server, repo, "show", job["id"]).stdout
    page = browse(server)
    page.goto(f"/jobs/{job['id']}")
    expect(page.locator("#summary")).to_have_text(result["summary"])
    expect(page.locator("#trials tbody tr")).to_have_count(len(job["runs"]))
    assert result["summary"] in (tmp_path / "report.md").read_text()


def test_a_worker_runs_both_sides_of_a_repository_on_its_disk(server, repo):
    before = repo.state()
    with Client(server.url, server.token) as client:
        good, bad = (
            client.submit(
                repo.root / "ml/train.py", on_worker=True, kind="prove", base=ref, budget_seconds=10
            )
            for ref in ("main", "mian")
        )
        good, bad = client.follow(good), client.follow(bad)
        assert good.status == "succeeded", good.result.error
        assert good.result.summary in client.markdown(good)

    check_sides(good.result.model_dump())
    check_origins(good.model_dump()["runs"], repo)
    assert repo.state() == before
    assert bad.status == "failed"
    assert bad.result.error.startswith("There is no branch, tag or commit “mian”")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--base", "mian"], "There is no branch, tag or commit “mian”"),
        (["--base=--help"], "--base: Give a branch"),
        (["--base", "main", "--fail-slower", "much"], "--fail-slower: Give a percentage"),
    ],
)
def test_a_refusal_exits_with_2(server, repo, flags, cause):
    done = command(server, repo, "prove", *flags, "train.py")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"fitscope: {cause}")
