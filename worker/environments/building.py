"""Supervises one build: shows its log as it comes, stops it when told, and says why it failed."""

import os
import re
import select
import sys
import time
from collections.abc import Callable
from pathlib import Path

from fitscope import units
from fitscope.worker.environments import builder
from fitscope.worker.process.launcher import Launcher
from fitscope.workloads.faults import SetupError

_LONGEST_SECONDS = 2 * 3600
_POLL_SECONDS = 0.1
_TAIL_BYTES = 2**16
_LONGEST_REASON = 1500
_START_OF_ERROR = re.compile(r"^(?:error:|  ×) ", re.MULTILINE)


def run_builder(launcher: Launcher, folder: Path, show: Callable[[bytes], None]) -> None:
    """`show` is called often, with any new output, and can end the build by raising.

    Raises SetupError with uv's reason.
    """
    deadline, tail = time.monotonic() + _LONGEST_SECONDS, b""
    output, write_end = os.pipe()
    try:
        launcher.launch_command([sys.executable, "-P", "-m", builder.__name__], folder, write_end)
        while True:
            launcher.listen()
            has_ended = launcher.exit_code is not None or launcher.is_lost
            is_ready = select.select([output], [], [], 0 if has_ended else _POLL_SECONDS)[0]
            if has_ended and not is_ready:
                break
            show(data := os.read(output, _TAIL_BYTES) if is_ready else b"")
            tail = (tail + data)[-_TAIL_BYTES:]
            if time.monotonic() > deadline:
                raise SetupError(f"It was stopped after {units.rough_duration(_LONGEST_SECONDS)}.")
    finally:
        os.close(output)
        os.close(write_end)
    if launcher.exit_code is None or launcher.exit_code < 0:
        raise OSError("The process that was building its environment was killed.")
    if launcher.exit_code:
        raise SetupError(_find_reason(tail.decode(errors="replace")))


def _find_reason(log: str) -> str:
    """uv's last error, on one line. Of what a package's own build printed, only the last line."""
    errors = list(_START_OF_ERROR.finditer(log))
    text = log[errors[-1].end() :] if errors else log.strip().rpartition("\n")[2]
    text, *printed = re.split(r"\n\s*\[std(?:out|err)\]", text)
    if printed:
        last_words = re.split(r"\n\s*(?:hint|help):", printed[-1])[0].strip().rpartition("\n")[2]
        text = f"{text.rstrip()}: {last_words}"
    text = re.sub(r"\.?\s*\n\s*(?:[├╰]─▶|Caused by:|cause:)", ":", text)
    reason = " ".join(text.replace("│", " ").split())
    return reason if len(reason) <= _LONGEST_REASON else f"{reason[:_LONGEST_REASON]}…"
