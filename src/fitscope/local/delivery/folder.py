"""A command's run in the outbox. It is quick to import, so that the script can start first."""

import json
from typing import Any

from fitscope.probe.outbox.folder import OutboxFolder
from fitscope.recording.events import Source
from fitscope.recording.labels import Labels
from fitscope.recording.overrides import Plan
from fitscope.settings import Settings


class LocalFolder(OutboxFolder):
    def __init__(
        self,
        settings: Settings,
        source: Source,
        script: str,
        plan: Plan | None = None,
        labels: Labels | None = None,
    ) -> None:
        """Raises FitscopeError if nothing can be recorded there."""
        settings.make_folder(settings.outbox.name)
        details = (labels or Labels()).model_dump(exclude_none=True)
        details |= {"plan": plan.model_dump()} if plan else {}
        super().__init__(settings.home, source, script, details)
        self.spec = self.path / "spec.json"
        self._switches = {
            "calibration_folder": settings.calibration_folder,
            "accounting": settings.accounting,
            "hang_seconds": settings.hang_seconds,
        }

    def write_spec(self, spec: dict[str, Any]) -> None:
        """What the probe is to run, and where it reports. Raises FitscopeError."""
        own = {"run_id": self.run_id, "journal": str(self.journal), **self._switches}
        try:
            self.spec.write_text(json.dumps(spec | own), encoding="utf-8")
        except OSError as error:
            self.give_up(error)
