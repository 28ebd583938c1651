"""Tells the user's own modules and config files from those of libraries."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from fitscope.probe.places import holds_installs, name_in_project

CONFIG_SUFFIXES = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg")
_NOT_THE_USERS = ("fitscope", "sitecustomize", "usercustomize")


class UserModule(NamedTuple):
    module: str
    path: str
    name: str
    """As places name its file."""


class ImportedModules:
    def __init__(self) -> None:
        self._seen: dict[str, UserModule | None] = {}

    def __iter__(self) -> Iterator[UserModule]:
        for name in [name for name in list(sys.modules) if name not in self._seen]:
            self._seen[name] = _describe(name)
        return filter(None, list(self._seen.values()))


def _describe(name: str) -> UserModule | None:
    try:  # not `getattr`, which would wake a lazy module
        path = object.__getattribute__(sys.modules[name], "__dict__").get("__file__")
    except (AttributeError, KeyError):
        return None
    if not isinstance(path, str) or not path.endswith(".py") or "-packages" in path:
        return None
    if name.startswith("__") or name in _NOT_THE_USERS:
        return None
    place = name_in_project(path, name)
    return None if place is None else UserModule(name, path, place)


def is_users_config(path: str, script_folder: str) -> bool:
    """Libraries keep their own configs where they are installed, and in hidden folders."""
    steps = os.path.relpath(path, script_folder).split(os.sep)
    if name_in_project(path) is None or any(s.startswith(".") and s != ".." for s in steps):
        return False
    folders = [str(each) for each in PurePath(path).parents]
    return (steps[0] != ".." or not any(map(holds_installs, folders))) and os.path.isfile(path)
