"""Has py-spy sample a process's stacks for a while. It only reads the process's memory."""

import json
import os
import re
import shutil
import signal
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from fitscope.errors import FitscopeError

_GLANCE_SECONDS = 0.2
_PATIENCE_SECONDS = 20
_OPTIONS = ("--nonblocking", "--idle", "--full-filenames", "--format", "speedscope")


class Frame(NamedTuple):
    file: str
    line: int
    name: str
    """With its class, from Python 3.11 on."""

    @property
    def function(self) -> str:
        return self.name.rpartition(".")[2]


Frames = tuple[Frame, ...]
"""Outermost first."""


class Window(NamedTuple):
    seconds: float
    threads: dict[str, list[Frames]]
    """Each thread's stacks in order, by its id and name."""
    unread: int
    """Samples that failed, because a stack changed while it was read."""


class SpyError(Exception):
    """With py-spy's own words."""


def record(pid: int, seconds: int, rate: int, must_stop: Callable[[], bool]) -> Window:
    """It ends early when the process exits, or `must_stop`. Raises SpyError."""
    with tempfile.TemporaryFile() as profile, tempfile.TemporaryFile() as messages:
        timing = ("--duration", str(seconds), "--rate", str(rate))
        output = ("--output", f"/dev/fd/{profile.fileno()}")
        began = time.monotonic()
        spy = subprocess.Popen(
            [_program(), "record", "--pid", str(pid), *timing, *_OPTIONS, *output],
            stdin=subprocess.DEVNULL,
            stdout=messages,
            stderr=messages,
            pass_fds=[profile.fileno()],
            env={"RUST_BACKTRACE": "0"},
            start_new_session=True,  # Ctrl-C is for fitscope.
            user=os.getuid(),  # Under sudo, only py-spy keeps root's rights.
        )
        _wait(spy, must_stop)
        elapsed = time.monotonic() - began
        messages.seek(0)
        profile.seek(0)
        said = messages.read().decode(errors="replace")
        try:
            threads = _read_threads(json.load(profile))
        except ValueError:
            raise SpyError(" ".join(said.split())[-500:]) from None
    errors = re.search(r"Errors: (\d+)", said)
    return Window(elapsed, threads, int(errors[1]) if errors else 0)


def _program() -> str:
    """It is installed beside fitscope, which need not be on the PATH."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    folders = [*(sysconfig.get_path("scripts", each) for each in schemes), *os.get_exec_path()]
    if found := shutil.which("py-spy", path=os.pathsep.join(folders)):
        return found
    raise FitscopeError("py-spy is not installed. Install it with `pip install py-spy`.")


def _wait(spy: "subprocess.Popen[bytes]", must_stop: Callable[[], bool]) -> None:
    while spy.poll() is None and not must_stop():
        time.sleep(_GLANCE_SECONDS)
    spy.send_signal(signal.SIGINT)  # It then writes what it has.
    with suppress(subprocess.TimeoutExpired):
        spy.wait(_PATIENCE_SECONDS)
    spy.kill()
    spy.wait()


def _read_threads(speedscope: dict[str, Any]) -> dict[str, list[Frames]]:
    frames = [
        Frame(each["file"] or "", max(0, each["line"] or 0), each["name"])
        for each in speedscope["shared"]["frames"]
    ]
    threads: dict[str, list[Frames]] = {}
    for each in speedscope["profiles"]:
        stacks = (tuple(frames[index] for index in stack) for stack in each["samples"])
        threads.setdefault(each["name"], []).extend(stacks)
    return threads
