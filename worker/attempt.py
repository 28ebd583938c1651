"""One attempt at a claimed run: set up its folder, supervise it, and deliver what it left."""

import logging
import os
import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass

from fitscope.connection import Connection, ServerError
from fitscope.doctor.after_run import check_after
from fitscope.hardware.devices import discover
from fitscope.journal import outcome
from fitscope.journal.background_shipper import BackgroundShipper
from fitscope.journal.machine_facts import describe_machine
from fitscope.journal.observer import Observer
from fitscope.journal.outcome import Outcome
from fitscope.journal.reader import read_events
from fitscope.journal.shipper import Shipper
from fitscope.probe.launch.pinned_variables import DEVICE_CHOICES
from fitscope.probe.outbox.ownership import own
from fitscope.probe.reporting.journal import JOURNAL_FORMAT, JournalWriter
from fitscope.recording.events import EnvironmentEvent
from fitscope.recording.protocol import Assignment
from fitscope.settings import Settings
from fitscope.worker.advice import add_advice
from fitscope.worker.confinement.confiner import Confiner
from fitscope.worker.confinement.denied_access import explain
from fitscope.worker.environments.provider import Provider
from fitscope.worker.files import delivery
from fitscope.worker.files.carry_over import JobFolders, with_carry_over
from fitscope.worker.files.data_folder import find_data_folder, link_data_folder
from fitscope.worker.files.run_folder import RunFolder
from fitscope.worker.files.staging import ParameterError, Staged, Stager
from fitscope.worker.process.launcher import Launcher
from fitscope.worker.process.supervisor import Supervisor
from fitscope.workloads.faults import SetupError, UnusableError
from fitscope.workloads.worker_places import DataFolder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerContext:
    settings: Settings
    connection: Connection
    launcher: Launcher
    device_id: str
    gpu_uuid: str | None
    stopping: threading.Event
    confiner: Confiner
    job_folders: JobFolders


class _StoppedError(Exception):
    def __init__(self, ending: Outcome) -> None:
        self.ending = ending


def do_attempt(context: WorkerContext, assignment: Assignment) -> None:
    run_id, number = assignment.run_id, assignment.attempt
    folder = RunFolder(context.settings.make_folder("runs", f"{run_id}-{number}"))
    with own(folder.path), closing(JournalWriter(folder.journal)) as journal:
        observer = Observer(journal)
        observer.write("begin", format=JOURNAL_FORMAT, run_id=run_id, attempt=number)
        shipper = Shipper(context.connection, folder.journal, run_id, number)
        background = BackgroundShipper(shipper)
        try:
            with ExitStack() as held:
                ending = _execute(context, assignment, folder, observer, background, held)
            observer.end(ending)
            if ending["status"] == "cancelled":  # Its user is waiting, and files can be large.
                background.close()
                shipper.ship()
            has_all_files = delivery.upload_files(context.settings, context.connection, folder)
            background.close()
            is_deleted = shipper.ship().deleted
        except (ServerError, OSError) as error:
            logger.info("Run %s will be delivered later: %s", run_id, error)
        else:
            keep_files = not has_all_files and not is_deleted
            delivery.clear_away(context.settings, folder, keep_files=keep_files)
        finally:
            background.close()


def _execute(
    context: WorkerContext,
    assignment: Assignment,
    folder: RunFolder,
    observer: Observer,
    background: BackgroundShipper,
    held: ExitStack,
) -> Outcome:
    supervisor = Supervisor(
        context.launcher, observer, background, context.stopping, context.gpu_uuid
    )

    def check_in() -> None:
        if reason := supervisor.reason_to_stop():
            raise _StoppedError(reason)

    try:  # The background shipper keeps the lease meanwhile.
        is_copied = assignment.overrides.proving is not None
        hidden = context.confiner.hidden(by_admin=assignment.by_admin) if is_copied else []
        staged = Stager(context.connection, folder, check_in).stage(assignment, hidden)
        provider = Provider(context.settings, context.confiner, assignment, observer, check_in)
        data = _find_data(context, assignment)  # First, so that a slip in its path costs no build.
        staged.environment = provider.provide(staged, context.launcher.python, folder.scratch, held)
        if data:  # Last, so that no requirement is read through the link.
            staged.notices.append(link_data_folder(data, staged.folder))
            staged.data_folder = data.path
        spec = staged.for_probe(assignment.run_id, context.gpu_uuid, trial=assignment.trial)
        calibration = context.confiner.calibration_folder(by_admin=assignment.by_admin)
        spec |= {"calibration_folder": calibration, "accounting": context.settings.accounting}
        spec["hang_seconds"] = context.settings.hang_seconds
        kept = folder.for_the_run
        if (experiment := staged.overrides.experiment) and assignment.job_id:
            carried = held.enter_context(context.job_folders.of_job(assignment.job_id))
            spec, kept = with_carry_over(spec, experiment, carried), [*kept, carried]
        folder.prepare(spec | {"profile_folder": str(folder.work)})
        held.enter_context(context.confiner.queued_run(context.launcher, staged, kept, assignment))
    except _StoppedError as stop:
        return stop.ending
    except SetupError as error:
        return outcome.failed("setup_failed", str(error))
    except UnusableError as error:
        is_override = isinstance(error, ParameterError)
        return outcome.failed("override_failed" if is_override else "script_error", str(error))
    except (ServerError, OSError) as error:
        return outcome.failed("interrupted", f"The worker could not set the run up: {error}")
    return _run(context, assignment, folder, observer, supervisor, staged)


def _run(
    context: WorkerContext,
    assignment: Assignment,
    folder: RunFolder,
    observer: Observer,
    supervisor: Supervisor,
    staged: Staged,
) -> Outcome:
    observer.write("environment", values=_describe_hardware(context))
    if staged.environment:
        name = assignment.environment or "built from the project's requirements"
        observer.write("environment", values={"job_environment": name})
    for message in staged.notices:
        observer.write("notice", message=message)
    ending = supervisor.run(folder, staged, assignment.time_limit_seconds)
    cut = [file.identity for file in supervisor.unfinished]
    if notice := delivery.mark_unfinished(folder, cut):
        observer.write("notice", message=notice)
    python = str(staged.environment.python) if staged.environment else context.launcher.python
    # The doctor is not confined, so it starts no Python that a submitter chose or built.
    may_check = assignment.by_admin or not staged.environment
    if context.gpu_uuid and ending.get("kind") == "device_unavailable" and may_check:
        _add_checkup(context, assignment, folder, observer, python)
    return add_advice(explain(ending, context.launcher.rules), assignment, python)


def _find_data(context: WorkerContext, assignment: Assignment) -> DataFolder | None:
    if not assignment.data_folder:
        return None
    hidden = context.confiner.hidden(by_admin=assignment.by_admin)
    return find_data_folder(assignment.data_folder, hidden)


def _add_checkup(
    context: WorkerContext,
    assignment: Assignment,
    folder: RunFolder,
    observer: Observer,
    python: str,
) -> None:
    """While the run still holds its device, and with the variables that an admin's run had."""
    variables = {name: "" for name in DEVICE_CHOICES if name in os.environ}  # None hid the GPU.
    variables["CUDA_VISIBLE_DEVICES"] = context.gpu_uuid or ""
    if backend := assignment.overrides.backend:
        variables["KERAS_BACKEND"] = backend
    observer.flush_console()
    try:
        events = [event for _, event in read_events(folder.journal)]
        for event in events:
            # The doctor is not confined, and a variable can name code for it to load.
            if isinstance(event, EnvironmentEvent) and not assignment.by_admin:
                event.values.pop("variables", None)
        if checkup := check_after(events, python, variables):
            observer.write("evidence", checkup=checkup.model_dump())
    except Exception:
        logger.exception("The doctor failed")  # The run must still get its end.


def _describe_hardware(context: WorkerContext) -> dict[str, object]:
    host_id = context.settings.host_id or ""
    return describe_machine(host_id, discover(host_id).devices, context.gpu_uuid)
