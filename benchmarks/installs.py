"""Installs the last commit outside the checkout, in two ways, and runs the main job in each.

python -m benchmarks.installs OLDEST_PYTHON NEWEST_PYTHON

The oldest gets a wheel, with the stated minimum version of every dependency. The newest gets
the git URL, with the latest of everything.
"""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from benchmarks.server import Server

_ROOT = Path(__file__).parents[1]
_UV = Path(sys.executable).with_name("uv")


def _uv(folder: Path, *arguments: object) -> None:
    subprocess.run([_UV, "--quiet", *map(str, arguments)], cwd=folder, check=True)


def _wheel_with_minimums(folder: Path) -> list[object]:
    subprocess.run(["git", "clone", "--quiet", _ROOT, folder / "clone"], check=True)
    _uv(folder, "build", "--wheel", "--out-dir", ".", "clone")
    needs = tomllib.loads((_ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return ["--resolution=lowest-direct", *folder.glob("fitscope-*.whl"), *needs]


def _git_url(_folder: Path) -> list[object]:
    return [f"git+{_ROOT.as_uri()}"]


def _run_main_job(folder: Path) -> None:
    with Server(folder, command=[str(folder / "env/bin/fitscope")]) as server:
        job = server.submit("tabular-mlp", devices=["cpu"], batch_sizes=[10, 256], epochs=3)
        job = server.finished(f"/jobs/{job['id']}", 300)
        run = server.get(f"/runs/{job['runs'][0]['id']}")
        if job["status"] != "succeeded":
            sys.exit(f"The job {job['status']}: {run['error']}")
        for page in (f"/jobs/{job['id']}", f"/runs/{run['id']}", "/static/plotly/plotly.min.js"):
            server.api.get(server.url + page).raise_for_status()
        print(run["environment"]["versions"], run["notices"])
        print(server.get(f"/jobs/{job['id']}/comparison")["summary"], flush=True)


def main(pythons: list[str]) -> None:
    if len(pythons) != 2:
        sys.exit(__doc__)
    for python, packages in zip(pythons, (_wheel_with_minimums, _git_url), strict=True):
        with tempfile.TemporaryDirectory() as name:
            _uv(folder := Path(name), "venv", "--python", python, "env")
            _uv(folder, "pip", "install", "--python", "env", *packages(folder))
            _run_main_job(folder)


if __name__ == "__main__":
    main(sys.argv[1:])
