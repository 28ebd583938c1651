"""Schemathesis, seeded, finds no request that gets a 5xx."""

import subprocess
import sys
from pathlib import Path

from benchmarks.server import Server
from tests.stored.contents import fill
from tests.support.lab import TOKEN, Lab

SCHEMATHESIS = Path(sys.executable).with_name("schemathesis")


def test_no_request_gets_a_server_error(tmp_path, postgres):
    url = postgres.new_database()  # The stricter of the two, about text and about large numbers.
    fill(lab := Lab(tmp_path / "home", url))
    run = lab.get("/runs", status="succeeded")["items"][-1]
    lab.context.database.close()
    # With real ids most of the time, or it would get no further than 404.
    real = {"run_id": run["id"], "job_id": run["job_id"], "device_id": "a-cpu", "host_id": "a"}
    config = [f'dictionaries.{name}.values = ["{value}"]' for name, value in real.items()]
    config += [f'parameters."path.{n}" = {{dictionary = "{n}", probability = 0.8}}' for n in real]
    (tmp_path / "schemathesis.toml").write_text("\n".join(config))
    (tmp_path / "home" / "token").write_text(TOKEN)
    with Server(tmp_path, {"FITSCOPE_DATABASE_URL": url}, ["--no-worker"]) as server:
        # The first answer builds the schema, which on a busy machine outlasts Schemathesis' wait.
        server.api.get(f"{server.url}/openapi.json").raise_for_status()
        command = [SCHEMATHESIS, "run", f"{server.url}/openapi.json", "--seed", "1"]
        command += ["--header", f"Authorization: Bearer {TOKEN}", "--checks", "not_a_server_error"]
        command += ["--phases", "fuzzing", "--max-examples", "15", "--generation-database", "none"]
        command += ["--exclude-path", "/api/v1/events"]  # It never ends.
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr + server.log.read_text()
