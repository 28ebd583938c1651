from itertools import count

import pytest
from packaging.specifiers import SpecifierSet

from fitscope.worker.environments.requirements import find_requirements
from fitscope.worker.environments.workers_python import WorkersPython
from fitscope.workloads.faults import SetupError
from tests.worker.environments.bench import write_files

PYPROJECT = '[project]\nname = "a"\ndependencies = ["b"]\n'
FILES = {
    "requirements.txt": "-r needs/base.txt  # more\n./lib\n-e own\n-f wheels\nc @ file:c.whl\nown",
    "needs/base.txt": "--constraint=\\\npins.txt\n-r ../requirements.txt",
    "needs/pins.txt": "b<2",
    "pyproject.toml": PYPROJECT,
    "own/pyproject.toml": PYPROJECT,
    **dict.fromkeys(["train.py", "lib/a.py", "own/a.py", "wheels/a.whl", "c.whl"], ""),
}


@pytest.fixture
def read(tmp_path):
    def read(files, entry="train.py", numbers=count()):  # noqa: B008
        root = write_files(tmp_path / str(next(numbers)), files)
        return find_requirements(root, root / entry)

    return read


@pytest.mark.parametrize(
    ("name", "text", "matters"),
    [
        ("needs/pins.txt", "b<3", True),
        ("lib/a.py", "1", True),
        ("wheels/a.whl", "1", True),
        ("c.whl", "1", True),
        ("own/pyproject.toml", PYPROJECT.replace('"b"', '"c"'), True),
        ("pyproject.toml", PYPROJECT + 'requires-python = ">=3.12"', True),
        ("uv.toml", "no-index = true", True),
        ("train.py", "1", False),
        ("own/a.py", "1", False),
        ("wheels/notes.txt", "1", False),
        ("own/pyproject.toml", PYPROJECT + "[tool.ruff]\nline-length = 1", False),
        ("needs/pins.txt", "b<2".encode("utf-16"), False),
    ],
)
def test_the_digest_covers_what_a_build_reads_and_no_more(read, name, text, matters):
    assert (read(FILES | {name: text}).digest != read(FILES).digest) == matters


def test_a_package_that_a_pyproject_takes_from_a_folder_is_covered(read):
    for source in (
        '[tool.uv.sources]\nb = {path = "libs/b"}',
        '[tool.uv.workspace]\nmembers = ["libs/*"]',
    ):
        files = {"pyproject.toml": PYPROJECT + source}
        assert len({read(files | {"libs/b/b.py": text}).digest for text in "12"}) == 2


def test_settings_of_tools_are_no_requirements(read):
    assert read({"pyproject.toml": "[tool.ruff]\nline-length = 100"}) is None


def test_the_file_nearest_to_the_entry_applies(read):
    files = {"requirements.txt": "a", "vision/pyproject.toml": PYPROJECT}
    assert read(files, "vision/scripts/train.py").source == "vision/pyproject.toml"
    assert read(files, "text/train.py").source == "requirements.txt"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"requirements.txt": "-r gone.txt"}, "includes “gone.txt”, which is not in the project"),
        ({"requirements.txt": "-r ../../outside.txt"}, "not in the project"),
        ({"requirements.txt": "-e ."}, "has no pyproject.toml or setup.py"),
        ({"requirements.txt": "a" * 5 * 2**20}, "larger than 4 MiB"),
        ({"pyproject.toml": "[project"}, "pyproject.toml is not valid TOML"),
        ({"pyproject.toml": PYPROJECT + 'requires-python = "3.11"'}, "such as >=3.11"),
    ],
)
def test_a_fault_is_named(read, tmp_path, files, words):
    (tmp_path.parent / "outside.txt").touch()
    with pytest.raises(SetupError, match=words):
        read(files)


def test_the_python_nearest_to_the_workers_is_asked_for(monkeypatch):
    monkeypatch.setenv("PATH", "")
    python = WorkersPython("python", "3.11.2", ())
    asked = [python.other_that_suits(SpecifierSet(each)) for each in (">=3.9", ">=3.13", "<3.11")]
    assert asked == [None, ">=3.13,==3.13.*", "<3.11,==3.10.*"]
    with pytest.raises(SetupError, match=r"3\.9 or later"):
        python.other_that_suits(SpecifierSet("<3.9"))


def test_a_file_that_setuptools_reads_the_dependencies_from_is_covered(read):
    settings = (
        '[project]\nname = "a"\ndynamic = ["dependencies"]\n'
        '[tool.setuptools.dynamic]\ndependencies = {file = ["needs.in"]}'
    )
    assert len({read({"pyproject.toml": settings, "needs.in": text}).digest for text in "ab"}) == 2
