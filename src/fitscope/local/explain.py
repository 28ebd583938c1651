"""`fitscope explain`: reads a log, reports on it, and leaves it for the dashboard."""

import sys
import time
from contextlib import nullcontext
from pathlib import Path

from fitscope.errors import FitscopeError
from fitscope.findings import report
from fitscope.journal.reader import read_events
from fitscope.local.delivery.folder import LocalFolder
from fitscope.local.delivery.uplink import Uplink
from fitscope.local.replay import replay
from fitscope.logs.decoding import MAX_LOG_BYTES, LogTooLargeError
from fitscope.logs.events import Fields, as_events, describe_log
from fitscope.recording.labels import Labels
from fitscope.schemas import Run, new_id
from fitscope.settings import Settings, load_settings
from fitscope.terminal import plain

_DELIVERY_SECONDS = 5


def explain_log(source: str, labels: Labels) -> tuple[Run, report.Summary]:
    """`source` is a file, or `-` for standard input."""
    default_name = "pasted log" if source == "-" else Path(source).name
    name, events = describe_log(_read(source), labels.name or default_name)
    labels = labels.model_copy(update={"name": name})
    try:
        run, link, whereabouts = _record(load_settings(), labels, events)
    except FitscopeError as error:  # The answer does not depend on a data folder.
        run = replay(as_events(new_id(), name, events, time.time()))
        run = run.model_copy(update=dict(labels))
        link, whereabouts = None, f"It was not saved. {error}"
    summary = report.summarise(run)
    summary.link, summary.whereabouts = link, whereabouts
    return run, summary


def _read(source: str) -> bytes:
    try:
        if source != "-" and Path(source).stat().st_size > MAX_LOG_BYTES:
            raise LogTooLargeError
        with nullcontext(sys.stdin.buffer) if source == "-" else open(source, "rb") as file:
            return file.read(MAX_LOG_BYTES + 1)
    except OSError as error:
        raise FitscopeError(f"Cannot read {plain(source)}: {error.strerror}.") from None


def _record(
    settings: Settings, labels: Labels, events: list[Fields]
) -> tuple[Run, str | None, str | None]:
    """With its link, or else what became of it."""
    folder = LocalFolder(settings, "log", "", labels=labels)
    try:
        for fields in events:
            folder.writer.write(fields["type"], **fields)
    except OSError as error:
        folder.give_up(error)
    run = replay(event for _, event in read_events(folder.journal))
    return run, *Uplink(settings, folder).finish(_DELIVERY_SECONDS)
