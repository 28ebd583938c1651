"""Where the watched process comes from, as far as that still shows."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from fitscope.local.attach.target import Target
from fitscope.probe.origin import ask_git, describe_folder, describe_slurm_job


def describe_start(target: Target) -> dict[str, Any]:
    """Its repository may have moved on since it began, and today's commit is not what runs."""
    folder = target.seen_from_here(target.folder)
    origin = describe_folder(folder) | describe_slurm_job(target.variables)
    if "commit" not in origin:
        return origin
    log = ask_git(folder, "log", "--walk-reflogs", "--date=unix", "--format=%H %gd", "HEAD") or ""
    moves = [(line.split()[0], int(line.rpartition("{")[2][:-1])) for line in log.splitlines()]
    before = [commit for commit, time in moves if time <= target.started_at]
    if len(before) < len(moves) or not moves:
        return origin | {"commit": next(iter(before), None), "branch": None, "dirty": None}
    tracked = (ask_git(folder, "ls-files", "-z", ":/") or "").split("\0")
    if any(_has_changed(folder / name, target.started_at) for name in tracked if name):
        return origin | {"dirty": None}
    return origin


def _has_changed(path: Path, since: float) -> bool:
    with suppress(OSError):
        return os.lstat(path).st_ctime > since
    return True
