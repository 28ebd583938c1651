"""Watches one run's process from its start to its end."""

import os
import select
import threading
import time
from pathlib import Path
from typing import Protocol

from fitscope import units
from fitscope.hardware.sampler import Sampler
from fitscope.hardware.speed_check import reference_seconds
from fitscope.journal import outcome, sampling
from fitscope.journal.background_shipper import BackgroundShipper
from fitscope.journal.observer import Observer
from fitscope.journal.outcome import Outcome
from fitscope.worker.files.staging import Staged
from fitscope.worker.process import stopping
from fitscope.worker.process.launcher import Launcher
from fitscope.worker.process.open_files import OpenFile

_READ_BYTES = 2**16
_MOST_NOTICES = 5
_MOST_READS_AT_END = 32
_HURRIED_SECONDS = 3
"""For a save, when the worker is stopping, and will itself be killed soon."""


class RunFolder(Protocol):
    spec: Path
    journal: Path


class Supervisor:
    def __init__(
        self,
        launcher: Launcher,
        observer: Observer,
        shipper: BackgroundShipper,
        worker_stopping: threading.Event,
        gpu_uuid: str | None,
    ) -> None:
        self.unfinished: list[OpenFile] = []
        """What the run was still saving when it had to be killed."""
        self._launcher = launcher
        self._observer = observer
        self._shipper = shipper
        self._worker_stopping = worker_stopping
        self._gpu_uuids = [gpu_uuid] if gpu_uuid else []
        self._output: int | None = None
        self._next_tick = time.monotonic()

    def run(self, folder: RunFolder, staged: Staged, time_limit_seconds: float | None) -> Outcome:
        self._observer.secrets.learn_run(staged.args, staged.overrides.constants)
        launcher = self._launcher
        launcher.reset()
        while not launcher.is_ready:
            if reason := self.reason_to_stop():
                return reason
            if launcher.is_lost:
                return self._could_not_start()
            self._attend()
        self._observer.write("environment", values={"reference_seconds": reference_seconds()})
        if staged.overrides.experiment and not staged.environment:  # Which is never forked.
            self._observer.write("evidence", preload_seconds=launcher.preload_seconds)
        memory_kills = outcome.count_memory_kills()
        self._launch(folder, staged)
        reason = self._attend_to_end(folder.journal, time_limit_seconds)
        if launcher.exit_code is None:
            message = "The run was interrupted: the process that started it was killed."
            return reason or outcome.failed("interrupted", message)
        # One that finished while it was being stopped has succeeded, but a job must hear a cancel.
        if reason and (launcher.exit_code or reason["status"] == "cancelled"):
            return reason
        ending = outcome.from_exit(launcher.exit_code, folder.journal, memory_kills)
        if ending.get("kind") == "interrupted":  # By the script itself, so not worth a retry.
            ending["kind"] = "script_error"
        return staged.name_cells(ending)

    def _launch(self, folder: RunFolder, staged: Staged) -> None:
        self._output, write_end = os.pipe()
        self._launcher.launch(
            folder.spec, staged.folder, write_end, staged.environment, fresh=staged.starts_fresh
        )
        os.close(write_end)

    def _attend_to_end(self, journal: Path, time_limit_seconds: float | None) -> Outcome | None:
        launcher, started_at, reason = self._launcher, time.monotonic(), None
        while self._is_running:
            if self._observer.sampler is None and launcher.pid:
                self._observer.sampler = Sampler(self._gpu_uuids, launcher.pid)
            if reason is None:
                reason = self.reason_to_stop() or _overtime(started_at, time_limit_seconds)
                if reason:
                    self._let_saves_finish(journal)
                    launcher.stop_run()
                    continue
            self._attend()
        for _ in range(_MOST_READS_AT_END):
            if self._output is not None and select.select([self._output], [], [], 0)[0]:
                self._read_output(self._output)
        if self._output is not None:
            os.close(self._output)
        return reason

    @property
    def _is_running(self) -> bool:
        return self._launcher.exit_code is None and not self._launcher.is_lost

    def _let_saves_finish(self, journal: Path) -> None:
        moment = stopping.Stopping(self._launcher.zygote_pid, journal)
        while self._is_running:
            is_hurried = self._worker_stopping.is_set()
            if moment.has_halted(_HURRIED_SECONDS if is_hurried else stopping.PATIENCE_SECONDS):
                break
            self._attend(stopping.POLL_SECONDS)
        self.unfinished = moment.unfinished
        for file in self.unfinished[:_MOST_NOTICES]:
            message = f"The run was stopped while it was still writing {file.path}."
            self._observer.write("notice", message=f"{message} That file is incomplete.")

    def _attend(self, most_seconds: float = sampling.RUN_INTERVAL_SECONDS) -> None:
        """Wait for output, news of the process, or the time for the next sample."""
        sources = [self._launcher.fileno(), *([] if self._output is None else [self._output])]
        wait = min(most_seconds, max(0, self._next_tick - time.monotonic()))
        ready = select.select(sources, [], [], wait)[0]
        if self._output is not None and self._output in ready:
            self._read_output(self._output)
        if self._launcher.fileno() in ready:
            self._launcher.listen()
        if (now := time.monotonic()) >= self._next_tick:
            self._next_tick = sampling.next_tick(
                self._next_tick, sampling.RUN_INTERVAL_SECONDS, now
            )
            self._observer.tick()
            self._shipper.nudge()

    def _read_output(self, descriptor: int) -> None:
        if data := os.read(descriptor, _READ_BYTES):
            self._observer.console.feed(data)
        else:
            os.close(descriptor)
            self._output = None

    def reason_to_stop(self) -> Outcome | None:
        if self._shipper.stop_reason == "cancelled":
            return {"status": "cancelled"}
        if self._shipper.stop_reason:
            return outcome.failed(
                "interrupted",
                "The run was interrupted: its worker lost contact with the server for too long.",
            )
        if self._worker_stopping.is_set():
            return outcome.failed("interrupted", "The run was interrupted: its worker was stopped.")
        return None

    def _could_not_start(self) -> Outcome:
        self._observer.console.feed(self._launcher.log.read_bytes()[-_READ_BYTES:])
        return outcome.failed("crashed", "Importing Keras crashed. The console may say why.")


def _overtime(started_at: float, limit_seconds: float | None) -> Outcome | None:
    if limit_seconds is None or time.monotonic() - started_at < limit_seconds:
        return None
    limit = units.rough_duration(limit_seconds) if limit_seconds >= 1 else f"{limit_seconds:g} s"
    return outcome.failed("time_limit", f"The run was stopped at its time limit of {limit}.")
