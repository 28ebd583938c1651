"""What becomes of a journal whose owner was killed."""

from contextlib import closing
from pathlib import Path

from fitscope.journal import outcome
from fitscope.journal.reader import find_last
from fitscope.probe.reporting.journal import JournalWriter
from fitscope.recording.events import EndEvent


def end_if_abandoned(journal: Path, message: str) -> None:
    """For a journal that the caller has just come to own."""
    if find_last(journal, EndEvent) is None:
        last_written = journal.stat().st_mtime
        with closing(JournalWriter(journal)) as writer:
            writer.write("end", **outcome.failed("interrupted", message), time=last_written)
