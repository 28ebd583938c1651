"""Delivers the runs in a folder that was copied from another machine. It only reads that folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from fitscope.connection import Connection, ServerError
from fitscope.errors import FitscopeError
from fitscope.journal.reader import find_last, read_begin
from fitscope.journal.shipper import Shipper
from fitscope.probe.outbox.folder import JOURNAL
from fitscope.probe.reporting.journal import JOURNAL_FORMAT
from fitscope.recording.events import BeginEvent, EndEvent

_DEEPEST = 4
_REFUSALS = (403, 413, 422)
_UNENDED_TRIAL = "This trial had not ended when it was copied. A later copy will have it."


class Delivery(NamedTuple):
    what: str
    """A run's name and id, or a path."""
    state: Literal["sent", "known", "refused"]
    remark: str = ""


def deliver_folder(folder: Path, connection: Connection) -> Iterator[Delivery]:
    """Oldest first. Raises FitscopeError if it has no run, or if the server takes nothing."""
    if not os.path.lexists(folder):
        raise FitscopeError(f"There is no folder {folder}.")
    if os.path.isfile(folder) and folder.suffix != ".jsonl":
        raise FitscopeError(f"{folder} is a file. Give a folder, and unpack an archive first.")
    runs, faults = [], list[Delivery]()
    for journal in _find_journals(folder, faults):
        try:
            runs.append((_read_start(journal), journal))
        except FitscopeError as error:
            faults.append(Delivery(str(journal), "refused", str(error)))
    if not (runs or faults):
        raise FitscopeError(
            f"{folder} has no runs. Give a data folder, its outbox, or one run's folder from there."
        )
    yield from faults
    for begin, journal in sorted(runs, key=lambda each: each[0].time):
        yield _deliver(begin, journal, connection)


def _find_journals(folder: Path, faults: list[Delivery]) -> Iterator[Path]:
    def note(error: OSError) -> None:
        faults.append(Delivery(error.filename, "refused", f"It cannot be read: {error.strerror}."))

    if os.path.isfile(folder):
        yield folder
        return
    for parent, folders, files in os.walk(folder, onerror=note):
        if "outbox" in folders:  # The rest of a data folder is a server's and a worker's.
            folders[:] = [each for each in folders if each in ("outbox", "kept")]
        if len(Path(parent).relative_to(folder).parts) >= _DEEPEST:
            folders.clear()
        if JOURNAL in files:
            yield Path(parent, JOURNAL)


def _read_start(journal: Path) -> BeginEvent:
    try:
        begin = read_begin(journal)
    except OSError as error:
        raise FitscopeError(f"It cannot be read: {error.strerror}.") from None
    if begin is None:
        raise FitscopeError("It does not begin as a run's journal does.")
    if begin.format > JOURNAL_FORMAT:
        raise FitscopeError("A newer fitscope wrote it. Upgrade this one.")
    if begin.source == "queue":
        raise FitscopeError("It is a queued run's, which only its worker can deliver.")
    return begin


def _deliver(begin: BeginEvent, journal: Path, connection: Connection) -> Delivery:
    """A journal with no end gets none, so that a later copy can go on where this one stops."""
    what, has_ended = f"{begin.name} (run {begin.run_id})", bool(find_last(journal, EndEvent))
    # The server would draw the job's conclusion from the trial's seeming failure, and keep it.
    if not has_ended and begin.plan and begin.plan.job_kind in ("tune", "prove"):
        return Delivery(what, "refused", _UNENDED_TRIAL)
    shipper = Shipper(connection, journal, begin.run_id, 1)
    try:
        before = shipper.catch_up()
        receipt = shipper.ship()
    except ServerError as error:
        if error.status not in _REFUSALS:
            raise
        return Delivery(what, "refused", str(error))
    if receipt.deleted:
        return Delivery(what, "refused", "The server would not take it.")
    if receipt.received == before:
        return Delivery(what, "known")
    remark = "It had not ended when it was copied. A later copy will complete it."
    return Delivery(what, "sent", "" if has_ended else remark)
