"""Machines that train and people who watch, light enough to share two cores with the server."""

import http.client
import json
import random
import socket
import threading
import time
from collections import Counter
from typing import Any

from fitscope.hardware.metrics import GPU_METRICS, HOST_METRICS, PROCESS_METRICS

SAMPLES_A_SECOND = 5
_SAMPLES_AN_EPOCH = 50
_SECONDS_BETWEEN_REQUESTS = 2


class Caller:
    def __init__(self, port: int, token: str) -> None:
        self.timings: list[tuple[str, float]] = []
        self.port, self.token = port, token
        self._connection, self._used_at = http.client.HTTPConnection("127.0.0.1", port), 0.0

    def call(self, kind: str, path: str, body: object = None) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        if (began := time.monotonic()) - self._used_at > 4:  # The server is about to close it.
            self._connection.close()
        self._connection.request(method, f"/api/v1{path}", text, headers)
        response = self._connection.getresponse()
        answer, self._used_at = response.read(), time.monotonic()
        self.timings.append((kind, self._used_at - began))
        if response.status != 200:
            raise RuntimeError(f"{path}: {response.status} {answer!r}")
        return answer


class Sampler:
    """Gives every sample that has come due, however late it is asked."""

    def __init__(self, names: list[str]) -> None:
        self.count, self._began = 0, time.time()
        chance = random.Random(0)
        self._readings = [{n: round(chance.uniform(0, 100), 1) for n in names} for _ in range(97)]

    def take(self) -> list[dict[str, Any]]:
        first, self.count = self.count, int((time.time() - self._began) * SAMPLES_A_SECOND)
        return [
            {"time": self._began + n / SAMPLES_A_SECOND, "values": self._readings[n % 97]}
            for n in range(first, self.count)
        ]


class Machine:
    def __init__(self, caller: Caller, host: str, cards: int) -> None:
        self.caller, self._path = caller, f"/hosts/{host}/heartbeat"
        self.samplers = {
            f"{host}-gpu-{n}": Sampler(list(HOST_METRICS | GPU_METRICS)) for n in range(cards)
        }

    def work_until(self, stop: threading.Event) -> None:
        pause = random.Random(self._path).uniform(1, 2)
        while not stop.wait(max(1, pause)):
            pause = self.report()

    def report(self) -> float:
        devices = [
            {"id": name, "kind": "gpu", "name": "Simulated", "samples": sampler.take()}
            for name, sampler in self.samplers.items()
        ]
        reply = self.caller.call("ingest", self._path, {"devices": devices})
        return float(json.loads(reply)["pause_seconds"])


class Run:
    """It pauses between batches as a worker does: for a sample's length, or as it is asked."""

    def __init__(self, caller: Caller, run_id: str) -> None:
        self.caller, self.id, self.epochs = caller, run_id, 0
        self.sampler = Sampler(list(HOST_METRICS | PROCESS_METRICS | GPU_METRICS))
        self._sent = 0

    def work_until(self, stop: threading.Event) -> None:
        stop.wait(random.Random(self.id).uniform(0, 8))  # Real runs do not begin in step.
        pause = self._send([{"type": "fit", "fit": 1}])
        while not stop.wait(max(pause, 1 / SAMPLES_A_SECOND)):
            pause = self._send(self._take())

    def end(self) -> None:
        self._send([{"type": "end", "status": "succeeded"}])

    def _take(self) -> list[dict[str, Any]]:
        events = [{"type": "sample", **sample} for sample in self.sampler.take()]
        done, step = divmod(self.sampler.count, _SAMPLES_AN_EPOCH)
        while self.epochs < done:
            self.epochs += 1
            work = {"seconds": 10, "steps": 50, "samples": 1600, "metrics": {"loss": 1 / done}}
            place = {"fit": 1, "epoch": self.epochs, "warmup": self.epochs == 1}
            events.append({"type": "epoch", "started_at": time.time() - 10, **place, **work})
            events.append({"type": "output", "text": f"Epoch {self.epochs}\n"})
        at = {"fit": 1, "epoch": done + 1, "step": step, "elapsed_seconds": step / 5}
        return [*events, {"type": "progress", "step_seconds": 0.2, **at}]

    def _send(self, events: list[dict[str, Any]]) -> float:
        stamped = ({"time": time.time(), **event} for event in events)
        batch = {"after": self._sent, "events": list(enumerate(stamped, self._sent + 1))}
        receipt = json.loads(
            self.caller.call("ingest", f"/runs/{self.id}/attempts/1/events", batch)
        )
        self._sent += len(events)
        if receipt["stop"] and events[-1]["type"] != "end":
            raise RuntimeError(f"The run {self.id} was given up.")
        return float(receipt["pause_seconds"])


class Viewer:
    """It holds the stream of all events, as a browser does, and keeps asking about its run."""

    def __init__(self, caller: Caller, run_id: str, device_id: str) -> None:
        self.caller, self._chance = caller, random.Random(run_id)
        self.heard: Counter[str] = Counter()
        self._paths = {
            "run": f"/runs/{run_id}",
            "samples": f"/runs/{run_id}/samples?points=500",
            "output": f"/runs/{run_id}/output?tail=true",
            "device": f"/devices/{device_id}",
            "list": "/runs?view=brief",
        }
        self._stream = socket.create_connection(("127.0.0.1", caller.port))
        headers = f"Host: localhost\r\nAuthorization: Bearer {caller.token}"
        self._stream.sendall(f"GET /api/v1/events HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        threading.Thread(target=self._listen, daemon=True).start()

    def work_until(self, stop: threading.Event) -> None:
        while not stop.wait(self._chance.uniform(0, 2 * _SECONDS_BETWEEN_REQUESTS)):
            self.caller.call(*self._chance.choice(list(self._paths.items())))

    def _listen(self) -> None:
        rest = b""
        while piece := self._stream.recv(2**20):
            self.heard["bytes"] += len(piece)
            whole, _, rest = (rest + piece).rpartition(b"\n\n")
            for name in ("epoch", "ready"):
                self.heard[name] += whole.count(b"event: %s\n" % name.encode())
