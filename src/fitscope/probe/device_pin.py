"""Keeps a run on the device that it was granted, though many scripts pick a card themselves."""

from __future__ import annotations

import os
from typing import Any

from fitscope.probe.reporter import Reporter

_VARIABLE = "CUDA_VISIBLE_DEVICES"


def pin_device(reporter: Reporter) -> None:
    """From here on, changes to CUDA_VISIBLE_DEVICES through `os.environ` are ignored."""
    granted = os.environ.get(_VARIABLE)
    base: Any = type(os.environ)

    def refuse() -> None:
        reporter.notice(f"The script's own {_VARIABLE} was ignored, so that it ran on this device.")

    def set_item(environ: Any, key: str, value: str) -> None:
        if key != _VARIABLE:
            base.__setitem__(environ, key, value)
        elif value != granted:
            refuse()

    def delete_item(environ: Any, key: str) -> None:
        if key != _VARIABLE:
            base.__delitem__(environ, key)
        else:
            refuse()

    def clear(environ: Any) -> None:  # The inherited one would pop the pinned key for ever.
        for key in list(environ):
            del environ[key]

    methods = {"__setitem__": set_item, "__delitem__": delete_item, "clear": clear}
    os.environ.__class__ = type(base.__name__, (base,), methods)
