"""Where a run comes from: its project, the state of its repository, and its Slurm job."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

# The scheme, and a user name or a token, differ between clones of one repository.
_ACCESS = re.compile(r"^(\w[\w+.-]*://)?([^/]*@)?|(\.git)?/*$")
_GIT_SECONDS = 2
_IN_ANY_PROJECT = ("src", "scripts", "bin", "tools", "notebooks")
_BUILT_INS = Path(__file__).resolve().parents[1] / "workloads"


def describe_origin(script: str | Path | None) -> dict[str, Any]:
    """For the run's environment. With no script file, it is of the working folder."""
    job = describe_slurm_job(os.environ)
    try:
        folder = Path(os.path.realpath(script)).parent if script else Path.cwd()
    except OSError:  # The working folder was deleted.
        return job
    return job | ({} if folder.is_relative_to(_BUILT_INS) else describe_folder(folder))


def describe_folder(folder: Path) -> dict[str, Any]:
    """Only one folder's name is readable: the id is a digest."""
    root = next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)
    place = (root and _place_in_repository(root, folder)) or str(folder)
    digest = hashlib.sha256(os.fsencode(place)).hexdigest()[:16]
    name = next(each.name for each in (folder, *folder.parents) if each.name not in _IN_ANY_PROJECT)
    project = {"project": name or str(folder), "project_id": digest}
    return project | (_state_of_repository(root) if root else {})


def _place_in_repository(root: Path, folder: Path) -> str | None:
    """The same in every clone, so that a history goes on across machines and CI's checkouts."""
    if origin := _ACCESS.sub("", ask_git(root, "config", "--local", "remote.origin.url") or ""):
        return f"{origin.replace(':', '/')}\n{folder.relative_to(root).as_posix()}"
    return None


def _state_of_repository(root: Path) -> dict[str, Any]:
    """Untracked files do not make it dirty, as for `git describe`: most are data and results."""
    if not (commit := ask_git(root, "rev-parse", "--verify", "--quiet", "HEAD")):
        return {}
    changes = ask_git(root, "status", "--porcelain", "--untracked-files=no")
    return {
        "commit": commit,
        "branch": ask_git(root, "symbolic-ref", "--short", "--quiet", "HEAD"),
        "dirty": None if changes is None else bool(changes),
    }


def ask_git(root: Path, *question: str) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        asked = subprocess.run(
            ["git", "--no-optional-locks", "-C", str(root), *question],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
            check=True,
        )
        return asked.stdout.decode(errors="replace").strip()
    return None


def describe_slurm_job(variables: Mapping[str, str]) -> dict[str, Any]:
    """As `squeue` shows it, which for a task of an array is not its own id."""
    array, task = variables.get("SLURM_ARRAY_JOB_ID"), variables.get("SLURM_ARRAY_TASK_ID")
    job = f"{array}_{task}" if array and task else variables.get("SLURM_JOB_ID")
    return {"slurm_job": job, "slurm_name": variables.get("SLURM_JOB_NAME")} if job else {}
