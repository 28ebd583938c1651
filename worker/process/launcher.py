"""Starts and stops one device's runs, through the process in `zygote.py`."""

import json
import os
import select
import signal
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fitscope.probe.launch.pinned_variables import environment_for
from fitscope.processes import start_module
from fitscope.worker.confinement.rules import Rules

_RULES_FILE = "rules.json"
_SCREENS = ("DISPLAY", "WAYLAND_DISPLAY")  # With none, no window can open and wait to be closed.


@dataclass(frozen=True)
class JobEnvironment:
    python: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    built_in: Path | None = None
    """The folder in the worker's cache, unless it is one that the job named."""

    def activated(self) -> dict[str, str]:
        """So that a script which starts `python` or a package's command gets this one's."""
        prefix = self.python.parent.parent
        marks = {"VIRTUAL_ENV": "pyvenv.cfg", "CONDA_PREFIX": "conda-meta"}
        return {
            "PATH": os.pathsep.join([str(self.python.parent), *os.get_exec_path()]),
            **{name: str(prefix) for name, mark in marks.items() if os.path.exists(prefix / mark)},
            **self.variables,
        }


class Launcher:
    def __init__(
        self,
        gpu_uuid: str | None,
        log: Path,
        other_python: str | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self.log = log
        self.python = other_python or sys.executable
        self._other_python = other_python
        self._gpu_uuid = gpu_uuid
        self.rules: Rules | None = None
        self._variables = variables
        self._start()

    def confine(self, rules: Rules | None, variables: Mapping[str, str] | None = None) -> None:
        """For the next run, which gets `variables` in place of this process's environment."""
        self.rules = rules
        if rules:
            Path(rules.temp_folder, _RULES_FILE).write_text(json.dumps(asdict(rules)), "utf-8")
        if variables != self._variables:  # A fork would hold the old ones in its memory.
            self._variables = variables
            self.close()
            self._start()

    def _start(self) -> None:
        self.is_lost = False
        self._heard: dict[str, Any] = {}
        self._unread = b""
        self._channel, theirs = socket.socketpair()
        # Forking after the import has not been shown safe on macOS, or with a real GPU.
        preload = sys.platform == "linux" and self._gpu_uuid is None and not self._other_python
        with theirs, self.log.open("wb") as log:
            self._process = start_module(
                "fitscope.worker.process.zygote",
                ["preload" if preload else "bare"],
                self._run_environment(),
                stdin=theirs,
                stdout=log,
                stderr=log,
            )

    @property
    def is_ready(self) -> bool:
        return bool(self._heard.get("ready"))

    @property
    def preload_seconds(self) -> float | None:
        """What importing Keras took. None where runs are not forked after that."""
        return self._heard.get("preload_seconds")

    @property
    def pid(self) -> int | None:
        """Of the run, once it has started."""
        return self._heard.get("pid")

    @property
    def zygote_pid(self) -> int:
        """Every process of the run descends from it, since it adopts those that detach."""
        return self._process.pid

    @property
    def exit_code(self) -> int | None:
        """Of the run, once its whole process tree has ended. Negative for a signal."""
        return self._heard.get("exit_code")

    def fileno(self) -> int:
        return self._channel.fileno()

    def reset(self) -> None:
        """Forget the last run, and replace the zygote if it has died."""
        self.listen()
        self._heard = {"ready": self.is_ready, "preload_seconds": self.preload_seconds}
        if self.is_lost:
            self.close()
            self._start()

    def launch(
        self, spec: Path, folder: Path, output: int, own: JobEnvironment | None, *, fresh: bool
    ) -> None:
        python, variables = (str(own.python), own.activated()) if own else (self.python, {})
        self._send(folder, output, spec=str(spec), fresh=fresh, python=python, variables=variables)

    def launch_command(self, command: list[str], folder: Path, output: int) -> None:
        """In place of a run, and confined and ended as one is."""
        self._send(folder, output, command=command)

    def _send(self, folder: Path, output: int, **request: object) -> None:
        request["folder"] = str(folder)
        request["rules"] = self.rules and os.path.join(self.rules.temp_folder, _RULES_FILE)
        with suppress(ConnectionError):  # `listen` finds that the zygote has gone.
            socket.send_fds(self._channel, [json.dumps(request).encode() + b"\n"], [output])

    def stop_run(self) -> None:
        with suppress(ConnectionError):
            self._channel.sendall(b'{"stop": true}\n')

    def listen(self) -> None:
        """Take in what the zygote has said, without waiting."""
        while not self.is_lost and select.select([self._channel], [], [], 0)[0]:
            received = b""
            with suppress(ConnectionError):
                received = self._channel.recv(4096)
            *lines, self._unread = (self._unread + received).split(b"\n")
            for line in lines:
                self._heard |= json.loads(line)
            if not received:
                self.is_lost = True
                if self.pid and self.exit_code is None:
                    with suppress(OSError):
                        os.killpg(self.pid, signal.SIGKILL)

    def close(self) -> None:
        self._channel.close()
        if self.pid is None or self.exit_code is not None:
            self._process.kill()  # It may be deep in an import, and has no run to clean up.
        self._process.wait()

    def _run_environment(self) -> dict[str, str]:
        private = ("FITSCOPE_", "CELERY_", "_MP_FORK_", *_SCREENS)
        given = os.environ if self._variables is None else self._variables
        inherited = {key: value for key, value in given.items() if not key.startswith(private)}
        return environment_for(self._gpu_uuid, inherited) | {
            "PYTHONUNBUFFERED": "1",
            "PYTHONIOENCODING": "utf-8:backslashreplace",
            "MPLBACKEND": "Agg",  # plt.show() returns at once.
        }
