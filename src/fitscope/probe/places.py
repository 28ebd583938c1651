"""Tells the user's own code from libraries, and names places in it."""

from __future__ import annotations

import functools
import glob
import os
import sys
from types import FrameType
from typing import Any, NamedTuple

from fitscope.probe.internals.tensorflow_runtime import AUTOGRAPH_PREFIX

_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = os.path.dirname(os.path.realpath(os.__file__))
_PROBE = os.path.dirname(os.path.realpath(__file__))
# In a checkout it is a link to a folder outside the package. Its `__main__` starts a queued run.
_WORKER = os.path.realpath(os.path.join(_PROBE, os.pardir, "worker"))
# These may be source checkouts.
_LIBRARIES = ("keras.", "tf_keras.", "tensorflow.", "jax.", "torch.", "fitscope.")
_MOST_NAMED_FILES = 1000

NAMED_FILES: dict[str, str] = {}
"""The path of each of the user's files that a place has named, by that name."""


class Place(NamedTuple):
    file: str
    line: int
    function: str


def place_fields(place: Place | None) -> dict[str, Any] | None:
    return None if place is None else place._asdict()


def calling_place() -> Place | None:
    """The innermost line of the user's own code on this thread's stack."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        place = user_place(frame)
        if place is not None:
            return place
        frame = frame.f_back
    return None


def user_place(frame: FrameType) -> Place | None:
    code = frame.f_code
    path = user_path(code.co_filename, str(frame.f_globals.get("__name__")))
    return None if path is None else Place(path, frame.f_lineno or 0, code.co_name)


def defined_at(function: Any) -> Place | None:
    for _ in range(10):  # through decorators
        inner = function.func if isinstance(function, functools.partial) else None
        inner = inner or getattr(function, "__wrapped__", None)
        if inner is None:
            break
        function = inner
    if callable(function) and not hasattr(function, "__code__"):
        function = type(function).__call__
    code = getattr(function, "__code__", None)
    if code is None:
        return None
    path = user_path(code.co_filename, str(function.__module__))
    return None if path is None else Place(path, code.co_firstlineno, code.co_name)


def user_path(filename: str, module: str = "") -> str | None:
    """Relative to the script's folder, or else to its package's. None for a library's file."""
    name = name_in_project(filename, module)
    if name is not None and len(NAMED_FILES) < _MOST_NAMED_FILES:
        NAMED_FILES.setdefault(name, filename)
    return name


def name_in_project(filename: str, module: str = "") -> str | None:
    """As `user_path`, for a file that no place names, and whose text is therefore not kept."""
    main = sys.modules.get("__main__")
    # A trial's `__file__` may be that of a copy.
    script = getattr(getattr(main, "__loader__", None), "path", getattr(main, "__file__", None))
    return _user_path(filename, module, script if isinstance(script, str) else None)


@functools.lru_cache(maxsize=2048)
def _user_path(filename: str, module: str, script: str | None) -> str | None:
    if filename.startswith("<"):  # a cell or `-c`, or else code that a library generated
        return filename if module == "__main__" else None
    path = os.path.realpath(filename)
    folder, name = os.path.split(path)
    is_fitscopes = _is_in(path, _PROBE) or _is_in(path, _WORKER)
    if module.startswith(_LIBRARIES) or name.startswith(AUTOGRAPH_PREFIX) or is_fitscopes:
        return None
    home = os.path.dirname(os.path.realpath(script)) if script else None
    # The script itself may be installed, as the built-in workloads are.
    if folder == home and os.path.basename(folder) not in _PACKAGE_FOLDERS:
        return None if folder == _STANDARD_LIBRARY else name
    if _PACKAGE_FOLDERS.intersection(folder.split(os.sep)) or _is_in(path, _STANDARD_LIBRARY):
        return None
    if home is not None and _is_in(path, home):
        return os.path.relpath(path, home).replace(os.sep, "/")
    # With its packages, so that two modules of one name stay apart.
    depth = module.count(".") + (2 if name == "__init__.py" else 1)
    parts = path.split(os.sep)
    return None if holds_installs(os.sep.join(parts[:-depth])) else "/".join(parts[-depth:])


@functools.lru_cache(maxsize=256)
def holds_installs(folder: str) -> bool:
    """As `pip install --target` leaves a folder, which clusters put on the path."""
    return bool(glob.glob(os.path.join(glob.escape(folder), "*.dist-info")))


def is_standard(filename: str) -> bool:
    installed = _PACKAGE_FOLDERS.intersection(filename.split(os.sep))
    return not installed and _is_in(os.path.realpath(filename), _STANDARD_LIBRARY)


def _is_in(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, ""))
