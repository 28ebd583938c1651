"""Journals what is seen of a run from outside its process: load and console output."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fitscope.hardware.sampler import Sample, Sampler
from fitscope.journal.console import Console
from fitscope.journal.disk_reserve import Reserve
from fitscope.journal.outcome import in_light_of
from fitscope.journal.reader import read_unmasked_configs
from fitscope.journal.sampling import sample_fields
from fitscope.masking.secrets import Secrets
from fitscope.probe.reporting.journal import JournalWriter


class Observer:
    def __init__(self, journal: JournalWriter) -> None:
        self.secrets = Secrets()
        """The run's own, which are masked in its output and its error."""
        self.secrets.learn_variables(os.environ)
        self.console = Console(time.monotonic(), self.secrets)
        self.sampler: Sampler | None = None
        self.gpu_uuid: str | None = None
        """The card that the last sample described."""
        self.write_error: OSError | None = None
        self._journal = journal
        self._reserve = Reserve(journal)
        self._reserve.renew()
        self._unavailable: dict[str, str] = {}
        self._has_lost_gpu = False
        self._read_bytes = 0

    def write(self, event_type: str, /, **fields: Any) -> None:
        """A full disk costs measurements, never the training."""
        try:
            self._journal.write(event_type, **fields)
        except OSError as error:
            self.write_error = error

    def tick(self) -> None:
        if self._reserve.renew():
            self.sample()
            self.flush_console()
        else:  # What is left is for the epochs and the end.
            self.write_error = OSError("The disk is full, so load and output were left out.")
            list(self.console.take_events(time.monotonic(), final=False))

    def sample(self) -> None:
        if self.sampler:
            self._write_sample(self.sampler.read())

    def flush_console(self, *, final: bool = False) -> None:
        self._learn_configs()
        for fields in self.console.take_events(time.monotonic(), final=final):
            self.write("output", **fields)

    def end(self, ending: Mapping[str, Any]) -> None:
        self.flush_console(final=True)
        if self.write_error:
            self.write("notice", message=f"Measurements are missing: {self.write_error}")
        self.write("end", **self.secrets.hide_data(in_light_of(dict(ending), self.console.latest)))
        with suppress(OSError):
            self._reserve.release()

    def _learn_configs(self) -> None:
        """A config is in the journal before the script has read it, and so before it prints it."""
        with suppress(OSError):
            path = Path(self._journal.path)
            texts, self._read_bytes = read_unmasked_configs(path, self._read_bytes)
            for text in texts:
                self.secrets.learn_text(text)

    def _write_sample(self, sample: Sample) -> None:
        fields, self.gpu_uuid = sample_fields(sample), sample.gpu_uuid
        # The last sample often finds the process gone, which is no fault of the readings.
        reasons = {k: v for k, v in sample.unavailable.items() if not k.startswith("process_")}
        fields["unavailable"] = reasons if reasons != self._unavailable else {}
        self._unavailable = reasons
        self.write("sample", **{name: value for name, value in fields.items() if value})
        if sample.gpu_lost and not self._has_lost_gpu:
            self._has_lost_gpu = True
            self.write(
                "notice", message="The NVIDIA driver lost contact with the GPU during this run."
            )
