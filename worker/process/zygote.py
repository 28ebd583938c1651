"""The process that runs are forked from, and that ends their whole process trees.

For the CPU on Linux it imports Keras first, without starting its backend, which saves each run
several seconds. `launcher.py` is the other end of its socket. Messages are lines of JSON:

    ← {"ready": true, "preload_seconds": n or null}
    → {"spec": path, "folder": path, "fresh": bool, "python": path, "variables": {...},
       "rules": path or null}, with a descriptor for output
    → or {"command": [...], "folder": path, "rules": path or null}, to run something else
    ← {"pid": n}
    → {"stop": true}, if the run must end early
    ← {"exit_code": n}, once nothing of the run is left
"""

import ctypes
import gc
import json
import os
import select
import signal
import socket
import sys
import time
import traceback
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import psutil

from fitscope import probe
from fitscope.probe.backends import backend_of
from fitscope.probe.launch import default_backend
from fitscope.probe.launch.ending import report_refusal
from fitscope.probe.reporting.journal import JournalWriter
from fitscope.probe.reporting.reporter import Reporter
from fitscope.worker.confinement.enforcement import enter
from fitscope.worker.confinement.rules import Rules
from fitscope.worker.process import headless_plots

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.05
_KILL_SECONDS = 10


def main(preload: bool) -> int:
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # So input() fails at once, and cannot hang.
    # Children that detach themselves become this process's own, and so can still be found.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    began = time.monotonic()
    is_warm = preload and _preload()
    with channel:
        request = _serve(channel, time.monotonic() - began if is_warm else None)
    if request is None:
        os._exit(0)  # Tearing a framework down takes a second, and nothing needs saving.
    return _become_run(request, is_warm)


def _serve(channel: socket.socket, preload_seconds: float | None) -> dict[str, Any] | None:
    """Returns a request in each forked child, and None here once the worker has gone."""
    with suppress(ConnectionError):
        _send(channel, ready=True, preload_seconds=preload_seconds)
        while request := _receive(channel):
            if "folder" not in request:
                continue  # The stop of a run that has ended.
            if (pid := os.fork()) == 0:
                return request
            os.close(request["output"])
            _send(channel, exit_code=_attend(channel, pid))
    return None


def _preload() -> bool:
    if fallback := default_backend.fallback_backend():
        os.environ[default_backend.VARIABLE] = fallback
    try:
        import keras

        backend = backend_of(keras)
    except Exception:
        traceback.print_exc()  # A run meets the same error in a fresh interpreter, and shows it.
        return False
    finally:
        if fallback:  # To a run it would look like the user's choice.
            del os.environ[default_backend.VARIABLE]
    gc.freeze()  # Or each child's collector would copy, and at exit walk, all of these pages.
    if backend.name == "jax":  # Once it has started its threads, a forked run would wait for them.
        return backend.threads()["intra_op"] is None
    return backend.name in ("tensorflow", "torch")


def _become_run(request: dict[str, Any], is_warm: bool) -> int:
    os.setsid()
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    for descriptor in (1, 2):
        os.dup2(request["output"], descriptor)
    os.close(request["output"])
    with suppress(OSError):  # When memory runs out, the kernel should pick the run, not the server.
        Path("/proc/self/oom_score_adj").write_text("1000")
    os.chdir(request["folder"])
    os.environ["PWD"] = request["folder"]
    rules = request["rules"] and Rules(**json.loads(Path(request["rules"]).read_bytes()))
    if command := request.get("command"):
        if rules:
            enter(rules)
        os.execv(command[0], command)
    spec = json.loads(Path(request["spec"]).read_text(encoding="utf-8"))
    if rules:
        _confine(rules, spec["journal"])
    os.environ.update(request["variables"])
    if request["fresh"] or not is_warm:
        boot = Path(probe.__file__).with_name("boot.py")
        python = request["python"]
        os.execv(python, [python, headless_plots.__file__, str(boot), request["spec"]])
    import numpy

    from fitscope.probe.import_hook import when_imported
    from fitscope.probe.launch.runner import run

    headless_plots.keep_plots_off_screen(when_imported)
    numpy.random.seed()  # Python reseeds itself after a fork, but NumPy does not.
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
    return run(spec | {"is_forked": True})


def _confine(rules: Rules, journal: str) -> None:
    """Here, just after the fork, since a process with threads cannot enter a user namespace."""
    with closing(JournalWriter(journal)) as writer:
        try:
            enter(rules)
        except OSError as error:
            message = f"The script was not started, because it could not be confined: {error}"
            os._exit(report_refusal(Reporter(writer), "crashed", message))


def _attend(channel: socket.socket, pid: int) -> int:
    """Wait until the run ends or must end, leave nothing of it, and return its exit code."""
    codes: dict[int, int] = {}
    try:
        _send(channel, pid=pid)
        while pid not in codes and not select.select([channel], [], [], _POLL_SECONDS)[0]:
            codes = _reap()
    finally:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        deadline = time.monotonic() + _KILL_SECONDS
        while (left := psutil.Process().children(recursive=True)) and time.monotonic() < deadline:
            for process in left:
                with suppress(psutil.Error):
                    process.kill()
            time.sleep(0.01)
            codes |= _reap()
    return codes.get(pid, -signal.SIGKILL)


def _reap() -> dict[int, int]:
    codes = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return codes


def _send(channel: socket.socket, **message: Any) -> None:
    channel.sendall(json.dumps(message).encode() + b"\n")


def _receive(channel: socket.socket) -> dict[str, Any] | None:
    """Byte by byte, so that a stop which follows at once stays in the socket to be noticed."""
    line, descriptors = b"", []
    while not line.endswith(b"\n"):
        byte, arrived, _, _ = socket.recv_fds(channel, 1, 1)
        if not byte:
            return None
        line += byte
        descriptors += arrived
    return {**json.loads(line), "output": descriptors[0] if descriptors else None}


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


if __name__ == "__main__":
    sys.exit(main(preload=sys.argv[1] == "preload"))
