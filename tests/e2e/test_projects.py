"""A project, from `fitscope submit .` on its owner's computer to a run that can be found."""

import json
import subprocess
from importlib.util import find_spec

import fitscope
from benchmarks.server import FITSCOPE, Server, clean_environment
from tests.support.receiver import Receiver
from tests.support.repositories import Repo
from tests.support.tiny_wheels import write_wheel

ACTIVATION = """\
def halved(x):
    return x / 2
"""
PROJECT = {
    ".gitignore": "data/\n",
    "requirements.txt": "keras\nnumpy\nlab-activations==1.0\n",
    "configs/base.json": '{"units": 7, "epochs": 2, "data": "data/points.csv"}',
    "scripts/prepare_data.py": "",
    "cats/__init__.py": "",
    "cats/model.py": """\
import keras
from lab_activations import halved

def build(units):
    layers = [keras.layers.Dense(units, halved), keras.layers.Dense(1)]
    return keras.Sequential([keras.Input((2,)), *layers])
""",
    "train.py": """\
import json
import numpy as np
from cats.model import build

with open("configs/base.json") as file:
    config = json.load(file)
points = np.loadtxt(config["data"], delimiter=",")
model = build(config["units"])
model.compile("adam", "mse")
model.fit(points[:, :2], points[:, 2], epochs=config["epochs"], verbose=0)
""",
}


def test_a_project_is_built_trained_found_by_its_commit_and_announced(tmp_path):
    assert find_spec("lab_activations") is None
    index = write_wheel(tmp_path / "index", "lab_activations", source=ACTIVATION).parent
    (data := tmp_path / "on the worker").mkdir()
    (data / "points.csv").write_text("1,2,3\n" * 64)
    repo = Repo(tmp_path / "cats", PROJECT)
    repo.write({"data/points.csv": "not the worker's"})
    variables = {"UV_FIND_LINKS": str(index), "UV_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": "-1"}
    with (
        Receiver() as receiver,
        Server(tmp_path, variables | {"FITSCOPE_NOTIFY": receiver.url}) as server,
        fitscope.Client(server.url, server.token) as client,
    ):

        def submit(*flags):
            remote = {"FITSCOPE_URL": server.url, "FITSCOPE_TOKEN": server.token}
            options = {"cwd": repo.root, "env": clean_environment(tmp_path / "laptop", **remote)}
            command = [FITSCOPE, "submit", ".", *flags]
            return subprocess.run(command, capture_output=True, text=True, **options)

        assert "--data-folder: Give the folder's whole path" in submit("--data-folder=a").stderr
        done = submit("--data-folder", data, "--tag=first", "--note=Does it learn?", "--follow")
        assert done.returncode == 0, done.stdout + done.stderr

        commit = repo.git("rev-parse", "HEAD")
        (found,) = client.runs(search=commit[:8])
        run = client.run(found)
        assert (run.name, run.tags, run.entry, len(run.epochs)) == (
            "cats",
            ["first"],
            "train.py",
            2,
        )
        assert client.job(run.job_id).note == "Does it learn?"
        assert run.origin.revision == f"{commit[:7]} on main"
        assert "+ lab-activations==1.0" in client.output(run)
        (config,) = run.configs
        assert (config.file, json.loads(config.text)["units"]) == ("configs/base.json", 7)
        assert "cats" in receiver.wait_for(server.url)["title"]
