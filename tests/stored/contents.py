"""What a sample database holds, and reading it all back.

`python -m tests.stored.contents` keeps a sample of the newest schema. Never change an older one.
"""

import json
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from fitscope.app.store.schema import revisions
from fitscope.journal.reader import read_events
from fitscope.probe.reporting.journal import JOURNAL_FORMAT
from tests.support.lab import API, Lab
from tests.support.scripts import CLOCKED
from tests.support.timed_lines import TIMED_LINES

FOLDER = Path(__file__).parent
_LOG = (
    "Epoch 1/2\n50/50 - 3s - 60ms/step - loss: 0.9\nEpoch 2/2\n50/50 - 1s - 20ms/step - loss: 0.5\n"
)
_KEPT = [
    {"type": "config", "file": "base.yaml", "text": "lr: 0.1\n"},
    {"type": "logged", "values": {"test_accuracy": 0.9}},
]
_LOCAL_RUN = [
    {"type": "begin", "run_id": "a" * 12, "attempt": 1, "source": "command", "name": "other.py"},
    {"type": "told", "about": "troubles", "destinations": ["0123456789abcdef"]},
    {"type": "end", "status": "succeeded"},
]
_WORKED_OUT = ("findings", "diagnosis", "badge", "waiting_for")


def journal_events(version):
    return [event.model_dump() for _, event in read_events(FOLDER / f"journal-{version}.jsonl")]


def fill(lab):
    """A retried run with a file, a queued one, a local one and a pasted log."""
    lab.context.settings.notify = "json://127.0.0.1/"  # A lab notes what is due, and sends nothing.
    labels = {"name": "Été", "tags": ["a", "b"], "note": "Why.", "origin": {"commit": "3f2a9c1"}}
    first = lab.start_run(workload=lab.upload(CLOCKED).json()["id"], repeats=2, **labels)
    first.finish(1.5, status="failed", kind="interrupted", message="Stopped.")
    (second,) = lab.claim_offers()
    lab.http.put(f"{API}{second.path}/files", params={"path": "m.keras"}, content=b"weights")
    *events, end = journal_events(JOURNAL_FORMAT)
    second.send(*events, *({"time": end["time"], **each} for each in TIMED_LINES + _KEPT), end)
    local = enumerate(({"time": time.time(), **each} for each in _LOCAL_RUN), 1)
    lab.post(f"/runs/{_LOCAL_RUN[0]['run_id']}/attempts/1/events", {"after": 0, "events": [*local]})
    lab.http.post(f"{API}/logs", content=_LOG).raise_for_status()


def read_all(lab):
    """All that is stored, by its address, without what later rules may judge otherwise."""
    found = {}
    for run in lab.get("/runs")["items"]:
        path = f"/runs/{run['id']}"
        found[path] = {k: v for k, v in lab.get(path).items() if k not in _WORKED_OUT}
        found |= {
            f"{path}/{part}": lab.get(f"{path}/{part}") for part in ("samples", "steps", "output")
        }
        if run["evidence"].get("lines"):
            found |= {f"{path}/{part}": lab.get(f"{path}/{part}") for part in ("lines", "sources")}
        downloads = [f"{path}/files/{file['path']}" for file in run["files"]]
        downloads += [f"/workloads/{run['workload']}/script"] * bool(run["job_id"])
        found |= {address: lab.http.get(API + address).text for address in downloads}
    for job in lab.get("/jobs")["items"]:
        found[f"/jobs/{job['id']}"] = {
            key: job[key] for key in ("name", "tags", "note", "status", "request")
        }
    return found


if __name__ == "__main__":
    (sample := FOLDER / f"schema-{revisions()[-1]}").mkdir()
    with tempfile.TemporaryDirectory() as home:
        fill(made := Lab(Path(home)))
        (sample / "answers.json").write_text(json.dumps(read_all(made)) + "\n")
        with closing(sqlite3.connect(Path(home, "fitscope.db"))) as connection:
            (sample / "database.sql").write_text("\n".join(connection.iterdump()) + "\n")
        shutil.copytree(Path(home, "files"), sample / "files")
