"""Describes the exception that ends a script: its kind, its cause in one line, its traceback."""

from __future__ import annotations

import os
import re
import traceback
from types import FrameType, TracebackType

MESSAGE_LIMIT = 500
TRACEBACK_LIMIT = 20_000

_PROBE_FOLDER = os.path.dirname(__file__) + os.sep
_TERMINAL_STYLE = re.compile(r"\x1b\[[0-9;]*m")
_MEMORY_ERRORS = {"MemoryError", "ResourceExhaustedError", "OutOfMemoryError"}
_MEMORY_PHRASES = ("RESOURCE_EXHAUSTED", "DefaultCPUAllocator: can't allocate memory")
_PREAMBLES = ("Exception encountered when calling", "Graph execution error")


def is_failure(error: BaseException) -> bool:
    asked = error.code if isinstance(error, SystemExit) else ""
    return not (asked is None or (isinstance(asked, int) and asked == 0))


def failure_fields(error: BaseException) -> dict[str, str | None]:
    """Also takes the probe's frames out of the error's traceback."""
    hide_probe_frames(error)
    return {
        "kind": failure_kind(error),
        "message": failure_message(error),
        "traceback": failure_traceback(error),
    }


def failure_kind(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    # By name, because the frameworks that define these classes may not be installed.
    if any(parent.__name__ in _MEMORY_ERRORS for parent in type(error).__mro__):
        return "out_of_memory"
    if isinstance(error, RuntimeError) and any(text in text_of(error) for text in _MEMORY_PHRASES):
        return "out_of_memory"
    return "script_error"


def failure_message(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        if isinstance(error.code, int):
            return f"The script exited with code {int(error.code)}."
        return (_cause(text_of(error)) or "The script exited with an error.")[:MESSAGE_LIMIT]
    cause = _cause(text_of(error))
    name = type(error).__name__
    return (f"{name}: {cause}" if cause else name)[:MESSAGE_LIMIT]


def failure_traceback(error: BaseException) -> str:
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    text = _TERMINAL_STYLE.sub("", text)
    if len(text) <= TRACEBACK_LIMIT:
        return text
    gap = "\n[...]\n"
    half = (TRACEBACK_LIMIT - len(gap)) // 2
    return text[:half] + gap + text[-half:]


def hide_probe_frames(error: BaseException) -> None:
    """Leave the tracebacks of `error`, and of those chained to it, as a bare run has them."""
    pending, seen = [error], set()
    while pending:
        current = pending.pop()
        if id(current) in seen:
            continue
        seen.add(id(current))
        current.__traceback__ = _without_probe(current.__traceback__)
        message = vars(current).get("_message")
        if isinstance(message, str):  # TensorFlow quotes the stack that defined the failing node
            vars(current)["_message"] = _without_probe_lines(message)
        linked = (current.__cause__, current.__context__)
        pending.extend(other for other in linked if other is not None)


def add_callers(error: BaseException, frame: FrameType | None) -> None:
    """Extend the traceback as if the error had risen from `frame` to the top of the script."""
    while frame is not None and frame.f_code.co_name != "execute_as_main":
        entry = TracebackType(error.__traceback__, frame, frame.f_lasti, frame.f_lineno)
        error.__traceback__ = entry
        frame = frame.f_back


def _without_probe(first: TracebackType | None) -> TracebackType | None:
    entries = []
    while first is not None:
        if not first.tb_frame.f_code.co_filename.startswith(_PROBE_FOLDER):
            entries.append(first)
        first = first.tb_next
    for entry in reversed(entries):
        entry.tb_next = first
        first = entry
    return first


def _without_probe_lines(message: str) -> str:
    kept: list[str] = []
    for line in re.findall(r"[^\n]*\n*", message):
        if not line.startswith(f'  File "{_PROBE_FOLDER}'):
            kept.append(line)
        elif line.rstrip().endswith("execute_as_main"):
            while kept and kept[-1].startswith('  File "'):  # whatever started the probe
                kept.pop()
    return "".join(kept)


def text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:  # the script's own exception class can have a broken `__str__`
        return ""


def _cause(text: str) -> str:
    """The line that names the cause, which TensorFlow and Keras bury under stacks and preambles."""
    lines = [line.strip() for line in _TERMINAL_STYLE.sub("", text).splitlines() if line.strip()]
    for before, line in zip(lines, lines[1:]):
        if line.startswith("[[") and "node " in line:  # TensorFlow names the node after the cause
            return before
    if lines and lines[0].startswith("in user code"):
        errors = [line for line in lines if re.match(r"\w*(Error|Exception): ", line)]
        return (errors or lines)[-1]
    return next((line for line in lines if not line.startswith(_PREAMBLES)), "")
