"""What a training says that it did, and where fitscope's record of it differs."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.team.services import is_alive

MOST_ATTEMPTS = 3


@dataclass(frozen=True)
class Training:
    run_id: str
    ledger: Path

    @property
    def path(self) -> str:
        return f"/runs/{self.run_id}"

    def epochs_by_process(self) -> dict[int, int]:
        """In the order in which the processes began."""
        lines = self.ledger.read_text().splitlines() if self.ledger.exists() else []
        return {int(pid): int(done) for pid, done in map(str.split, lines)}

    def live_processes(self) -> list[psutil.Process]:
        found = []
        for pid in self.epochs_by_process():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if is_alive(process) and self.run_id in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def release(self) -> None:
        Path(f"{self.ledger}.hold").unlink(missing_ok=True)

    def find_faults(self, run: dict[str, Any]) -> list[str]:
        noted, stored = self.epochs_by_process(), defaultdict(list)
        for epoch in (each for attempt in (*run["attempts"], run) for each in attempt["epochs"]):
            if not epoch["partial"]:
                stored[int(epoch["metrics"]["pid"])].append(epoch["epoch"])
        checks = {
            "has not ended": run["status"] in ("queued", "running"),
            "left a process": bool(self.live_processes()),
            "was tried too often": not len(noted) <= run["attempt"] <= MOST_ATTEMPTS,
            "lost an epoch": any(len(stored[pid]) < done for pid, done in noted.items()),
            # A kill can fall between an epoch's end and its line in the ledger.
            "gained an epoch": any(len(stored[pid]) > noted.get(pid, -1) + 1 for pid in stored),
            "doubled or skipped an epoch": any(
                numbers != list(range(1, len(numbers) + 1)) for numbers in stored.values()
            ),
            "mixes two attempts": len({each["metrics"].get("pid") for each in run["epochs"]}) > 1,
        }
        return [f"Run {self.run_id} {what}." for what, is_so in checks.items() if is_so]
