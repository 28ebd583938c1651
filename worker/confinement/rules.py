"""What one run may do with the machine's files. Every path is absolute, and holds no link."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Method = Literal["overlay", "landlock", "seatbelt", "none"]

KERNEL_FOLDERS = ("/dev", "/proc", "/sys")
"""They stay as they are, since a GPU is driven through them."""


@dataclass(frozen=True)
class Rules:
    method: Method
    temp_folder: str
    """An empty folder for what the run writes and may not keep."""
    script: str
    folder: str
    """The working folder."""
    other_writes: Literal["discarded", "refused", "kept"]
    """What becomes of writes outside `kept`."""
    kept: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    """Neither read nor written, except for what `kept` names inside them."""
    readable: list[str] = field(default_factory=list)
    """Folders that can be read and never written, even inside hidden ones."""
    named: list[str] = field(default_factory=list)
    """The paths that the script and its arguments spell out, which it is likely to use."""

    @property
    def project(self) -> list[str]:
        return list(dict.fromkeys([self.folder, os.path.dirname(self.script)]))


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(path == each or path.startswith(each.rstrip("/") + "/") for each in folders)


def lies_above(folder: str, paths: Iterable[str]) -> bool:
    return any(each != folder and is_within(each, [folder]) for each in paths)
