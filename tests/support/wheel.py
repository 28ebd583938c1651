"""Builds fitscope's wheels, and installs them outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")
PINNED = "--constraint", ROOT / "constraints.txt"


def uv(*arguments):
    return subprocess.check_output([UV, *arguments], text=True)


def copy_source(folder):
    """Only the tracked files, so that nothing left in the checkout can fill a gap."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]:
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    return folder


def build_wheel(project, folder):
    uv("build", "--quiet", "--wheel", "--out-dir", folder, project)
    (wheel,) = folder.glob("*.whl")
    return wheel


class Environment:
    def __init__(self, folder, python=sys.executable):
        uv("venv", "--quiet", "--python", python, folder)
        self.folder = folder
        self.python, self.fitscope = (str(folder / "bin" / name) for name in ("python", "fitscope"))

    def install(self, *arguments):
        uv("pip", "install", "--quiet", "--python", self.python, *arguments)
        return self

    def versions(self):
        lines = uv("pip", "list", "--format=freeze", "--python", self.python).splitlines()
        return dict(line.split("==") for line in lines)


def install_wheel(folder):
    wheel = build_wheel(copy_source(folder / "source"), folder / "wheel")
    shutil.rmtree(folder / "source")
    return Environment(folder / "env").install(*PINNED, wheel).fitscope
