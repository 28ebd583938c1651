"""A local run's place in the outbox. It is quick to import, so that the script can start first."""

import json
import secrets
import shutil
from contextlib import ExitStack, suppress
from typing import Any, NoReturn

from fitscope.doctor.run_priority import claim_for_run
from fitscope.errors import FitscopeError
from fitscope.journal.ownership import own
from fitscope.probe.reporting.journal import JournalWriter
from fitscope.recording.events import JOURNAL_FORMAT, Source
from fitscope.recording.labels import Labels
from fitscope.recording.overrides import Plan
from fitscope.settings import Settings

JOURNAL = "journal.jsonl"
_RESERVE_BYTES = 2**17


class LocalFolder:
    def __init__(
        self,
        settings: Settings,
        source: Source,
        script: str,
        plan: Plan | None = None,
        labels: Labels | None = None,
    ) -> None:
        """Raises FitscopeError if nothing can be recorded there."""
        self.run_id = secrets.token_hex(6)
        self.path = settings.make_folder(settings.outbox.name, self.run_id)
        self.journal = self.path / JOURNAL
        self.spec = self.path / "spec.json"
        self._reserve = self.path / "reserve"
        self._switches = {
            "calibration_folder": settings.calibration_folder,
            "accounting": settings.accounting,
        }
        self._held = ExitStack()
        try:
            self._held.enter_context(own(self.path))
            self._held.enter_context(claim_for_run(settings.home))
            self._reserve.write_bytes(bytes(_RESERVE_BYTES))
            self.writer = JournalWriter(self.journal)
            self._held.callback(self.writer.close)
            identity = {
                "run_id": self.run_id,
                "attempt": 1,
                "source": source,
                "script": script[:200],
            }
            identity |= {"name": script[:200]} | (labels or Labels()).model_dump(exclude_none=True)
            planned = {"plan": plan.model_dump()} if plan else {}
            self.writer.write("begin", format=JOURNAL_FORMAT, **identity, **planned)
        except OSError as error:
            self.give_up(error)

    def write_spec(self, spec: dict[str, Any]) -> None:
        """What the probe is to run, and where it reports. Raises FitscopeError."""
        own = {"run_id": self.run_id, "journal": str(self.journal), **self._switches}
        try:
            self.spec.write_text(json.dumps(spec | own), encoding="utf-8")
        except OSError as error:
            self.give_up(error)

    def give_up(self, error: OSError) -> NoReturn:
        self.remove()
        raise FitscopeError(f"Cannot write to {self.path.parent}: {error.strerror}.") from None

    def make_room(self) -> None:
        """So that the run's end can be written even if the disk has filled."""
        with suppress(OSError):
            self._reserve.unlink()

    def release(self) -> None:
        """From now on, any server or command may deliver it."""
        self._held.close()

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.release()
