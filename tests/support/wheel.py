"""Builds a wheel, and installs it outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def install_wheel(folder):
    """From a copy of the tracked files, so that nothing left in the checkout can fill a gap."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]:
        if (ROOT / name).exists():
            (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / "source" / name, follow_symlinks=False)

    def uv(*arguments):
        subprocess.run([UV, "--quiet", *arguments], cwd=folder, check=True)

    uv("build", "--wheel", "--out-dir", ".", "source")
    shutil.rmtree(folder / "source")
    uv("venv", "--python", sys.executable, "env")
    (wheel,) = folder.glob("fitscope-*.whl")
    uv("pip", "install", "--python", "env", "-c", ROOT / "constraints.txt", wheel)
    return str(folder / "env" / "bin" / "fitscope")
