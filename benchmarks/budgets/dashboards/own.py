"""fitscope, written to as its workers do."""

import secrets
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx
import psutil
from pydantic_core import to_json

from benchmarks.budgets.dashboards.dashboard import TOKEN, Dashboard, records
from benchmarks.server import FITSCOPE
from fitscope.journal.shipper import BATCH_EVENTS
from fitscope.recording.protocol import EventBatch, PackedSamples
from fitscope.runs.series import Series

Event = dict[str, Any]

_EVENTS = "/api/v1/runs/{}/attempts/1/events"
_EVENTS_A_BATCH = 2000


class Fitscope(Dashboard):
    first_page = "/jobs/new"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.name = "fitscope"
        self._sent: Counter[str] = Counter()

    def command(self) -> list[str]:
        return [FITSCOPE, "serve", "--no-worker", f"--port={self.port}"]

    def variables(self) -> dict[str, str]:
        return {"FITSCOPE_TOKEN": TOKEN, "FITSCOPE_LEASE_SECONDS": "3600"}

    def new_run(self, *events: Event, began_at: float | None = None, **fields: Any) -> str:
        run = secrets.token_hex(6)
        begin = {"type": "begin", "run_id": run, "attempt": 1, "source": "command", "name": "a.py"}
        self.prepare_events(run, [begin | fields | {"time": began_at or time.time()}, *events])()
        return run

    def prepare(self, run: str, rows: Series, first: int) -> Callable[[], object]:
        """In columns, as many at a time as a worker takes from its journal."""
        bodies = []
        for start in range(0, len(rows), BATCH_EVENTS):
            part, after = rows.rows(start, start + BATCH_EVENTS), self._sent[run]
            self._sent[run] += len(part)
            samples = PackedSamples.model_construct(
                numbers=[*range(after + 1, self._sent[run] + 1)],
                time=part.time.tolist(),
                values={name: part.column(name).astype("<f8").tobytes() for name in part.names},
            )
            bodies.append(to_json(EventBatch(after=after, samples=samples)))
        return self._post_all(_EVENTS.format(run), bodies)

    def prepare_events(
        self, run: str, events: list[Event], size: int = _EVENTS_A_BATCH
    ) -> Callable[[], object]:
        bodies, now = [], time.time()
        for first in range(0, len(events), size):
            part = [{"time": now} | event for event in events[first : first + size]]
            after = self._sent[run]
            bodies.append(to_json({"after": after, "events": list(enumerate(part, after + 1))}))
            self._sent[run] += len(part)
        return self._post_all(_EVENTS.format(run), bodies)

    def wait_until_idle(self) -> None:
        """After an ingest it works out findings in the background."""
        while psutil.Process(self.process.pid).cpu_percent(2) > 5:
            pass

    def fetch_chart(self, run: str, column: str, **window: float) -> httpx.Response:
        return self.http.get(f"/api/v1/runs/{run}/charts/load", params=window)

    def page_of(self, run: str) -> str:
        return f"/runs/{run}?token={TOKEN}"


def sample_events(rows: Series) -> list[Event]:
    pairs = zip(rows.time.tolist(), records(rows), strict=True)
    return [{"type": "sample", "time": at, "values": values} for at, values in pairs]


def epoch_events(first: int, count: int, metrics: int = 2, at: float = 0) -> list[Event]:
    """Of ten seconds each."""
    names = ["loss", *(f"metric_{number}" for number in range(1, metrics))]
    return [
        {
            "type": "epoch",
            "fit": 1,
            "epoch": number + 1,
            "warmup": number == 0,
            "started_at": at + 10 * number,
            "seconds": 10 + number % 7 / 100,
            "steps": 50,
            "samples": 1600,
            "metrics": dict.fromkeys(names, 1 / (1 + number)),
        }
        for number in range(first, first + count)
    ]
