"""Reduces a thread's stack to the user's own lines, and the library that the last one called."""

from __future__ import annotations

from collections.abc import Iterable
from types import FrameType
from typing import NamedTuple

from fitscope.probe.capacity.own_time import OwnTime
from fitscope.probe.frames import module_of, script_frames
from fitscope.probe.internals.tensorflow_runtime import AUTOGRAPH_PREFIX, before_autograph
from fitscope.probe.places import Place, user_path

IMPORT = "import"
_IMPORTER = "importlib._bootstrap"
_STEP_HOOKS = "fitscope.probe.unmarked.step_hooks"
DEEPEST = 24
_MOST_REMEMBERED = 10_000
_OWN_WORK = OwnTime.report.__code__
# Decorators' inner functions, which do not say what was called.
_WRAPPERS = {"error_handler", "wrapper", "wrapped", "inner", "decorated", "new_func"}
_PROCESS_MODULES = ("subprocess", "multiprocessing", "concurrent.futures.process", "joblib")


class Stack(NamedTuple):
    places: tuple[Place, ...]
    """Outermost first."""
    library: str | None
    in_background: bool


class StackReader:
    def __init__(self) -> None:
        self.is_traced = False
        self._names: dict[str, str | None] = {}
        self._origins: dict[tuple[str, int], Place | None] = {}

    def read(self, innermost: FrameType, *, in_background: bool) -> Stack | None:
        """None while the probe does work of its own."""
        places: list[Place] = []
        called: list[FrameType] = []
        for frame in script_frames(innermost):
            if frame.f_code is _OWN_WORK:
                return None
            if (place := self._place_of(frame)) is not None:
                places.append(place)
                self.is_traced |= frame.f_trace is not None
            elif not places:
                called.append(frame)
        if len(places) > DEEPEST:
            del places[DEEPEST - 1 : -1]
        return Stack(tuple(places[::-1]), _library(called) if places else None, in_background)

    def _place_of(self, frame: FrameType) -> Place | None:
        code = frame.f_code
        filename = code.co_filename
        try:
            name = self._names[filename]
        except KeyError:
            name = self._learn(filename, module_of(frame))
        if name == AUTOGRAPH_PREFIX:
            return self._origin_of(frame)
        return None if name is None else Place(name, frame.f_lineno or 0, code.co_name)

    def _learn(self, filename: str, module: str) -> str | None:
        if len(self._names) >= _MOST_REMEMBERED:
            self._names.clear()
        name = AUTOGRAPH_PREFIX if AUTOGRAPH_PREFIX in filename else user_path(filename, module)
        self._names[filename] = name
        return name

    def _origin_of(self, frame: FrameType) -> Place | None:
        key = frame.f_code.co_filename, frame.f_lineno
        if key not in self._origins:
            if len(self._origins) >= _MOST_REMEMBERED:
                self._origins.clear()
            origin = before_autograph(frame)
            name = origin and self._learn(origin[0], module_of(frame))
            self._origins[key] = Place(name, *origin[1:]) if origin and name else None
        return self._origins[key]


def waits_for_processes(stack: Stack) -> bool:
    return (stack.library or "").startswith(_PROCESS_MODULES)


def name_library(called: Iterable[tuple[str, str]]) -> str | None:
    """From the module and the name of each function that a line called, outermost first."""
    for module, name in called:
        if module.startswith(_IMPORTER):
            return IMPORT
        if name.rpartition(".")[2] not in _WRAPPERS and not module.startswith("fitscope.probe."):
            package = module if module in _PROCESS_MODULES else module.partition(".")[0]
            return f"{package}.{name.rpartition('<locals>.')[2]}"
    return None


def _library(innermost_first: list[FrameType]) -> str | None:
    if named := name_library(map(_describe_call, reversed(innermost_first))):
        return named
    # JAX's compiled functions have no Python frame of their own.
    return (
        "a compiled function" if any(module_of(e) == _STEP_HOOKS for e in innermost_first) else None
    )


def _describe_call(frame: FrameType) -> tuple[str, str]:
    code = frame.f_code
    module = _IMPORTER if code.co_filename.startswith("<frozen importlib") else module_of(frame)
    return module, getattr(code, "co_qualname", code.co_name)
