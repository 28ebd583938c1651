"""Real PostgreSQL and Redis servers, on loopback."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from benchmarks.server import wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, port):
        self._address = f"postgresql://fitscope@127.0.0.1:{port}"
        self._numbers = itertools.count()

    def is_up(self):
        with suppress(psycopg.OperationalError), psycopg.connect(f"{self._address}/postgres"):
            return True

    def new_database(self):
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(f"{self._address}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._address}/{name}"


@pytest.fixture(scope="session")
def postgres():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        setup = [initdb, "-D", "data", "-U", "fitscope", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*setup, "--no-locale"], check=True, **options)
        command = [Path(initdb).with_name("postgres"), "-D", "data", "-F", "-k", folder]
        command += ["-h", "127.0.0.1", "-p", str(port)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
            try:
                server = Postgres(port)
                wait_for(server.is_up, "PostgreSQL", 30)
                yield server
            finally:
                process.send_signal(signal.SIGINT)


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]

    def is_up():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    folder = tmp_path_factory.mktemp("redis")
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(is_up, "Redis", 30)
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            process.terminate()
