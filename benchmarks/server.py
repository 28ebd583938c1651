"""A real `fitscope serve` on loopback, for benchmarks and tests."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import httpx
import psutil

Result = TypeVar("Result")

FITSCOPE = str(Path(sys.executable).with_name("fitscope"))


def wait_for(probe: Callable[[], Result | None], what: str, seconds: float = 120) -> Result:
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.05)
    return result


_NOT_INHERITED = ("FITSCOPE_", "VIRTUAL_ENV", "CONDA_")


def clean_environment(home: Path, **variables: str) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
    calibrate = os.environ.get("FITSCOPE_CALIBRATE", "")
    return inherited | {"FITSCOPE_HOME": str(home), "FITSCOPE_CALIBRATE": calibrate} | variables


class Server:
    def __init__(
        self,
        folder: Path,
        variables: Mapping[str, str] | None = None,
        flags: Sequence[str] = (),
        command: Sequence[str] = (FITSCOPE,),
    ) -> None:
        self.folder, self.home, self.log = folder, folder / "home", folder / "serve.log"
        self.environment = clean_environment(self.home, **(variables or {}))
        self.command, self.flags = command, list(flags)
        self.port = 0

    def __enter__(self) -> "Server":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> "Server":
        """A second start takes the same port."""
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*self.command, "serve", "--port", str(self.port), *self.flags],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        link = wait_for(self._find_link, "the server's link", 60)
        self.link, self.token = link[0], link[1]
        self.port = self._find_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.api = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=60,
            trust_env=False,
        )
        return self

    def stop(self, how: int = signal.SIGINT) -> int:
        self.api.close()
        self.process.send_signal(how)
        return self.process.wait(30)

    def descendants(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children(recursive=True)

    def get(self, path: str, **params: Any) -> Any:
        return self.api.get(path, params=params).raise_for_status().json()

    def online_devices(self) -> list[dict[str, Any]]:
        return wait_for(
            lambda: [each for each in self.get("/devices")["items"] if each["online"]], "a worker"
        )

    def upload(self, source: str | bytes, name: str = "train.py") -> str:
        response = self.api.post("/scripts", files={"file": (name, source)})
        return str(response.raise_for_status().json()["id"])

    def submit(self, workload: str, **request: Any) -> Any:
        response = self.api.post("/jobs", json={"workload": workload, **request})
        if response.is_error:
            raise RuntimeError(response.text)
        return response.json()

    def until(self, path: str, test: Callable[[Any], object], seconds: float = 120) -> Any:
        return wait_for(lambda: item if test(item := self.get(path)) else None, path, seconds)

    def finished(self, path: str, seconds: float = 120) -> Any:
        return self.until(path, lambda item: item["status"] not in ("queued", "running"), seconds)

    def _find_link(self) -> re.Match[str] | None:
        text = self.log.read_text()
        if self.process.poll() is not None:
            raise RuntimeError(f"fitscope serve ended:\n{text}")
        return re.search(r"http://\S+/\?token=(\S+)(?=\n)", text)

    def _find_port(self) -> int:
        """Behind a proxy, the link has the proxy's. A sandbox may list no sockets."""
        connections = psutil.Process(self.process.pid).net_connections()
        ports = [each.laddr.port for each in connections if each.status == psutil.CONN_LISTEN]
        return ports[0] if ports else httpx.URL(self.link).port or 80
