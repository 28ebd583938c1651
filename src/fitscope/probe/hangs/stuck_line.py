"""Reads from the threads' stacks what a training that makes no progress is doing."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterable
from types import FrameType
from typing import Any

from fitscope.probe.frames import module_of, script_frames
from fitscope.probe.internals.fit_loop import is_keras_fit
from fitscope.probe.lines.stacks import Stack, StackReader
from fitscope.probe.places import NAMED_FILES, place_fields, user_place

_FRAMEWORK = re.compile(r"(keras|tf_keras|tensorflow|jax|torch)\.|a compiled function")
_SAVING = re.compile(r"\.saving\b|checkpoint|backup_and_restore|torch\.serialization|h5py|shutil")
_LONGEST_LINE = 200


def is_in_fit(innermost: FrameType) -> bool:
    return any(map(is_keras_fit, script_frames(innermost)))


def is_saving(innermost: FrameType) -> bool:
    """To a slow disk, that looks just like waiting."""
    frames = script_frames(innermost)
    return any(_SAVING.search(module_of(each)) and not user_place(each) for each in frames)


def runs_model(stack: Stack | None) -> bool:
    """Whether the user's own line has called a framework for anything but `fit`."""
    return _calls_framework(stack) and not (stack and (stack.library or "").endswith(".fit"))


def locate(
    stacks: StackReader, own: Stack | None, others: Iterable[FrameType], *, with_text: bool
) -> dict[str, Any]:
    """A framework that waits for a batch has the user's loader running on another thread."""
    stuck, waiting = own, None
    if _calls_framework(own):
        loaders = (stacks.read(each, in_background=True) for each in others if _is_loader(each))
        if (loader := next((each for each in loaders if each and each.places), None)) and own:
            stuck, waiting = loader, own.places[-1]
    if stuck is None or not stuck.places:
        return {}
    place = stuck.places[-1]
    text = linecache.getline(NAMED_FILES.get(place.file, ""), place.line) if with_text else ""
    return {
        "place": place_fields(place),
        "text": text.strip()[:_LONGEST_LINE] or None,
        "library": stuck.library,
        "waiting_place": place_fields(waiting),
    }


def _calls_framework(stack: Stack | None) -> bool:
    return stack is not None and bool(_FRAMEWORK.match(stack.library or ""))


def _is_loader(innermost: FrameType) -> bool:
    """A framework called its code, unlike that of a thread which the script started itself."""
    for frame in reversed(list(script_frames(innermost))):
        if _FRAMEWORK.match(module_of(frame)):
            return True
        if user_place(frame):
            return False
    return False
