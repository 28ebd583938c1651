"""A worker whose Python has stand-ins for Keras and TensorFlow, and a folder for its index."""

import os
import subprocess
import venv
import zipfile
from contextlib import ExitStack, closing
from itertools import count
from types import SimpleNamespace

from fitscope.journal.observer import Observer
from fitscope.journal.reader import read_events
from fitscope.probe.reporting.journal import JournalWriter
from fitscope.recording.overrides import Overrides
from fitscope.recording.protocol import Assignment
from fitscope.settings import Settings
from fitscope.worker.confinement.confiner import Confiner
from fitscope.worker.environments.provider import Provider
from fitscope.worker.files.staging import Staged
from tests.support.tiny_wheels import write_wheel


def make_python(folder, index):
    """Returns the interpreter. The index has what it has, and more."""
    venv.create(folder, symlinks=True)
    own = [
        write_wheel(index, "keras", "3.0", ["arrays"]),
        write_wheel(index, "tensorflow", "2.0", ["arrays>=2"]),
        write_wheel(index, "arrays", "2.0"),
        write_wheel(index, "plots", "1.0"),
    ]
    for wheel in own:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(next(folder.glob("lib/*/site-packages")))
    write_wheel(index, "tensorflow", "1.0", ["arrays<2"])
    write_wheel(index, "arrays", "1.0")
    write_wheel(index, "tiny", "1.0", ["arrays"])
    write_wheel(index, "other", "1.0")
    return str(folder / "bin/python")


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


class Bench:
    def __init__(self, folder):
        self.folder, self.index, self._numbers = folder, folder / "index", count()
        self.python = make_python(folder / "own", self.index)
        self.settings = Settings(home=folder / "home", confinement="off")
        self.held = ExitStack()

    @property
    def cached(self):
        return sorted((self.settings.home / "environments").glob("*/content/venv"))

    def provide(self, files, check_in=lambda: None, **assigned):
        """As for one run, which lasts until `held` closes."""
        run = self.folder / f"run-{next(self._numbers)}"
        work = write_files(run / "work", {"train.py": "", **files})
        staged = Staged(work / "train.py", work, [], Overrides())
        fields = {
            "run_id": "a",
            "attempt": 1,
            "workload": "w",
            "file_name": "w.zip",
            "trial": False,
        }
        assignment = Assignment(
            **fields, kind="project", overrides=Overrides(), **{"by_admin": True} | assigned
        )
        self.journal = journal = run / "journal"
        with closing(JournalWriter(journal)) as writer, ExitStack() as held:
            confiner, observer = Confiner(self.settings), Observer(writer)
            provider = Provider(self.settings, confiner, assignment, observer, check_in)
            environment = provider.provide(staged, self.python, run / "scratch", held)
            self.held.enter_context(held.pop_all())

        def ask(code):
            python = environment.python if environment else self.python
            variables = os.environ | (environment.activated() if environment else {})
            return subprocess.check_output([python, "-c", code], env=variables, text=True).strip()

        builds = [event for _, event in read_events(journal) if event.type == "build"]
        is_reused = builds[-1].reused if builds else None
        return SimpleNamespace(environment=environment, ask=ask, is_reused=is_reused)

    @property
    def log(self):
        events = (event for _, event in read_events(self.journal))
        return "".join(event.text for event in events if event.type == "output")
