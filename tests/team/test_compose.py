"""docker-compose.yml, as Compose reads it, with its commands run as processes on loopback."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

import fitscope
from benchmarks.server import FITSCOPE, clean_environment, wait_for
from benchmarks.team.services import Daemon, free_port
from tests.support.scripts import CLOCKED

ROOT = Path(__file__).parents[2]
COMPOSE = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
PATH = f"{Path(FITSCOPE).parent}:{os.environ['PATH']}"


def read_config(folder, *flags, **variables):
    command = [*COMPOSE, "-f", "docker-compose.yml", *flags, "--profile", "gpu", "config"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(Path.home()), **variables}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compose")
    for file in (*ROOT.glob("docker-compose*.yml"), ROOT / "Dockerfile"):
        shutil.copy(file, folder)
    without_passwords = read_config(folder)
    assert (without_passwords.returncode > 0, "make secrets" in without_passwords.stderr) == (
        True,
        True,
    )
    subprocess.run([ROOT / "tools" / "make-secrets"], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def services(project):
    return yaml.safe_load(read_config(project).stdout)["services"]


def test_what_the_file_promises(project, services):
    assert set(services) == {"server", "cpu-worker", "gpu-worker", "redis", "postgres"}

    def having(key, among=services):
        return {name for name, service in among.items() if service.get(key)}

    assert having("healthcheck") == set(services)
    assert (having("ports"), having("profiles")) == ({"server"}, {"gpu-worker"})
    assert having("volumes") == set(services) - {"redis"}
    assert having("user") | having("build") == set(services)
    assert "\nUSER fitscope\n" in (ROOT / "Dockerfile").read_text()
    secrets = dict(line.split("=") for line in (project / ".env").read_text().split())
    for_workers = str([services["cpu-worker"], services["gpu-worker"]])
    known = {name for name, secret in secrets.items() if secret in for_workers}
    assert known == {"FITSCOPE_WORKER_TOKEN", "REDIS_PASSWORD"}
    asked = read_config(
        project, "-f", "docker-compose.remote-workers.yml", REDIS_PUBLISH="127.0.0.1:6379"
    )
    assert having("ports", yaml.safe_load(asked.stdout)["services"]) == {"server", "redis"}


def test_its_commands_train_a_job_and_log_json_without_secrets(
    project, services, postgres, tmp_path
):
    ports = {"server:8600": free_port(), "redis:6379": free_port(), "postgres:5432": postgres.port}
    postgres.new_database("fitscope")
    # What Docker would provide: names for the containers, and an address and a volume for each.
    listening = {"FITSCOPE_HOST": "127.0.0.1", "FITSCOPE_PORT": str(ports["server:8600"])}
    flags = {"redis": ["--bind", "127.0.0.1", "--port", str(ports["redis:6379"])]}

    def environment_of(name):
        given = json.dumps(services[name]["environment"])
        local = re.sub("|".join(ports), lambda place: f"127.0.0.1:{ports[place[0]]}", given)
        own = json.loads(local) | (listening if name == "server" else {})
        return clean_environment(tmp_path / name, PATH=PATH, **own)

    def is_healthy(name):
        command = services[name]["healthcheck"]["test"][1:]
        command[1:1] = ["-p", str(ports["redis:6379"])] if name == "redis" else []
        return (
            subprocess.run(command, env=environment_of(name), capture_output=True).returncode == 0
        )

    assert not is_healthy("cpu-worker")
    with ExitStack() as held:
        for name in ("redis", "server", "cpu-worker"):
            log = held.enter_context((tmp_path / f"{name}.log").open("w"))
            command = [*services[name]["command"], *flags.get(name, [])]
            held.enter_context(
                Daemon(command, env=environment_of(name), stdout=log, stderr=log, cwd=tmp_path)
            )
            wait_for(lambda name=name: is_healthy(name), f"{name} to be healthy", 60)
        (tmp_path / "train.py").write_text(CLOCKED)
        url, token = (
            f"http://127.0.0.1:{ports['server:8600']}",
            environment_of("server")["FITSCOPE_TOKEN"],
        )
        with fitscope.Client(url, token) as admin:
            adas = admin.create_token("ada", "submitter").token
        with fitscope.Client(url, adas) as ada:
            job = ada.follow(ada.submit(tmp_path / "train.py", batch_sizes=[8, 64]))
            assert [cell.samples_per_epoch for cell in ada.comparison(job).cells] == [640, 640]
            with pytest.raises(fitscope.FitscopeError, match="no run"):
                ada.run(adas)  # pasted in the wrong place

    logs = "".join((tmp_path / f"{name}.log").read_text() for name in ("server", "cpu-worker"))
    records = [json.loads(line) for line in logs.splitlines()]
    assert {"Took a run", "A run is succeeded"} <= {record["message"] for record in records}
    assert ("/api/v1/runs/***", "ada") in {(each.get("path"), each.get("by")) for each in records}
    secrets = [adas, *re.findall("=(.+)", (project / ".env").read_text())]
    assert [secret for secret in secrets if secret in logs] == []
