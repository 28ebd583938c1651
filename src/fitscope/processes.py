"""Starts fitscope's own processes so that none outlives its parent, even after `kill -9`."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any


def start_module(
    module: str, arguments: Sequence[str], environment: Mapping[str, str], **options: Any
) -> "subprocess.Popen[bytes]":
    """The child's standard input is a pipe that closes when this process ends."""
    return subprocess.Popen(
        # -P: a user's folder often holds an app.py or a keras.py, which must not be imported.
        [sys.executable, "-P", "-m", module, *arguments],
        env=environment,
        # Ctrl-C reaches the parent alone, which then stops its children in order.
        start_new_session=True,
        **{"stdin": subprocess.PIPE, **options},
    )


def when_parent_ends(action: Callable[[], object]) -> None:
    """For a child of `start_module`."""

    def watch() -> None:
        while os.read(0, 1024):
            pass
        action()

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()


def stop_on_signals() -> threading.Event:
    """An event that Ctrl-C, `kill` and a closed terminal set."""
    stop = threading.Event()

    def handle(*_: object) -> None:
        # Setting it here could deadlock, as the interrupted code may hold the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, handle)
    return stop


def stop_processes(processes: Sequence["subprocess.Popen[bytes]"], grace_seconds: float) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + grace_seconds
    for process in processes:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
