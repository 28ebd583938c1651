"""Kills runs, workers, the server, Redis and PostgreSQL at random, and then checks every record.

python -m benchmarks.team.soak [--kills 100] [--seed 1]
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from benchmarks.server import wait_for
from benchmarks.team.farm import Farm, Worker, open_farm
from benchmarks.team.ledger import Training

_VICTIMS = ("run", "celery", "worker", "machine", "server", "redis", "postgresql")
_KILLS_TO_A_LONG_DEATH = 20
_MOST_SECONDS_TO_NOTICE = 30
_BACKLOG = 5


class Soak:
    def __init__(self, farm: Farm, workers: list[Worker], seed: int) -> None:
        self.trainings: list[Training] = []
        self.failing: list[Training] = []
        self.kills: Counter[str] = Counter()
        self.seconds_to_notice: list[float] = []
        self._farm, self._workers = farm, workers
        # Two, so that the order of the kills does not depend on how many jobs were needed.
        self._chance, self._jobs = random.Random(seed), random.Random(seed)

    def kill_something(self) -> None:
        victim, worker = self._chance.choice(_VICTIMS), self._chance.choice(self._workers)
        pause, outage = self._chance.uniform(0.3, 3), self._chance.uniform(0, 3)
        self._top_up()
        time.sleep(pause)
        if victim in ("run", "celery"):
            wait_for(lambda: self._kill_within(worker, victim), f"a {victim} to kill")
        elif victim == "server":
            self._farm.server.stop(9)
            time.sleep(outage)
            self._farm.server.start()
        else:
            daemon = {"redis": self._farm.redis, "postgresql": self._farm.postgres}.get(
                victim, worker
            )
            if victim == "worker":
                worker.process.kill()
                worker.process.wait()
            else:
                daemon.kill()
            time.sleep(outage)
            daemon.start()
        self.kills[victim] += 1

    def kill_a_machine_for_long(self) -> None:
        server = self._farm.server
        self.trainings.append(training := self._farm.train(held=True))
        run = server.until(training.path, lambda run: run["epochs_done"], 300)
        (worker,) = [each for each in self._workers if each.device == run["device_id"]]
        worker.kill()
        killed_at, going = time.monotonic(), ("running", run["attempt"])
        server.until(training.path, lambda now: (now["status"], now["attempt"]) != going)
        self.seconds_to_notice.append(time.monotonic() - killed_at)
        training.release()
        worker.start()
        self.kills["machine"] += 1

    def _top_up(self) -> None:
        queued = self._farm.server.get("/runs", status="queued", view="brief")["items"]
        for _ in range(_BACKLOG - len(queued)):
            fails = self._jobs.random() < 0.1
            self.trainings.append(self._farm.train(EPOCHS=self._jobs.randint(5, 50), FAILS=fails))
            self.failing += [self.trainings[-1]] * fails

    def _kill_within(self, worker: Worker, victim: str) -> bool:
        self._top_up()
        mark = {"run": "spec.json", "celery": "fitscope.worker.consumer"}[victim]
        for process in psutil.Process(worker.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if mark in " ".join(process.cmdline()):
                    process.kill()
                    return True
        return False


def _report(farm: Farm, soak: Soak) -> list[str]:
    runs = {training: farm.audit(training) for training in soak.trainings}
    attempts = [each for run in runs.values() for each in (*run["attempts"], run)]
    outcomes = Counter(run["error_kind"] or run["status"] for run in runs.values())
    print(f"Kills: {dict(soak.kills)}\nRuns: {len(runs)}, which ended as {dict(outcomes)}")
    print(f"Attempts: {len(attempts)}, with {sum(len(a['epochs']) for a in attempts):,} epochs")
    print("A dead machine was noticed after", *(f"{s:.1f} s" for s in soak.seconds_to_notice))
    earlier = [each["error"] or "" for run in runs.values() for each in run["attempts"]]
    jobs = [farm.server.get("/jobs", status=each)["items"] for each in ("queued", "running")]
    checks = {
        "a job has not ended": any(jobs),
        "a device is still held": any(d["run_id"] for d in farm.server.get("/devices")["items"]),
        "a run was repeated for no interruption": any("interrupted" not in e for e in earlier),
        "a failing script succeeded": any(runs[t]["status"] == "succeeded" for t in soak.failing),
        "a death was noticed late": any(
            s > _MOST_SECONDS_TO_NOTICE for s in soak.seconds_to_notice
        ),
    }
    return [what for what, is_so in checks.items() if is_so]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with ExitStack() as held:
        farm = held.enter_context(
            open_farm(Path(held.enter_context(tempfile.TemporaryDirectory())))
        )
        workers = [held.enter_context(Worker(farm, host)) for host in ("a", "b", "c")]
        soak = Soak(farm, workers, options.seed)
        for number in range(1, options.kills + 1):
            if number % _KILLS_TO_A_LONG_DEATH:
                soak.kill_something()
            else:
                soak.kill_a_machine_for_long()
        misses = _report(farm, soak)
    sys.exit(f"Missed: {'; '.join(misses)}." if misses else 0)


if __name__ == "__main__":
    main()
