"""Runs the guide's examples, and writes their output and screenshots into the docs.

python -m benchmarks.manual [EXAMPLE ...]

An example is a `console` block under `<!-- example: NAME -->`, whose first line is its command.
"""

import argparse
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playwright.sync_api import Page

from benchmarks.budgets.browser import open_page
from benchmarks.server import FITSCOPE, Server, wait_for
from fitscope.app.pages.overview import load_graph

_ROOT = Path(__file__).parents[1]
_GUIDE = _ROOT / "docs" / "guide"
_LOG = _ROOT / "tests" / "logs" / "samples" / "keras3_windows_native.txt"
_BLOCK = re.compile(
    r"<!-- example: (?P<name>\S+) -->\n```console\n\$ fitscope (?P<words>.*)\n"
    r"(?P<output>(?:.*\n)*?)```\n"
)
_VARIABLES = {
    "FITSCOPE_HOST_ID": "laptop",
    "FITSCOPE_CALIBRATE": "1",
    "TF_CPP_MIN_LOG_LEVEL": "3",
}
# TensorFlow's log, and the lines of progress that the result's table repeats.
_NOISE = re.compile(r"^(?:[IWE]\d{4} |WARNING: All log messages|\[\d[^]]*\] ).*\n", re.MULTILINE)
_PAGE_WIDTH = 1100
_TALLEST_PAGE = 3000  # Charts out of view are drawn late.
_MARGIN = 12


@dataclass(frozen=True)
class Screenshot:
    file: str
    path: str
    """A page, or with `{id}`, that of the run or the job that the example made."""
    last: str
    """Selects the element at which the picture ends, since findings above it vary in length."""


_SCREENSHOTS = {
    "start": [Screenshot("start.png", "/", "#devices")],
    "run": [
        Screenshot("run.png", "/runs/{id}", "#load-card"),
        Screenshot("lines.png", "/runs/{id}/lines", "#lines"),
    ],
    "sweep": [Screenshot("job.png", "/jobs/{id}", "#comparison")],
}
_DASHBOARD = Screenshot("dashboard.png", "/", "#lists")


def _find_examples() -> Iterator[tuple[Path, re.Match[str]]]:
    for page in sorted(_GUIDE.glob("*.md")):
        for block in _BLOCK.finditer(page.read_text()):
            yield page, block


def _tidy(output: str, folder: Path) -> str:
    """Puts a user's paths in place of this machine's."""
    environment = Path(sys.prefix)
    for place, stand_in in (
        (folder, "~/project"),
        (environment, "~/fitscope/.venv"),
        (environment.resolve(), "~/fitscope/.venv"),
        (_ROOT, "~/fitscope"),
        (Path.home(), "~"),
    ):
        output = output.replace(f"{place}/", f"{stand_in}/")
    lines = _NOISE.sub("", output).strip("\n").splitlines()
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _write_output(name: str, server: Server) -> None:
    ((page, block),) = [(page, each) for page, each in _find_examples() if each["name"] == name]
    done = subprocess.run(
        [FITSCOPE, *shlex.split(block["words"])],
        cwd=server.folder,
        env=server.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        sys.exit(f"The example {name} exited with {done.returncode}:\n{done.stdout}")
    text, (start, end) = block.string, block.span("output")
    page.write_text(text[:start] + _tidy(done.stdout, server.folder) + text[end:])


def _photograph(page: Page, server: Server, shot: Screenshot, path: str) -> None:
    page.set_viewport_size({"width": _PAGE_WIDTH, "height": _TALLEST_PAGE})
    page.goto(server.link)
    page.goto(server.url + path)
    page.wait_for_timeout(4000)  # For the charts.
    bottom = page.locator(shot.last).evaluate("each => each.getBoundingClientRect().bottom")
    page.screenshot(
        clip={"x": 0, "y": 0, "width": _PAGE_WIDTH, "height": bottom + _MARGIN},
        path=_ROOT / "docs" / "images" / shot.file,
    )


def _take(shot: Screenshot, server: Server) -> None:
    with server, open_page() as page:
        server.online_devices()
        path = shot.path
        if "{id}" in path:
            listed = path.partition("/{id}")[0]
            path = path.format(id=wait_for(lambda: server.get(listed)["items"], listed)[0]["id"])
            server.finished(path.removesuffix("/lines"))
        _photograph(page, server, shot, path)


def _commit_and_mend(folder: Path) -> None:
    git = ["git", "-c", "user.name=fitscope", "-c", "user.email=fitscope@example.com"]
    for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Train"]):
        subprocess.run([*git, *words], cwd=folder, check=True)
    script = folder / "train.py"
    script.write_text(script.read_text().replace("y[:2048])", "y[:2048], workers=8)"))


def _take_dashboard(server: Server) -> None:
    """Real work on this machine's own devices: a fix, a sweep and a tuning, with more under way."""
    source = (_GUIDE / "train.py").read_text()
    with server:
        server.online_devices()
        began, script = time.monotonic(), server.upload(source)
        ended: list[tuple[str, dict[str, Any]]] = [
            (script, {"name": "Network drive loader", "tags": ["baseline"]}),
            (
                "tabular-mlp",
                {"name": "Batch sizes", "batch_sizes": [32, 256], "epochs": 3, "repeats": 3},
            ),
            (
                "lstm-forecast",
                {"name": "Forecaster in real time", "kind": "latency", "deadline_seconds": 0.02},
            ),
            (script, {"name": "Speed up the loader", "kind": "tune", "budget_seconds": 120}),
        ]
        for workload, request in ended:
            server.finished(f"/jobs/{server.submit(workload, **request)['id']}", 900)
        going = server.submit("fashion-cnn", name="Fashion CNN", tags=["paper"], epochs=120)
        server.submit("masked-rnn", name="Masked RNN", batch_sizes=[32, 256, 1024], repeats=3)
        server.submit("char-lstm", name="Character model", kind="tune")
        server.until(
            f"/runs/{going['runs'][0]['id']}",
            lambda run: run["epochs_done"] > 10 and time.monotonic() - began > load_graph.SECONDS,
            900,
        )
        with open_page() as page:
            _photograph(page, server, _DASHBOARD, _DASHBOARD.path)


def _redo(name: str, has_output: bool) -> None:
    """No server runs while the command is timed. The recording reaches it afterwards."""
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(temporary, "classifier").resolve()).mkdir()  # It names the project.
        shutil.copy(_GUIDE / "train.py", folder)
        shutil.copy(_LOG, folder / "train.log")
        if name == "prove":
            _commit_and_mend(folder)
        server = Server(folder, _VARIABLES)
        if name == "dashboard":
            _take_dashboard(server)
        if has_output:
            _write_output(name, server)
        for shot in _SCREENSHOTS.get(name, []):
            _take(shot, server)


def main() -> None:
    with_output = [block["name"] for _, block in _find_examples()]
    names = list(dict.fromkeys(["dashboard", *_SCREENSHOTS, *with_output]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="*", help=", ".join(names))
    chosen = parser.parse_args().examples
    if unknown := set(chosen) - set(names):
        parser.error(f"There is no example {unknown.pop()}.")
    for name in chosen or names:
        print(name, flush=True)
        _redo(name, name in with_output)


if __name__ == "__main__":
    main()
