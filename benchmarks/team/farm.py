"""A server on PostgreSQL and Redis, and workers that share no folder with it."""

import itertools
import subprocess
import venv
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.server import FITSCOPE, Server, clean_environment, wait_for
from benchmarks.team.ledger import Training
from benchmarks.team.services import Daemon, Postgres, Redis

_SCRIPT = Path(__file__).with_name("training.py")


class Farm:
    def __init__(self, folder: Path, server: Server, postgres: Postgres, redis: Redis) -> None:
        self.folder, self.server, self.postgres, self.redis = folder, server, postgres, redis
        self.python = folder / "bare"  # With no TensorFlow to import, a run starts at once.
        venv.create(self.python, symlinks=True)
        self._workload = server.upload(_SCRIPT.read_bytes())
        self._numbers = itertools.count()

    def make_token(self, name: str, role: str) -> str:
        response = self.server.api.post("/tokens", json={"name": name, "role": role})
        return str(response.raise_for_status().json()["token"])

    def train(self, on: str = "cpu", *, held: bool = False, **parameters: Any) -> Training:
        """One that is `held` goes on until it is released."""
        ledger = self.folder / f"ledger-{next(self._numbers)}"
        if held:
            Path(f"{ledger}.hold").touch()
        parameters["LEDGER"] = str(ledger)
        job = self.server.submit(self._workload, devices=[on], parameters=parameters)
        return Training(job["runs"][0]["id"], ledger)

    def audit(self, training: Training) -> Any:
        """Let it end, and return its run once that agrees with its ledger."""
        training.release()
        try:
            return self.server.until(training.path, lambda run: not training.find_faults(run), 60)
        except TimeoutError:
            run = self.server.get(training.path)
            raise AssertionError(training.find_faults(run), run["error"]) from None


class Worker(Daemon):
    def __init__(self, farm: Farm, host: str, before: Sequence[str] = (), **variables: str) -> None:
        """`before` is a command that starts it."""
        self.device, self.home = f"{host}-cpu", farm.folder / host
        self.log, self._server = farm.folder / f"{host}.log", farm.server
        joined = {
            "FITSCOPE_URL": farm.server.url,
            "FITSCOPE_TOKEN": farm.make_token(host, "worker"),
            "FITSCOPE_BROKER_URL": farm.redis.url,
            "FITSCOPE_HOST_ID": host,
            "FITSCOPE_DEVICES": "cpu",
        }
        self.environment = clean_environment(self.home, **joined | variables)
        command = [*before, FITSCOPE, "worker", "--python", farm.python]
        super().__init__(command, env=self.environment, stderr=subprocess.STDOUT)

    def start(self) -> None:
        with self.log.open("a") as self._options["stdout"]:
            super().start()

    def wait_until_online(self) -> None:
        def is_online() -> bool:
            return bool(self._server.api.get(f"/devices/{self.device}").json().get("online"))

        wait_for(is_online, f"{self.device} to be online", 60)


@contextmanager
def open_farm(folder: Path, *, durable: bool = False, **variables: str) -> Iterator[Farm]:
    with ExitStack() as held:
        postgres, redis = held.enter_context(Postgres(durable=durable)), held.enter_context(Redis())
        variables["FITSCOPE_DATABASE_URL"] = postgres.new_database()
        variables["FITSCOPE_BROKER_URL"] = redis.url
        server = held.enter_context(Server(folder, variables, ["--no-worker"]))
        yield Farm(folder, server, postgres, redis)
