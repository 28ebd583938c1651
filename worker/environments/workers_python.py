"""The Python that a worker runs scripts with, on which a project's environment is built."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.specifiers import SpecifierSet

from fitscope.workloads.faults import SetupError

_ASK = (
    "import json, platform, sys; print(); print(json.dumps([platform.python_version(), sys.path]))"
)
_MINOR_VERSIONS = range(9, 30)  # The probe needs 3.9.


@dataclass(frozen=True)
class WorkersPython:
    path: str
    version: str
    package_folders: tuple[str, ...]

    def list_packages(self) -> list[str]:
        """As they are now. Each name includes its version."""
        places = map(Path, self.package_folders)
        return sorted(each.name for place in places for each in place.glob("*.*-info"))

    def other_that_suits(self, wanted: SpecifierSet) -> str | None:
        """For uv to find or download: the nearest to this one. None if this one will do."""
        if wanted.contains(self.version, prereleases=True):
            return None
        own = int(self.version.split(".")[1])
        suited = [
            minor
            for minor in _MINOR_VERSIONS
            if any(f"3.{minor}.{patch}" in wanted for patch in range(30))
        ]
        if not suited:
            raise SetupError(f"The project requires Python {wanted}, and a run needs 3.9 or later.")
        minor = min(suited, key=lambda each: (not shutil.which(f"python3.{each}"), abs(each - own)))
        return f"{wanted},==3.{minor}.*"


@cache
def describe_python(path: str) -> WorkersPython:
    try:
        answer = subprocess.check_output([path, "-c", _ASK], stdin=subprocess.DEVNULL, cwd="/")
    except subprocess.CalledProcessError:
        raise OSError(f"{path} does not start.") from None
    version, places = json.loads(answer.splitlines()[-1])
    kinds = ("site-packages", "dist-packages")
    return WorkersPython(path, version, tuple(p for p in places if os.path.basename(p) in kinds))
