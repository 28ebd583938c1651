import json
import subprocess
import textwrap

import pytest

from benchmarks.server import FITSCOPE, clean_environment


class Desk:
    """A user's folder and data folder, from which commands are run."""

    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        self.environment = clean_environment(self.home, CUDA_VISIBLE_DEVICES="-1")

    def write(self, source, name="train.py"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source if isinstance(source, bytes) else textwrap.dedent(source).encode())

    def start(self, *command, **options):
        piped = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": self.folder, "env": self.environment, "text": True, **piped, **options}
        return subprocess.Popen(command, **options)

    def call(self, *command, typed="", **options):
        with self.start(*command, **options) as process:
            stdout, stderr = process.communicate(typed, timeout=200)
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def run(self, *arguments, **options):
        return self.call(FITSCOPE, "run", "--json", "run.json", *arguments, **options)

    @property
    def recorded(self):
        return json.loads((self.folder / "run.json").read_text())

    @property
    def waiting(self):
        return [path.parent.name for path in self.home.glob("outbox/*/journal.jsonl")]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
