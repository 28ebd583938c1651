"""Says what git ignores: by asking it in a repository, and from `.gitignore` files elsewhere."""

import json
import os
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from fitscope.errors import FitscopeError

IsIgnored = Callable[[Path, bool], bool]
"""Takes an entry of a folder that is not itself ignored, and whether that entry is a folder."""


def find_repository(folder: Path) -> Path | None:
    """None too where the repository ignores the whole folder, which is then no part of it."""
    root = next((each for each in (folder, *folder.parents) if is_repository(each)), None)
    if root in (None, folder) or _ask_git(folder, "ls-files", "-z"):
        return root
    return None if _ask_git(folder, "check-ignore", ".", allowed=(0, 1)) else root


def rules_of_repository(folder: Path) -> IsIgnored:
    """They cover every file of rules, the user's own included, and spare what git tracks."""
    flags = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    listed = _ask_git(folder, "ls-files", *flags).split(b"\0")
    ignored = {folder / os.fsdecode(name) for name in listed if name}
    return lambda path, _: path in ignored


def rules_inside(folder: Path, outer: IsIgnored) -> IsIgnored:
    """For a folder in no repository. Its own `.gitignore` wins over those above it."""
    if not (file := folder / ".gitignore").is_file():
        return outer
    lines = file.read_text(json.detect_encoding(file.read_bytes()), errors="replace").split("\n")
    rules = [rule for line in reversed(lines) if (rule := _Rule.read(line))]

    def is_ignored(path: Path, is_folder: bool) -> bool:
        parts = path.relative_to(folder).parts
        rule = next((each for each in rules if each.matches(parts, is_folder)), None)
        return outer(path, is_folder) if rule is None else rule.ignores

    return is_ignored


class _Rule:
    """One line. pathspec also matches all that is below a match, which git's negation does not."""

    def __init__(self, line: str) -> None:
        self.ignores = not line.startswith("!")
        pattern = re.sub(r"(?<=/)\*\*/\s*$", "**/*/", line.removeprefix("!"))  # Only below it.
        steps = pattern.rstrip().rstrip("/").split("/")
        self._is_for_folders = pattern.rstrip().endswith("/")
        self._whole = GitIgnoreSpec.from_lines([f"**/{pattern}" if len(steps) == 1 else pattern])
        self._name = GitIgnoreSpec.from_lines([f"/{pattern.rstrip('/ ').rpartition('/')[2]}"])
        self._depth = None if len(steps) == 1 or "**" in steps else len([*filter(None, steps)])

    @classmethod
    def read(cls, line: str) -> "_Rule | None":
        with suppress(ValueError):  # git, too, passes over a line that is no pattern.
            return cls(line) if line.strip() and not line.startswith("#") else None
        return None

    def matches(self, parts: tuple[str, ...], is_folder: bool) -> bool:
        if self._depth not in (None, len(parts)) or (self._is_for_folders and not is_folder):
            return False
        path = "/".join(parts) + "/" * self._is_for_folders
        return self._name.match_file(parts[-1]) and self._whole.match_file(path)


def is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _ask_git(folder: Path, *question: str, allowed: tuple[int, ...] = (0,)) -> bytes:
    try:
        asked = subprocess.run(
            ["git", *question], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True
        )
    except FileNotFoundError:
        reason = "It is not installed."
    else:
        if asked.returncode in allowed:
            return asked.stdout
        reason = " ".join(asked.stderr.decode(errors="replace").split())
    raise FitscopeError(f"git is needed to tell which files of {folder} it ignores. {reason}")
