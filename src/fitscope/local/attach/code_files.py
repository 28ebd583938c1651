"""Tells the watched process's own files from its libraries', by their paths alone."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from fitscope.local.attach.target import Target
from fitscope.probe.internals.tensorflow_runtime import AUTOGRAPH_PREFIX
from fitscope.probe.places import holds_installs

_INSTALLED = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/python\d[\d.]*t?)/(.+)")
# These may be source checkouts.
_CHECKED_OUT = re.compile(r".*/((?:keras/src|tf_keras/src|jax/_src|fitscope/probe)/.+)")
_NOTEBOOK_CELL = re.compile(r"/ipykernel_\d+/\d+\.py$|^<ipython-input-")
_MOST_REMEMBERED = 5000
_DEEPEST_PACKAGE = 20


class CodeFile(NamedTuple):
    name: str | None = None
    """As places name it, if it is the user's."""
    module: str = ""
    """If it is a library's."""


class CodeFiles:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._home = Path(os.path.realpath(target.seen_from_here(target.folder)))
        self._script = target.script and self._real(str(target.script))
        self.describe = lru_cache(_MOST_REMEMBERED)(self._describe)

    def _describe(self, filename: str) -> CodeFile:
        if _NOTEBOOK_CELL.search(filename):
            return CodeFile(f"<cell {Path(filename).stem.strip('<>')}>")
        if filename.startswith("<"):
            return CodeFile(module=filename.removeprefix("<frozen ").strip("<>"))
        # A read that the process overtook can give any text.
        if AUTOGRAPH_PREFIX in filename or not filename.isprintable():
            return CodeFile()
        path, found = self._real(filename), _INSTALLED.match(filename)
        if path != self._script and (found := found or _CHECKED_OUT.match(filename)):
            return CodeFile(module=_module(found[1]))
        if path != self._script and path.suffix != ".py":
            return CodeFile()
        if path.is_relative_to(self._home):
            return CodeFile(path.relative_to(self._home).as_posix())
        top = path.parent
        for _ in range(_DEEPEST_PACKAGE):
            top = top.parent if os.path.exists(top / "__init__.py") else top
        name = path.relative_to(top).as_posix()
        return CodeFile(module=_module(name)) if holds_installs(str(top)) else CodeFile(name)

    def _real(self, filename: str) -> Path:
        return Path(os.path.realpath(self._target.seen_from_here(filename)))


def _module(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
