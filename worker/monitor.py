"""Samples a machine's devices, whether or not a run is on them, and reports once a second."""

import logging
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

from fitscope.connection import Connection, ServerError
from fitscope.hardware.devices import Device, Inventory
from fitscope.hardware.sampler import Sampler
from fitscope.recording import sampling
from fitscope.recording.protocol import DeviceReport, Heartbeat, HeartbeatReply
from fitscope.worker.checkups import Checkups

logger = logging.getLogger(__name__)

_MOST_UNSENT_SAMPLES = 1500


class Monitor:
    def __init__(
        self, connection: Connection, host_id: str, inventory: Inventory, checkups: Checkups
    ) -> None:
        self.problems: dict[str, str | None] = {each.id: "Starting." for each in inventory.devices}
        self._connection = connection
        self._path = f"/hosts/{host_id}/heartbeat"
        self._gpu_note = inventory.gpu_note
        self._watches = [_Watch(device) for device in inventory.devices]
        self._checkups = checkups
        self._busy = False
        self._reporting = threading.Lock()

    def start(self, stop: threading.Event) -> None:
        # Two threads, so that a slow server does not disturb the rate of sampling.
        for loop in (self._sample_until, self._report_until):
            threading.Thread(target=loop, args=(stop,), daemon=True).start()

    def report(self) -> None:
        with self._reporting:
            reports = [watch.report(self.problems[watch.device.id]) for watch in self._watches]
            checkup = self._checkups.report()
            heartbeat = Heartbeat(devices=reports, gpu_note=self._gpu_note, checkup=checkup)
            reply = self._connection.post(self._path, heartbeat, HeartbeatReply)
            self._busy = reply.busy
            self._checkups.hear(checkup, reply)
            for watch, sent in zip(self._watches, reports, strict=True):
                if sent.samples:
                    watch.sent_until = sent.samples[-1].time

    def sign_off(self) -> None:
        self.problems = dict.fromkeys(self.problems, "Its worker was stopped.")
        with suppress(ServerError):
            self.report()

    def _sample_until(self, stop: threading.Event) -> None:
        due = time.monotonic()
        while not stop.wait(max(0, due - time.monotonic())):
            for watch in self._watches:
                watch.sample()
            pause = sampling.RUN_INTERVAL_SECONDS if self._busy else sampling.IDLE_INTERVAL_SECONDS
            due = sampling.next_tick(due, pause, time.monotonic())

    def _report_until(self, stop: threading.Event) -> None:
        was_failing, pause = False, 0.1
        while not stop.wait(pause):
            pause = 1
            try:
                self.report()
                was_failing = False
            except ServerError as error:
                if not was_failing and not stop.is_set():
                    logger.warning("%s Workers keep trying.", error)
                was_failing = True


class _Watch:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.sent_until = 0.0
        self._sampler = Sampler([device.uuid] if device.uuid else [])
        self._samples: deque[dict[str, Any]] = deque(maxlen=_MOST_UNSENT_SAMPLES)
        self._is_lost = False

    def sample(self) -> None:
        sample = self._sampler.read()
        self._samples.append(sampling.sample_fields(sample))
        self._is_lost = sample.gpu_lost

    def report(self, problem: str | None) -> DeviceReport:
        samples = list(self._samples)
        latest = samples[-1] if samples else {}
        return DeviceReport.model_validate(
            {
                **vars(self.device),
                **latest,
                "problem": "The driver has lost this GPU." if self._is_lost else problem,
                "samples": [sample for sample in samples if sample["time"] > self.sent_until],
            }
        )
