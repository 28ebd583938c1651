"""A card that a run finds unusable before the doctor, who waits for an idle machine, has looked."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.app.queue import admin_only
from fitscope.app.store.tables import AttemptRow, DeviceRow, HostRow, JobRow, RunRow
from fitscope.recording.checkup import Checkup


def adopt_checkup(session: Session, run: RunRow, attempt: AttemptRow) -> bool:
    """The run's checkup stands for its machine's first, unless the run brought the fault along."""
    stored = attempt.evidence.get("checkup")
    fault = stored and Checkup.model_validate(stored).gpu_fault
    if not fault or fault.id == "gpu-hidden" or run.overrides.get("backend"):
        return False
    if attempt.environment.get("job_environment"):
        return False
    if run.owner not in admin_only.admins(session):  # A script can write its own journal.
        return False
    host_id = select(DeviceRow.host_id).where(DeviceRow.id == run.device_id).scalar_subquery()
    # A host is otherwise locked before its runs, so waiting for it here could deadlock.
    its_host = select(HostRow).where(HostRow.id == host_id).with_for_update(skip_locked=True)
    host = session.scalar(its_host)
    if host is None or host.checkup:
        return False
    host.checkup = stored
    return True


def move_to_cpu(session: Session, failed: RunRow) -> list[RunRow]:
    """Queue a training that named no device on the CPU instead. Returns the other runs moved."""
    job = session.scalars(select(JobRow).where(JobRow.id == failed.job_id)).one()
    of_job = select(RunRow).where(RunRow.job_id == job.id, RunRow.id != failed.id)
    others = list(session.scalars(of_job.with_for_update()))
    is_untouched = all(run.status == "queued" for run in others) and not failed.cancel_requested
    if job.kind != "train" or job.request.get("devices") or not is_untouched:
        return []
    failed.status, failed.error, failed.error_kind, failed.ended_at = "queued", None, None, None
    for run in (failed, *others):
        run.device, run.device_kind, run.device_name = "cpu", "cpu", None
    return others
