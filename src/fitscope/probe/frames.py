"""Recognises Keras' and the probe's frames on a stack."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Iterator
from types import FrameType


def is_keras_fit(frame: FrameType) -> bool:
    return frame.f_code.co_name == "fit" and is_keras(frame)


def is_keras(frame: FrameType) -> bool:
    return module_of(frame).startswith(("keras.", "tf_keras."))


def is_probe(frame: FrameType) -> bool:
    return module_of(frame).startswith("fitscope.probe.")


def outwards_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


_reading_frames = threading.Lock()


def current_frames() -> dict[int, FrameType]:
    """Each thread's innermost frame, read with the garbage collector off.

    Python 3.11 can collect inside that call while it holds the lock on its list of threads. Freeing
    a TensorFlow object then lets another thread in, which waits for that lock for ever.
    """
    with _reading_frames:
        collects = gc.isenabled()
        gc.disable()
        try:
            return sys._current_frames()
        finally:
            if collects:
                gc.enable()
