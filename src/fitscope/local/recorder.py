"""Samples and ships a local run while it goes on, and ends its recording."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fitscope.doctor.after_run import check_after, may_have_card
from fitscope.findings import report
from fitscope.hardware.cpu import find_allowance
from fitscope.hardware.devices import default_host_id, discover
from fitscope.hardware.sampler import Sampler
from fitscope.journal import sampling
from fitscope.journal.background_shipper import BackgroundShipper
from fitscope.journal.machine_facts import describe_machine
from fitscope.journal.observer import Observer
from fitscope.journal.outcome import Outcome
from fitscope.journal.reader import read_begin
from fitscope.local.delivery.uplink import Uplink
from fitscope.local.journal_tail import JournalTail
from fitscope.local.telling import Teller
from fitscope.probe.outbox.folder import OutboxFolder
from fitscope.schemas import Run
from fitscope.settings import Settings

if TYPE_CHECKING:
    from fitscope.rendering.run_report import RunContents

_PATIENCE_SECONDS = 3


@dataclass(frozen=True)
class Result:
    run: Run
    summary: report.Summary
    contents: "RunContents | None" = None
    """For a report, if one was asked for."""


class Recorder:
    """It samples from a thread of its own, so that a stalled terminal leaves no gap."""

    def __init__(
        self,
        settings: Settings,
        folder: OutboxFolder,
        pid: int,
        warn: Callable[[str], None],
        python: str,
    ) -> None:
        self._folder, self._warn, self._python = folder, warn, python
        self._host_id = settings.host_id or default_host_id()
        allowance = find_allowance(pid)
        self._devices = discover(self._host_id, allowance).devices
        gpus = [device.uuid for device in self._devices if device.uuid]
        self.observer = Observer(folder.writer)
        self.observer.sampler = Sampler(gpus, pid, allowance)
        self._describe(gpus[0] if len(gpus) == 1 else None)
        self.uplink = Uplink(settings, folder, in_script=pid == os.getpid())
        self._shipper = BackgroundShipper(self.uplink)
        self._tail = JournalTail(folder.journal)
        self._console_lock = threading.Lock()
        self._ended = threading.Event()
        self._sampling = threading.Thread(target=self._sample, name="fitscope", daemon=True)
        self._sampling.start()
        self._teller = Teller(settings, "callback" if pid == os.getpid() else "command")
        self._stop_following = self._teller.follow(self.observer, self._tail)

    def add_output(self, output: bytes) -> None:
        with self._console_lock:
            self.observer.console.feed(output)

    def finish(self, ending: Outcome, *, for_report: bool = False) -> Result:
        """Waits a few seconds at most for the server, however it behaves."""
        self._ended.set()
        self._sampling.join(1)
        self._folder.make_room()
        if may_have_card() and ending.get("kind") != "interrupted":
            self._add_checkup()
        self._stop_following()
        self.observer.end(ending)
        run = self._tail.to_run()
        self._teller.tell_end_of_run(run)
        contents = None
        # A journal is removed once it is delivered.
        if for_report and (begin := read_begin(self._folder.journal)):
            from fitscope.local.stored.local_run import LocalRun

            contents = LocalRun(self._folder.journal, begin).read_contents()
        delivered = self.uplink.finish(_PATIENCE_SECONDS, first=self._shipper.close)
        summary = report.summarise(run)
        summary.link, summary.whereabouts = delivered
        return Result(run, summary, contents)

    def _add_checkup(self) -> None:
        """Says why a run trained on the CPU beside a GPU, now that it can disturb no timing."""
        self.observer.flush_console()
        try:
            run = self._tail.to_run()
            if run.device_kind == "cpu" and run.environment.get("gpus") == []:
                checkup = check_after(self._tail.for_doctor, self._python, may_reuse=True)
                if checkup:
                    self.observer.write("evidence", checkup=checkup.model_dump())
        except Exception as error:
            self._warn(f"The GPU was not examined: {error!r}")

    def _sample(self) -> None:
        due = time.monotonic()
        try:
            while not self._ended.wait(max(0, due - time.monotonic())):
                self.observer.sample()
                with self._console_lock:
                    self.observer.flush_console()
                if self.observer.gpu_uuid not in (None, self._gpu_uuid):
                    self._describe(self.observer.gpu_uuid)
                self._shipper.nudge()
                self._tail.keep_up()
                due = sampling.next_tick(due, sampling.RUN_INTERVAL_SECONDS, time.monotonic())
        except Exception as error:
            self._warn(f"Load is no longer sampled: {error!r}")

    def _describe(self, gpu_uuid: str | None) -> None:
        self._gpu_uuid = gpu_uuid
        machine = describe_machine(self._host_id, self._devices, gpu_uuid)
        self.observer.write("environment", values=machine | {"cards": len(self._devices) - 1})
