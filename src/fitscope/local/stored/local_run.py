"""One run in the outbox. Only labelling it changes its journal."""

import os
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fitscope.errors import FitscopeError
from fitscope.hardware.metrics import known_columns
from fitscope.journal import outcome
from fitscope.journal.reader import read_events
from fitscope.local.checkpoint import Checkpoint
from fitscope.local.delivery.attendance import why_unattended
from fitscope.local.replay import Replay
from fitscope.probe.outbox.ownership import own
from fitscope.probe.reporting.journal import JournalWriter
from fitscope.recording import events
from fitscope.recording.script_profile import ScriptProfile
from fitscope.runs.series import Series
from fitscope.schemas import Run

if TYPE_CHECKING:
    from fitscope.rendering.run_report import RunContents

_WORTH_SAVING_BYTES = 2**15
_ROWS_IN_A_PART = 5000


class Bulk(NamedTuple):
    """What a run's fold leaves out."""

    samples: Series
    steps: Series
    output: str
    profile: ScriptProfile | None


class LocalRun:
    def __init__(self, journal: Path, begin: events.BeginEvent) -> None:
        self.journal, self.begin = journal, begin
        self.id, self.job_id = begin.run_id, begin.plan.job_id if begin.plan else None

    @cached_property
    def replay(self) -> Replay:
        # Asked first, or a run that ended in between would seem to have been killed.
        error = why_unattended(self.journal)
        checkpoint = Checkpoint.load(self.journal)
        replay, start = checkpoint.replay, checkpoint.read_bytes
        for number, event in read_events(self.journal, start):
            replay.take(event)
            checkpoint.read_bytes = number
        if checkpoint.read_bytes - start > _WORTH_SAVING_BYTES:
            checkpoint.save(self.journal)
        if error and replay.state.fields["status"] == "running":
            ending = outcome.failed("interrupted", error)
            replay.take(events.EndEvent(type="end", time=self.journal.stat().st_mtime, **ending))
        return replay

    @cached_property
    def unjudged(self) -> Run:
        """Enough to search it by."""
        return self.replay.to_unjudged_run()

    @cached_property
    def run(self) -> Run:
        return self.replay.to_run()

    def label(self, labels: dict[str, Any]) -> Run:
        """A server takes the change with the rest of the journal."""
        try:
            with own(self.journal.parent):
                before = self.journal.stat()
                with closing(JournalWriter(self.journal)) as writer:
                    writer.write("labels", labels=labels)
                # For a run that was killed, this time is its end.
                os.utime(self.journal, ns=(before.st_atime_ns, before.st_mtime_ns))
        except OSError as error:
            raise FitscopeError(f"Cannot write to {self.journal}: {error.strerror}.") from None
        return LocalRun(self.journal, self.begin).run

    def read_contents(self) -> "RunContents":
        """What its report is made from."""
        from fitscope.rendering.run_report import RunContents  # Slow to import.

        samples, steps, _, profile = self.read_bulk()
        return RunContents(self.run, samples, steps, profile, self.replay.sources)

    def read_bulk(self) -> Bulk:
        samples, steps, lines = _Rows(), _Rows(), []
        pending, profile = "", None
        peak: dict[str, float | None] = {}
        for _, event in read_events(self.journal):
            if isinstance(event, events.SampleEvent):
                samples.add(event.time, known_columns(event.values) | peak)
            elif isinstance(event, events.OutputEvent):
                lines.append(event.text)
                pending = event.pending
            elif isinstance(event, events.ScriptProfileEvent):
                profile = event
            elif isinstance(event, events.ProgressEvent | events.EpochEvent):
                if event.framework_peak_bytes:
                    peak = {"framework_peak_bytes": event.framework_peak_bytes}
                if isinstance(event, events.ProgressEvent) and event.step_seconds is not None:
                    times = event.model_dump(include={"step_seconds", "step_max_seconds"})
                    steps.add(event.time, times)
        return Bulk(samples.to_series(), steps.to_series(), "".join(lines) + pending, profile)


class _Rows:
    """Packed as they come, since a day's samples as dictionaries take half a gigabyte."""

    def __init__(self) -> None:
        self._parts: list[Series] = []
        self._rows: list[tuple[float, dict[str, float | None]]] = []

    def add(self, time: float, values: dict[str, float | None]) -> None:
        self._rows.append((time, values))
        if len(self._rows) == _ROWS_IN_A_PART:
            self._parts.append(Series.from_rows(self._rows))
            self._rows = []

    def to_series(self) -> Series:
        return Series.join([*self._parts, Series.from_rows(self._rows)])
