"""Commands run a script where `python` would, and say where that is."""

import os
import sys
import venv

import pytest

from benchmarks.server import FITSCOPE
from fitscope.interpreter import choose_interpreter


@pytest.fixture
def make(tmp_path):
    def make(name, *packages):
        venv.create(folder := tmp_path / name, symlinks=True)
        for package in packages:
            (next(folder.glob("lib/*/site-packages")) / f"{package}.py").touch()
        return folder

    return make


@pytest.fixture
def choose(monkeypatch):
    def choose(given=None, on_path="/nowhere", **variables):
        said = []
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", {"PATH": f"{on_path}/bin"})
            os.environ.update({name: str(value) for name, value in variables.items()})
            python = choose_interpreter(given and str(given), said.append)
        return python and os.path.dirname(os.path.dirname(python)), " ".join(said)

    return choose


def test_a_named_environment_wins_and_then_the_active_one(make, choose):
    flag, variable, active = (str(make(name)) for name in ("flag", "variable", "mon été"))
    assert choose(flag, FITSCOPE_PYTHON=variable, VIRTUAL_ENV=active) == (flag, "")
    assert choose(FITSCOPE_PYTHON=variable, VIRTUAL_ENV=active) == (variable, "")
    said = f"Using the active virtual environment, {active}."
    assert choose(VIRTUAL_ENV=active) == choose(on_path=active) == (active, said)
    assert choose() == (None, "")


def test_of_two_active_environments_the_path_decides(make, choose):
    both = {"VIRTUAL_ENV": str(make("virtual")), "CONDA_PREFIX": str(make("conda"))}
    for folder in both.values():
        assert choose(on_path=folder, **both)[0] == folder


def test_its_own_environment_is_no_other_python_so_trials_are_still_forked(choose, tmp_path):
    (link := tmp_path / "link").symlink_to(sys.prefix)
    assert choose(VIRTUAL_ENV=link) == (None, f"Using the active virtual environment, {link}.")


def test_condas_base_counts_only_if_it_can_train(make, choose):
    empty, used = make("empty"), make("used", "keras")
    python, said = choose(CONDA_PREFIX=empty, CONDA_DEFAULT_ENV="base")
    assert (python, said.endswith("since conda's base has no Keras.")) == (None, True)
    assert choose(CONDA_PREFIX=used, CONDA_DEFAULT_ENV="base")[0] == str(used)
    assert choose(CONDA_PREFIX=empty, CONDA_DEFAULT_ENV="mine")[0] == str(empty)


def test_an_environment_that_was_deleted_is_passed_over(choose, tmp_path):
    said = f"VIRTUAL_ENV is ignored, because there is no Python in {tmp_path}."
    assert choose(VIRTUAL_ENV=tmp_path) == (None, said)


@pytest.mark.parametrize("command", [["run"], ["sweep", "--batch-sizes", "8"]], ids=" ".join)
def test_a_missing_module_names_the_python_and_the_option(desk, make, command):
    folder = make("env", "only_here")
    desk.write("import only_here\nimport absent\nBATCH_SIZE = 4\n")
    desk.environment["VIRTUAL_ENV"] = str(folder)
    result = desk.call(FITSCOPE, *command, "--json", "run.json", "train.py")
    assert f"Using the active virtual environment, {folder}." in result.stderr
    (run,) = desk.recorded.get("runs", [desk.recorded])
    assert f"No module named 'absent'. The script ran with {folder}/bin/python." in run["error"]
    assert "--python" in result.stderr + result.stdout
