"""The real app and database in this process, with the test playing the workers over HTTP."""

import itertools
import time

from fastapi.testclient import TestClient

from fitscope.app.main import create_app, open_context
from fitscope.app.queue.dispatcher import Dispatcher
from fitscope.settings import Settings

TOKEN = "test-token"
API = "/api/v1"


def device(device_id, name=None, **fields):
    kind = "gpu" if "gpu" in device_id else "cpu"
    return {"id": device_id, "kind": kind, "name": name or f"Test {kind.upper()}", **fields}


def epoch(number, seconds, **fields):
    defaults = {"fit": 1, "warmup": number == 1, "samples": 1000, "started_at": time.time()}
    return {"type": "epoch", "epoch": number, "seconds": seconds, **defaults, **fields}


class Lab:
    def __init__(self, home, database_url=None, **settings):
        usual = {"token": TOKEN, "broker_url": None, "lease_seconds": 20}
        self.settings = Settings(home=home, database_url=database_url, **usual | settings)
        self.context = open_context(self.settings)
        self.app = create_app(self.context)
        self.dispatcher = Dispatcher(self.context)  # The test makes it tick.
        self.stranger = self.client()
        self.http = self.client(headers={"Authorization": f"Bearer {TOKEN}"})

    def client(self, **options):
        return TestClient(self.app, "http://localhost", follow_redirects=False, **options)

    def join(self, name, role):
        """A client with a new token."""
        token = self.post("/tokens", {"name": name, "role": role})["token"]
        return self.client(headers={"Authorization": f"Bearer {token}"})

    def get(self, path, **params):
        return self.http.get(API + path, params=params).raise_for_status().json()

    def post(self, path, body=None):
        return self.http.post(API + path, json=body).raise_for_status().json()

    def report(self, host="a", *devices):
        return self.post(
            f"/hosts/{host}/heartbeat", {"devices": devices or [device(f"{host}-cpu")]}
        )

    def submit(self, **request):
        return self.post("/jobs", {"workload": "tabular-mlp", **request})

    def upload(self, content, name="train.py"):
        return self.http.post(f"{API}/scripts", files={"file": (name, content)})

    def claim_offers(self):
        """Claim whatever is on offer, as each online device would. Returns the attempts."""
        self.dispatcher.tick()
        queued = [run["id"] for run in self.get("/runs", status="queued", view="brief")["items"]]
        attempts = []
        for run_id, each in itertools.product(queued[::-1], self.get("/devices")["items"]):
            response = self.http.post(f"{API}/runs/{run_id}/claim", json={"device_id": each["id"]})
            if response.is_success:
                attempts.append(Attempt(self, response.json(), each["id"]))
        return attempts

    def start_run(self, **request):
        self.report()
        self.submit(**request)
        (attempt,) = self.claim_offers()
        return attempt


class Attempt:
    def __init__(self, lab, assignment, device_id):
        self.lab, self.assignment, self.device_id = lab, assignment, device_id
        self.run_id = assignment["run_id"]
        self.path = f"/runs/{self.run_id}/attempts/{assignment['attempt']}"
        self.sent = 0

    @property
    def run(self):
        return self.lab.get(f"/runs/{self.run_id}")

    def send(self, *events):
        after, self.sent = self.sent, self.sent + len(events)
        stamped = [{"time": time.time(), **event} for event in events]
        self.last_batch = {"after": after, "events": list(enumerate(stamped, start=after + 1))}
        return self.lab.post(f"{self.path}/events", self.last_batch)

    def finish(self, *seconds, status="succeeded", **end):
        epochs = (epoch(number, each) for number, each in enumerate(seconds, start=1))
        return self.send(*epochs, {"type": "end", "status": status, **end})
