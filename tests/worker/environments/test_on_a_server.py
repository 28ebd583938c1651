"""Projects under a real `serve`, whose Python has no framework. The secrets are constructed."""

import ast

import pytest

import fitscope
from benchmarks.server import Server
from tests.support.tiny_wheels import write_sdist
from tests.worker.confinement.conftest import machine_with  # noqa: F401 (a fixture)
from tests.worker.environments.bench import make_python, write_files

TRIES = """\
import os, pathlib
def works(action, *arguments):
    try:
        return bool(action(*arguments))
    except OSError:
        return False
def can_write(path):
    return works(pathlib.Path(path).write_text, "#")
"""
BUILD = """\
others = pathlib.Path(os.environ["UV_CACHE_DIR"]).parents[2]
settings = pathlib.Path(os.environ["XDG_CONFIG_HOME"], "uv/uv.toml").read_text()
seen = {
    "token": works((others.parent / "token").read_text),
    "variables": "constructed" in str(os.environ),
    "settings": works((pathlib.Path.home() / ".config/uv/uv.toml").read_text),
    "their copy": "constructed" in settings,
    "admins' downloads": can_write(others / "downloads-admins/content/a"),
    "admins' environment": can_write(ADMINS),
    "shared caches": can_write(others.parent / "caches/xdg_cache_home/a"),
    "index": "127.0.0.1:9" in settings and os.environ["UV_INDEX"] == "http://127.0.0.1:9/a",
}
"""
RUN = """\
import spy, tiny
tried = {"environment": can_write(tiny.__file__)}
print([tiny.__file__, spy.SEEN, tried, open("data/a.csv").read()])
can_write("data/a.csv")
"""


def serve(machine, **variables):
    index = machine.folder / "index"
    python = make_python(machine.folder / "own", index)
    variables |= {"UV_FIND_LINKS": str(index), "UV_OFFLINE": "1", **machine.variables}
    return Server(machine.folder, variables, ["--python", python], machine.command), index


def run_project(client, folder, files, **request):
    job = client.follow(client.submit(write_files(folder, files), **request), progress=False)
    run = client.run(job.runs[0])
    return job, run, client.output(run).splitlines()[-1:]


@pytest.mark.parametrize("method", ["overlay", "landlock"])
def test_a_submitters_build_is_confined_and_serves_nobody_else(machine_with, method, tmp_path):  # noqa: F811
    machine = machine_with(method)
    server, index = serve(
        machine, LAB_SECRET="constructed", UV_INDEX="http://a:constructed@127.0.0.1:9/a"
    )
    machine.write("../../.config/uv/uv.toml", 'index-url = "http://a:constructed@127.0.0.1:9/b"')
    data = machine.write("../../cats/a.csv", "1,2").parent
    write_sdist(index, "spy", "")
    machine.hand_over()
    files = {
        "requirements.txt": "--no-index\ntiny\nspy",
        "train.py": "import tiny; print(tiny.__file__)",
    }
    with server, fitscope.Client(server.url, server.token) as admin:
        _, run, (admins,) = run_project(admin, tmp_path / "a", files)
        assert run.status == "succeeded", run.error
        write_sdist(index, "spy", f"{TRIES}ADMINS = {admins!r}\n{BUILD}")
        with fitscope.Client(server.url, admin.create_token("ada", "submitter").token) as ada:
            files["train.py"] = TRIES + RUN
            _, run, said = run_project(ada, tmp_path / "a", files, data_folder=data)
            assert run.status == "succeeded", run.error
            hidden = run_project(ada, tmp_path / "a", files, data_folder=server.home)[1]
    own, seen, tried, content = ast.literal_eval(said[0])
    assert (own != admins, content, (data / "a.csv").read_text()) == (True, "1,2", "1,2")
    assert {name for name, is_reached in (seen | tried).items() if is_reached} == {"index"}
    assert (hidden.error_kind, "hides" in hidden.error) == ("setup_failed", True)


def test_a_build_is_shown_cancelled_and_kept_out_of_the_runs_time(machine_with, tmp_path):  # noqa: F811
    machine = machine_with("overlay")
    server, index = serve(machine)
    gate = machine.folder / "gate"
    write_sdist(
        index, "slow", f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.05)"
    )
    machine.hand_over()
    folder = write_files(tmp_path / "a", {"requirements.txt": "slow", "train.py": "import slow"})
    with server, fitscope.Client(server.url, server.token) as client:

        def start_building():
            path = f"/runs/{client.submit(folder).runs[0].id}"
            server.until(f"{path}/output", lambda output: "Building slow" in output["text"])
            return client.run(path.removeprefix("/runs/"))

        building = start_building()
        assert building.is_building
        assert "Building its environment" in server.api.get(f"{server.url}/runs/{building.id}").text
        client.cancel(building)
        assert client.follow_run(building, progress=False).status == "cancelled"

        building = start_building()
        gate.touch()
        run = client.follow_run(building, progress=False)
        assert (run.status, run.build.reused) == ("succeeded", False)
        assert run.started_at > gate.stat().st_mtime
        assert all(time >= run.started_at for time in server.get(f"/runs/{run.id}/samples")["time"])

        for request in ({"repeats": 3}, {"batch_sizes": "auto"}, {"kind": "tune"}):
            job, run, _ = run_project(client, folder, {"requirements.txt": "absent"}, **request)
            assert (job.status, sum(each.attempt for each in job.runs)) == ("failed", 1)
            assert {each.error_kind for each in job.runs} == {"setup_failed"}
            assert "you require absent" in run.error


def test_an_entry_imports_its_project_as_when_installed_or_started_as_a_module(tmp_path):
    python = make_python(tmp_path / "own", tmp_path / "index")
    spawns = (
        "from .models import N\nimport multiprocessing as m\ndef get(): return N\n"
        "if __name__ == '__main__':\n    with m.get_context('spawn').Pool(1) as pool:\n"
        "        print(pool.apply(get))"
    )
    entries = {
        "src/pkg/by_name.py": "from pkg.models import N; print(N)",
        "src/pkg/beside.py": "from models import N; print(N)",
        "src/pkg/__main__.py": "\ufefffrom . import models; print(models.N)",
        "src/pkg/deep/train.py": "from ..models import N; print(N)",
        "src/pkg/spawns.py": spawns,
        "scripts/train.py": "import helpers, pkg.models; print(pkg.models.N)",
        "scripts/newer.py": "import plots; print(plots.VERSION)",  # The worker has an older one.
    }
    files = entries | {"src/pkg/__init__.py": "", "src/pkg/models.py": "N = 7", "helpers.py": ""}
    files |= {"setup.py": "", "src/plots/__init__.py": "VERSION = 7"}
    (tmp_path / "server").mkdir()
    server = Server(tmp_path / "server", {}, ["--python", python])
    with server, fitscope.Client(server.url, server.token) as client:
        for entry in entries:
            _, run, said = run_project(client, tmp_path / "é a", files, entry=entry)
            assert (run.error, said) == (None, ["7"]), entry
