"""The three documented installs, each from a wheel and from the git URL.

The plain one from a wheel is what `test_main_job.py` runs on.
"""

import json
import subprocess
import tomllib
import zipfile

import pytest

from benchmarks.server import Server, clean_environment
from fitscope.folders import size_bytes
from tests.support.wheel import PINNED, ROOT, Environment, build_wheel, copy_source

OLD_PINS, JAX_PINS = (ROOT / f"tests/environments/{name}.txt" for name in ("old-tensorflow", "jax"))
LIGHT_LIMIT_BYTES = 400e6
NOT_IN_LIGHT = "keras", "tensorflow", "h5py", "psycopg", "uvloop"
# With bytecode, only an environment's first import of its framework is slow.
VARIABLES = {"CUDA_VISIBLE_DEVICES": "-1", "PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": ""}
TRAINS = """
import fitscope, keras, numpy as np
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(np.ones((40, 4)), np.ones(40), 16, epochs=3, verbose=0, callbacks=[fitscope.Callback()])
fitscope.log(test_loss=0.5)
model.save("model.keras")
"""


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """What to give pip, by the distribution and the way."""
    clone = copy_source(tmp_path_factory.mktemp("clone"))
    author = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        subprocess.run(["git", *command], cwd=clone, check=True, capture_output=True)
    return {
        ("full", "wheel"): build_wheel(clone, tmp_path_factory.mktemp("full")),
        ("light", "wheel"): build_wheel(clone / "skinny", tmp_path_factory.mktemp("light")),
        ("full", "git"): f"git+{clone.as_uri()}",
        ("light", "git"): f"git+{clone.as_uri()}#subdirectory=skinny",
    }


def call(folder, *command):
    (folder / "train.py").write_text(TRAINS)
    variables = clean_environment(folder / "home", KERAS_HOME=str(folder), **VARIABLES)
    variables.pop("KERAS_BACKEND", None)
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def run_command(folder, environment):
    call(folder, environment.fitscope, "run", "--json", "run.json", "train.py")
    return json.loads((folder / "run.json").read_text())


def run_job(server, workload, **request):
    job = server.submit(workload, devices=["cpu"], **request)
    (run,) = server.finished(f"/jobs/{job['id']}", 400)["runs"]
    return server.get(f"/runs/{run['id']}")


def assert_trained(run):
    assert (run["status"], run["logged"]) == ("succeeded", {"test_loss": 0.5}), run["error"]
    assert [(epoch["steps"], epoch["samples"]) for epoch in run["epochs"]] == [(3, 40)] * 3


def test_the_light_install_is_the_full_one_without_a_framework(sources):
    full, light = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "skinny")
    )
    others = [each for each in full["dependencies"] if not each.startswith(NOT_IN_LIGHT)]
    assert light["dependencies"] == others
    assert [light[key] == full[key] for key in ("requires-python", "scripts")] == [True, True]

    def files(kind):
        with zipfile.ZipFile(sources[kind, "wheel"]) as wheel:
            return {(f.filename, f.CRC) for f in wheel.infolist() if ".dist-info" not in f.filename}

    assert files("light") == files("full") != set()


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_beside_an_older_tensorflow_it_changes_no_framework(sources, tmp_path, way):
    environment = Environment(tmp_path / "env", "3.11").install("--requirement", OLD_PINS)
    before = environment.versions()
    # With no constraints, as a user installs it: any new release that needs NumPy shows here.
    after = environment.install(sources["full", way]).versions()
    for name in ("tensorflow", "keras", "numpy", "h5py", "ml-dtypes", "protobuf"):
        assert after[name] == before[name]

    if way == "git":
        run = run_command(tmp_path, environment)
        assert_trained(run)
        assert (run["environment"]["versions"]["keras"], run["notices"]) == (before["keras"], [])
        return
    assert "Epoch time" in call(tmp_path, environment.python, "train.py")
    with Server(tmp_path, VARIABLES, command=[environment.fitscope]) as server:
        (listed,) = server.until("/runs", lambda runs: runs["items"])["items"]
        assert_trained(server.finished(f"/runs/{listed['id']}"))
        queued = run_job(server, server.upload(TRAINS))
        assert_trained(queued)
        assert any(server.get(f"/runs/{queued['id']}/samples")["process_memory_bytes"])
        model = server.upload((tmp_path / "model.keras").read_bytes(), "model.keras")
        assert "Install Keras 3.13.2 or later" in run_job(server, model)["error"]
    assert "Traceback" not in server.log.read_text()


def test_the_light_install_is_small_and_serves_with_no_framework(sources, tmp_path):
    environment = Environment(tmp_path / "env")
    environment.install(*PINNED, "--compile-bytecode", sources["light", "wheel"])
    assert size_bytes(environment.folder) < LIGHT_LIMIT_BYTES
    assert environment.versions().keys().isdisjoint({"tensorflow", "keras", "jax", "torch"})

    with Server(tmp_path, VARIABLES, command=[environment.fitscope]) as server:
        failed = run_job(server, "tabular-mlp", epochs=1)
        assert "No module named 'keras'" in failed["error"]
        assert "--python" in failed["error"]
        for page in ("/", f"/runs/{failed['id']}", "/static/plotly/plotly.min.js"):
            server.api.get(server.url + page, follow_redirects=True).raise_for_status()
        hdf5 = {"file": ("model.h5", b"\x89HDF\r\n\x1a\n")}
        assert "pip install h5py" in server.api.post("/scripts", files=hdf5).text
    assert "Traceback" not in server.log.read_text()

    on_postgres = VARIABLES | {"FITSCOPE_DATABASE_URL": f"postgresql:///fitscope?host={tmp_path}"}
    with pytest.raises(RuntimeError, match="PostgreSQL needs its driver: pip install"):
        Server(tmp_path, on_postgres, command=[environment.fitscope]).start()


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_light_install_runs_beside_jax(sources, tmp_path, way):
    environment = Environment(tmp_path / "env").install("--requirement", JAX_PINS)
    before = environment.versions()
    after = environment.install(*PINNED, sources["light", way]).versions()
    assert [after[name] == before[name] for name in ("jax", "keras", "numpy")] == [True] * 3
    assert "tensorflow" not in after
    run = run_command(tmp_path, environment)
    assert_trained(run)
    assert run["environment"]["backend"] == "jax"


def test_a_plain_install_from_the_git_url_runs_the_main_job(sources, tmp_path):
    environment = Environment(tmp_path / "env").install(*PINNED, sources["full", "git"])
    with Server(tmp_path, VARIABLES, command=[environment.fitscope]) as server:
        job = server.submit("tabular-mlp", devices=["cpu"], batch_sizes=[128, 256], epochs=2)
        assert server.finished(f"/jobs/{job['id']}", 400)["status"] == "succeeded"
        cells = server.get(f"/jobs/{job['id']}/comparison")["cells"]
    assert [cell["batch_size"] for cell in cells if cell["epoch_seconds"]] == [128, 256]
