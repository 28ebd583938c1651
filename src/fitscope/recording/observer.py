"""Journals what is seen of a run from outside its process: load and console output."""

import logging
import time
from typing import Any

from fitscope.hardware.sampler import Sample, Sampler
from fitscope.probe.journal import JournalWriter
from fitscope.recording.console import Console
from fitscope.recording.sampling import sample_fields

logger = logging.getLogger(__name__)


class Observer:
    def __init__(self, journal: JournalWriter) -> None:
        self.console = Console(time.monotonic())
        self.sampler: Sampler | None = None
        self._journal = journal
        self._unavailable: dict[str, str] = {}
        self._has_lost_gpu = self._has_warned = False

    def write(self, event_type: str, /, **fields: Any) -> bool:
        """A full disk costs measurements, never the training. Returns whether it was written."""
        try:
            self._journal.write(event_type, **fields)
        except OSError as error:
            if not self._has_warned:
                logger.warning("Measurements are being lost: cannot write the journal (%s).", error)
            self._has_warned = True
            return False
        return True

    def tick(self) -> None:
        if self.sampler:
            self._write_sample(self.sampler.read())
        self.flush_console()

    def flush_console(self, *, final: bool = False) -> None:
        for fields in self.console.take_events(time.monotonic(), final=final):
            self.write("output", **fields)

    def _write_sample(self, sample: Sample) -> None:
        fields = sample_fields(sample)
        # The last sample often finds the process gone, which is no fault of the readings.
        reasons = {k: v for k, v in sample.unavailable.items() if not k.startswith("process_")}
        fields["unavailable"] = reasons if reasons != self._unavailable else {}
        self._unavailable = reasons
        self.write("sample", **{name: value for name, value in fields.items() if value})
        if sample.gpu_lost and not self._has_lost_gpu:
            self._has_lost_gpu = True
            self.write("notice", message="The driver lost the GPU during this run.")
