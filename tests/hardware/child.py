"""Runs fitscope.hardware in a child process, which is where the stand-in driver can be loaded.

The dynamic linker reads LD_LIBRARY_PATH once, at start-up. Each request and answer is a JSON line.
"""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any
from unittest.mock import patch

from fitscope.hardware import gpu_processes
from fitscope.hardware.devices import Device, Inventory, discover
from fitscope.hardware.sampler import GpuProcess, Sample, Sampler


class Child:
    def __init__(self, environ: Mapping[str, str]) -> None:
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("CUDA_")}
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            env=inherited | dict(environ),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = self._process.pid

    def discover(self, **environ: str) -> Inventory:
        answer = self._ask("discover", environ)
        return Inventory([Device(**device) for device in answer["devices"]], answer["gpu_note"])

    def watch(self, uuids: Sequence[str], pid: int | None = None, container: bool = False) -> None:
        """Start a new Sampler, as on the host or as in a container, wherever the tests run."""
        self._ask("watch", uuids, pid, container)

    def read(self) -> Sample:
        answer = self._ask("read")
        others = [GpuProcess(**other) for other in answer.pop("other_processes")]
        return Sample(**answer, other_processes=others)

    def shut_nvml_down(self) -> None:
        self._ask("shut_nvml_down")

    def close(self) -> None:
        self._process.communicate(timeout=30)

    def _ask(self, *request: object) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        print(json.dumps(request), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, "The child process ended; its traceback is in the captured stderr."
        return json.loads(line)


class _Server:
    def discover(self, environ: dict[str, str]) -> dict[str, Any]:
        with patch.dict(os.environ, environ):
            return asdict(discover("box"))

    def watch(self, uuids: list[str], pid: int | None, container: bool) -> None:
        with patch.object(gpu_processes, "in_host_pid_namespace", return_value=not container):
            self._sampler = Sampler(uuids, pid)

    def read(self) -> dict[str, Any]:
        return asdict(self._sampler.read())

    def shut_nvml_down(self) -> None:
        import pynvml

        pynvml.nvmlShutdown()


if __name__ == "__main__":
    server = _Server()
    for request in sys.stdin:
        name, *arguments = json.loads(request)
        print(json.dumps(getattr(server, name)(*arguments)), flush=True)
