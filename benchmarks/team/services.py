"""Real PostgreSQL and Redis servers on loopback, which can be killed and started again."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil
import psycopg

from benchmarks.server import wait_for


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def kill_tree(root: "subprocess.Popen[bytes]") -> None:
    """As a power cut would: all are frozen first, so that none can react to another's death."""
    family = [psutil.Process(root.pid)]
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.suspend()
            family += process.children()
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    root.wait()
    wait_for(lambda: not any(map(is_alive, family)), "killed processes to end", 10)


class Daemon:
    def __init__(self, command: list[Any], **options: Any) -> None:
        self._command, self._options = command, {"stdout": subprocess.DEVNULL, **options}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self.process = subprocess.Popen(self._command, **self._options)
        try:
            wait_for(self.is_up, f"{self._command} to start", 60)
        except BaseException:
            self.stop()
            raise

    def is_up(self) -> bool:
        return True

    def kill(self) -> None:
        kill_tree(self.process)

    def stop(self) -> int:
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(30)


class Redis(Daemon):
    """It saves nothing, so a restart loses its data."""

    def __init__(self) -> None:
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        super().__init__(command, cwd="/")

    def is_up(self) -> bool:
        return is_listening(self.port)


class Postgres(Daemon):
    def __init__(self, *, durable: bool = False) -> None:
        """Without `durable` it never waits for the disk, which only a real power cut would show."""
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self.port, self._numbers = free_port(), itertools.count()
        self._address = f"postgresql://fitscope@127.0.0.1:{self.port}"
        self._folder = tempfile.mkdtemp()
        if user:
            shutil.chown(self._folder, user)
        options = {"user": user, "cwd": self._folder, "stdout": subprocess.DEVNULL}
        setup = [initdb, "-D", "data", "-U", "fitscope", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*setup, "--no-locale"], check=True, **options)
        command = [Path(initdb).with_name("postgres"), "-D", "data", "-k", self._folder]
        command += ["-h", "127.0.0.1", "-p", str(self.port), *["-F"] * (not durable)]
        super().__init__(command, stderr=subprocess.DEVNULL, **options)

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)

    def is_up(self) -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(f"{self._address}/postgres"):
            return True
        return False

    def new_database(self, name: str | None = None) -> str:
        name = name or f"test_{next(self._numbers)}"
        with psycopg.connect(f"{self._address}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._address}/{name}"
