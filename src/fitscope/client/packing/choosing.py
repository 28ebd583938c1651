"""Picks the files of a folder that belong in an upload."""

import os
import posixpath
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from fitscope import units
from fitscope.client.packing import ignoring
from fitscope.errors import FitscopeError
from fitscope.workloads.faults import listed
from fitscope.workloads.limits import MAX_BYTES, MAX_UNPACKED_FILES

_NEVER_SENT = re.compile(
    r"\.(git|hg|svn|fitscope|tox|nox|cache|pixi|(mypy|pytest|ruff)_cache|ipynb_checkpoints|DS_Store)"
    r"|__pycache__|node_modules|.*\.(pyc|egg-info)"
)
_MARKS_OF_A_TOOL = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_SECRET_FILES = re.compile(
    r"\.env([._-](?!.*(example|sample|template|dist)).*)?|.+\.env|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.(envrc|netrc|pypirc|pgpass|git-credentials|ssh|aws|gnupg|kaggle)|kaggle\.json"
)
_MAY_BE_A_KEY = (".pem", ".key", ".json", "")
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----")
_LARGEST_KEY_BYTES = 2**14
_MOST_NAMED = 4


@dataclass
class Choice:
    folder: Path
    is_in_repository: bool
    files: dict[str, Path] = field(default_factory=dict)
    """By the name that each has in the project."""
    sizes: dict[str, int] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    """Those that were left out."""

    def describe(self) -> list[str]:
        size = units.size(sum(self.sizes.values()))
        lines = [f"Sending {units.plural(len(self.files), 'file')} of {self.folder}, {size}."]
        if self.secrets:
            lines.append(
                f"Left out {listed(sorted(self.secrets))}, since everyone on a server can read an "
                "upload. Pass secrets as arguments, or as the worker's variables."
            )
        if self.links:
            lines.append(
                f"Left out links to what is not sent: {listed(sorted(self.links))}. "
                "For data that is on the worker, use --data-folder."
            )
        return lines


def choose_files(folder: Path, private: Path) -> Choice:
    """`private` is fitscope's data folder. Raises FitscopeError or OSError."""
    return _Chooser(folder, private).choose()


class _Chooser:
    def __init__(self, folder: Path, private: Path) -> None:
        self._choice = Choice(folder, ignoring.find_repository(folder) is not None)
        self._folder, self._private = folder, private
        self._links: list[Path] = []

    def choose(self) -> Choice:
        choice = self._choice
        self._walk()
        real = dict(choice.files)
        for link in self._links:
            target, name = Path(os.path.realpath(link)), self._name(link)
            inside = self._name(target) if target.is_relative_to(self._folder) else None
            behind = [each for each in real if inside and f"{each}/".startswith(f"{inside}/")]
            for each in behind:
                self._add(name + each.removeprefix(inside or ""), real[each], choice.sizes[each])
            if not behind:
                choice.links.append(name)
        if (size := sum(choice.sizes.values())) > (most := MAX_BYTES["project"]):
            parts = [f"{name} ({units.size(n)})" for name, n in _largest(choice.sizes)]
            raise self._too_large(f"{units.size(size)}, and the limit is {units.size(most)}", parts)
        return choice

    def _walk(self) -> None:
        in_git = self._choice.is_in_repository
        outer = ignoring.rules_of_repository(self._folder) if in_git else lambda *_: False
        waiting: list[tuple[Path, ignoring.IsIgnored, bool]] = [(self._folder, outer, in_git)]
        while waiting:
            folder, is_ignored, in_git = waiting.pop()
            if folder != self._folder and ignoring.is_repository(folder):  # Such as a submodule.
                is_ignored, in_git = ignoring.rules_of_repository(folder), True
            elif not in_git:
                is_ignored = ignoring.rules_inside(folder, is_ignored)
            with os.scandir(folder) as entries:
                for entry in entries:
                    path, is_folder = Path(entry.path), entry.is_dir(follow_symlinks=False)
                    if _NEVER_SENT.fullmatch(entry.name) or is_ignored(path, is_folder):
                        continue
                    if not is_folder:
                        self._take_file(entry, path)
                    elif self._admits_folder(path):
                        waiting.append((path, is_ignored, in_git))

    def _admits_folder(self, path: Path) -> bool:
        if path == self._private or any(os.path.exists(path / mark) for mark in _MARKS_OF_A_TOOL):
            return False
        if is_secret := path.name.startswith(".") and _SECRET_FILES.fullmatch(path.name):
            self._choice.secrets.append(self._name(path))
        return not is_secret

    def _take_file(self, entry: os.DirEntry[str], path: Path) -> None:
        if entry.is_symlink():
            self._links.append(path)
        elif entry.is_file():
            size = entry.stat().st_size
            may_be_a_key = path.suffix in _MAY_BE_A_KEY and size <= _LARGEST_KEY_BYTES
            if _SECRET_FILES.fullmatch(entry.name) or (
                may_be_a_key and _PRIVATE_KEY.search(path.read_bytes())
            ):
                self._choice.secrets.append(self._name(path))
            else:
                self._add(self._name(path), path, size)

    def _add(self, name: str, path: Path, size: int) -> None:
        files = self._choice.files
        files[name], self._choice.sizes[name] = path, size
        if len(files) > MAX_UNPACKED_FILES:
            counts = _largest(dict.fromkeys(files, 1))
            parts = [f"{part} (at least {units.plural(n, 'file')})" for part, n in counts]
            raise self._too_large(f"over the limit of {MAX_UNPACKED_FILES:,} files", parts)

    def _too_large(self, amount: str, parts: list[str]) -> FitscopeError:
        return FitscopeError(
            f"{self._folder} holds {amount}. The largest parts are {units.join(parts)}. Add what "
            "the run does not need to .gitignore. Put large data on the worker, and name it with "
            "--data-folder."
        )

    def _name(self, path: Path) -> str:
        return "/".join(path.parts[len(self._folder.parts) :])


def _largest(amounts: dict[str, int]) -> list[tuple[str, int]]:
    """Of the entries at the top, each under the deepest name that covers it."""
    totals: Counter[str] = Counter()
    for name, amount in amounts.items():
        totals[name.partition("/")[0]] += amount
    return [
        (posixpath.commonpath([it for it in amounts if it.partition("/")[0] == top]), total)
        for top, total in totals.most_common(_MOST_NAMED)
        if total >= totals.total() / 100
    ] or totals.most_common(_MOST_NAMED)
