"""Carries a run into the processes that its script starts.

A process that `multiprocessing` spawns is a new interpreter, which reads the script's file again.
It first unpickles the data that its parent prepared for it, and so the run travels in that.
"""

from __future__ import annotations

import functools
import marshal
import os
import runpy
import sys
from collections.abc import Callable
from typing import Any

from fitscope.probe.import_hook import when_imported
from fitscope.probe.launch import stand_ins
from fitscope.probe.launch.changed_script import ChangedScript
from fitscope.probe.launch.pinned_variables import PINNED, pin_variable
from fitscope.probe.reporting.reporter import Reporter

SUPERVISED_VARIABLE = "_FITSCOPE_SUPERVISED"
"""Set for the descendants of a worker's run or a trial, which have no data folder to record in."""
WARNED_VARIABLE = "_FITSCOPE_WARNED"
"""Set by `fitscope run` once it has said that the data folder cannot be used."""

_BOOT = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "boot.py")
_MAIN_KEYS = ("init_main_from_path", "init_main_from_name")


def pass_on() -> None:
    """From now on, spawned processes can import fitscope, and run the script as this one does."""
    when_imported("multiprocessing.spawn", _add_to_preparation)


class _CallInChild:
    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self._call = function, args

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def _add_to_preparation(spawn: Any) -> None:
    original = spawn.get_preparation_data

    @functools.wraps(original)
    def get_preparation_data(*args: Any, **kwargs: Any) -> Any:
        data = original(*args, **kwargs)
        calls = [_CallInChild(runpy.run_path, _BOOT, None, "__child__"), _CallInChild(pass_on)]
        calls.append(_CallInChild(_pin, sorted(PINNED)))
        calls.append(_CallInChild(stand_ins.install, stand_ins.CONTENTS))
        if script := ChangedScript.current:
            # Taken out, or a fork server would load the file as it is, once for all its children.
            main = {key: data.pop(key) for key in _MAIN_KEYS if key in data}
            calls.append(_CallInChild(_inherit, script.path, marshal.dumps(script.code), main))
        return {**data, "fitscope": calls}

    spawn.get_preparation_data = get_preparation_data


def _pin(names: list[str]) -> None:
    for name in names:
        pin_variable(name, Reporter(None), "it ran as its parent did")


def _inherit(path: str, code: bytes, main: dict[str, str]) -> None:
    script = ChangedScript(path, marshal.loads(code))
    script.stand_in()
    spawn, internals = vars(sys.modules["multiprocessing.spawn"]), vars(runpy)
    prepare, run_code = spawn["prepare"], internals["_run_code"]

    def run_changed(_: Any, *args: Any, **kwargs: Any) -> Any:
        internals["_run_code"] = run_code
        return run_code(script.code, *args, **kwargs)

    def prepare_with_main(data: dict[str, Any]) -> None:
        spawn["prepare"] = prepare
        if "init_main_from_path" in main:  # by name, it is found as any import of it is
            internals["_run_code"] = run_changed
        try:
            prepare({**data, **main})
        finally:
            internals["_run_code"] = run_code

    spawn["prepare"] = prepare_with_main
