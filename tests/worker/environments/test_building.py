"""Real builds by uv, from packages that the tests make. The secrets are constructed."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from benchmarks.server import wait_for
from fitscope.workloads.faults import SetupError
from tests.support.tiny_wheels import write_sdist, write_wheel
from tests.worker.environments.bench import Bench

TINY = {"requirements.txt": "tiny\n"}
PACKAGE = """\
[build-system]
requires = ["a-tool-that-is-not-there"]
[project]
name = "mine"
version = "1.5"
dependencies = ["tiny"]
optional-dependencies = {all = ["mine[more]"], more = ["other"]}
"""


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Bench(tmp_path / "é b")
    monkeypatch.setenv("UV_FIND_LINKS", bench.index.as_uri())
    monkeypatch.setenv("UV_OFFLINE", "1")
    with bench.held:
        yield bench


def test_a_package_that_the_worker_lacks_is_added_to_its_own_and_kept(bench):
    first = bench.provide(TINY)
    assert first.ask("import tiny, keras, plots; print(keras.__file__)").startswith(
        str(bench.folder / "own")
    )
    assert "+ tiny==1.0" in bench.log
    again = bench.provide(TINY | {"train.py": "print(2)"})
    assert (first.is_reused, again.is_reused) == (False, True)
    assert again.environment == first.environment


def test_what_the_worker_has_needs_no_index(bench, monkeypatch):
    monkeypatch.delenv("UV_FIND_LINKS")
    frozen = "# é\r\nKeras==3.0\r\nplots\r\nfitscope\r\nfitscope-skinny\r\n".encode("utf-16")
    assert bench.provide({"requirements.txt": frozen}).environment is None


def test_other_versions_get_none_of_the_workers_packages_but_can_train(bench):
    run = bench.provide({"requirements.txt": "arrays<2"})
    versions = "import arrays, keras, tensorflow; print(arrays.VERSION, tensorflow.VERSION)"
    assert run.ask(versions) == "1.0 1.0"
    assert run.ask("import importlib.util as u; print(u.find_spec('plots'))") == "None"
    assert len([*(bench.folder / "own").glob("lib/*/site-packages/arrays*")]) == 2


def test_a_gpu_workers_libraries_come_with_another_tensorflow(bench):
    packages = next(bench.folder.glob("own/lib/*/site-packages"))
    (info := packages / "nvidia_cudnn_cu12-9.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: nvidia-cudnn-cu12\nVersion: 9\n")
    write_wheel(bench.index, "nvidia_cudnn_cu12", "8")
    needs = ['nvidia-cudnn-cu12==8; extra == "and-cuda"\nProvides-Extra: and-cuda']
    write_wheel(bench.index, "tensorflow", "1.5", needs)
    run = bench.provide({"requirements.txt": "tensorflow==1.5"})
    assert run.ask("import nvidia_cudnn_cu12 as it; print(it.VERSION)") == "8"


def test_the_projects_own_package_is_imported_from_each_runs_copy(bench):
    files = {"requirements.txt": "-e .[all]", "pyproject.toml": f"\ufeff{PACKAGE}"}
    ask = "import mine, tiny, other, importlib.metadata as m; print(mine.N, m.version('mine'))"
    assert bench.provide(files | {"src/mine.py": "N = 1"}).ask(ask) == "1 1.5"
    edited = {"src/mine.py": "N = 2", "pyproject.toml": PACKAGE.replace("1.5", "1.6")}
    again = bench.provide(files | edited)
    assert (again.ask(ask), again.is_reused) == ("2 1.6", True)


@pytest.mark.parametrize(
    "line", ["", "plots==1.5", "-e git+http://127.0.0.1:9/a.git@1#egg=plots", "-e ."]
)
def test_the_projects_package_wins_over_the_workers_copy_of_it(bench, line):
    files = {
        "requirements.txt": f"{line}\n-e git+http://127.0.0.1:9/b.git@1#egg=fitscope",
        "pyproject.toml": PACKAGE.replace("mine", "plots"),
        "src/plots/__init__.py": "VERSION = 'submitted'",
    }
    ask = "import plots, importlib.metadata as m; print(plots.VERSION, m.version('plots'))"
    assert bench.provide(files).ask(ask) == "submitted 1.5"


def test_a_lock_file_sets_the_versions(bench):
    write_wheel(bench.index, "other", "2.0")
    lock = (
        'version = 1\nrequires-python = ">=3.9"\n'
        '[[package]]\nname = "mine"\nversion = "1"\nsource = { virtual = "." }\n'
        'dependencies = [{ name = "other" }]\n'
        '[[package]]\nname = "other"\nversion = "1.0"\n'
        'source = { registry = "http://127.0.0.1:9/simple" }\n'
    )
    settings = '[project]\nname = "mine"\nversion = "1"\ndependencies = ["other"]\n'
    run = bench.provide({"pyproject.toml": settings, "uv.lock": lock})
    assert run.ask("import other; print(other.VERSION)") == "1.0"


def test_a_failure_gives_the_resolvers_reason_and_is_not_kept(bench):
    with pytest.raises(SetupError, match=r"from requirements.txt.*arrays>=2.*unsatisfiable"):
        bench.provide({"requirements.txt": "tensorflow==2.0\narrays==1.0"})
    bench.provide(TINY)
    assert len(bench.cached) == 1


def test_a_python_that_cannot_be_had_is_named(bench):
    settings = '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.28"'
    with pytest.raises(SetupError, match=r"Python .*3\.28"):
        bench.provide({"pyproject.toml": settings})


def test_no_password_of_an_index_is_shown(bench, monkeypatch):
    monkeypatch.setenv("UV_INDEX", "http://ada:c0nstructed-1@127.0.0.1:9/simple")
    prints = "import os, sys; sys.exit(os.environ['UV_INDEX'].split(':')[2] + ' c0nstructed-2')"
    write_sdist(bench.index, "loud", prints)
    listed = f"--extra-index-url http://b:c0nstructed-2@127.0.0.1:9/\n{bench.index.as_uri()}/loud-1.0.tar.gz"
    with pytest.raises(
        SetupError, match=r"build_wheel.*: c0nstructed-1"
    ):  # Masked as it is stored.
        bench.provide({"requirements.txt": listed})
    assert "***@127.0.0.1 ***" in bench.log
    assert "c0nstructed" not in bench.log


def test_two_workers_that_need_one_environment_build_it_once(bench):
    gate, both_ask = bench.folder / "gate", threading.Barrier(2, action=lambda: gate.touch())
    write_sdist(bench.index, "slow", f"import os\nwhile not os.path.exists({str(gate)!r}): pass")

    def provide(_):
        files = {"requirements.txt": "slow"}
        return bench.provide(files, lambda: gate.exists() or both_ask.wait(100))

    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(provide, range(2)))
    assert sorted(run.is_reused for run in runs) == [False, True]
    assert len(bench.cached) == 1


def test_a_stopped_build_leaves_no_process_and_is_done_again(bench):
    mark = bench.folder / "pid"
    once = f"import os, pathlib, time\nif not (mark := pathlib.Path({str(mark)!r})).exists():\n"
    waits = "    os.setsid(); mark.write_text(str(os.getpid())); time.sleep(100)"
    write_sdist(bench.index, "slow", once + waits)

    def stop_once_it_builds():
        if mark.exists() and mark.read_text():
            raise TimeoutError

    with pytest.raises(TimeoutError):
        bench.provide({"requirements.txt": "slow"}, stop_once_it_builds)
    wait_for(lambda: not psutil.pid_exists(int(mark.read_text())), "the build's end", 30)
    run = bench.provide({"requirements.txt": "slow"})
    assert (run.ask("import slow; print(1)"), run.is_reused, len(bench.cached)) == ("1", False, 1)


def test_an_environment_that_a_run_changed_is_built_again(bench):
    bench.provide(TINY).ask("import tiny; open(tiny.__file__, 'w').write('VERSION = 0')")
    assert bench.provide(TINY).ask("import tiny; print(tiny.VERSION)") == "1.0"


def test_over_the_limit_only_what_is_in_use_stays(bench):
    bench.settings.environments_gigabytes = 0
    bench.provide(TINY)
    bench.held.close()
    in_use = [bench.provide({"requirements.txt": text}) for text in ("other", "other\ntiny")]
    assert bench.cached == sorted(run.environment.python.parents[1] for run in in_use)
    assert len(os.listdir(bench.settings.home / "environments")) <= 3


def test_a_job_can_name_an_environment_and_nothing_is_built(bench, monkeypatch):
    monkeypatch.setenv("HOME", str(bench.folder))
    (bench.folder / ".conda").mkdir()
    (bench.folder / ".conda/environments.txt").write_text(f"/gone\n{bench.folder / 'own'}\n")
    for name in ("own", "~/own", bench.python):
        assert str(bench.provide(TINY, environment=name).environment.python) == bench.python
    assert bench.provide(TINY, environment="worker").environment is None
    assert bench.cached == []
    faults = {"gone": "It has “own”", "/bin/sh": "no Python at", "~/home/a": "hides"}
    for name, words in faults.items():
        with pytest.raises(SetupError, match=words):
            bench.provide(TINY, environment=name)
