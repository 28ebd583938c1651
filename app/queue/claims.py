"""Grants a run and its device to the worker that asks first."""

import time

from sqlalchemy import select, update

from fitscope.app import workloads
from fitscope.app.access.people import Person
from fitscope.app.context import Context
from fitscope.app.http.problems import ConflictError
from fitscope.app.queue import admin_only, lifecycle, placement
from fitscope.app.store.tables import AttemptRow, DeviceRow, HostRow, JobRow, RunRow
from fitscope.recording.overrides import Overrides
from fitscope.recording.protocol import Assignment


def claim(context: Context, run_id: str, device_id: str, worker: Person) -> Assignment:
    with context.database.write() as session:
        device = session.get(DeviceRow, device_id)
        if device is None:
            raise ConflictError("That device has not reported yet.")
        if not worker.may_work_for(device.reported_by):
            raise ConflictError("That device belongs to another worker.")
        host = session.get_one(HostRow, device.host_id, with_for_update=True)
        run = lifecycle.lock_run(session, run_id)
        if run.status != "queued" or run.offered_to != device_id:
            raise ConflictError("That run was not offered to this device.")
        if host.drained_at or not placement.is_free_now(session, device):
            raise ConflictError("That device is busy or drained.")
        by_admin = run.owner in admin_only.admins(session)
        if not admin_only.admits(device, by_admin=by_admin):
            raise ConflictError("That device takes only admins' jobs.")
        if run.device_name is None:  # No model of hardware was chosen for it: this one sets it.
            siblings = update(RunRow).where(
                RunRow.job_id == run.job_id, RunRow.device == run.device
            )
            session.execute(siblings.values(device_name=device.name))
        now = time.time()
        run.status, run.device_id, run.device_name = "running", device.id, device.name
        run.attempt, run.started_at, run.heard_at, run.live = run.attempt + 1, now, now, {}
        run.given_up_at, run.judgement = None, {}
        session.add(
            AttemptRow(
                run_key=run.key,
                number=run.attempt,
                device_id=device.id,
                claimed_by=worker.name,
                status="running",
                started_at=now,
                clock_offset_seconds=host.clock_offset_seconds,
            )
        )
        lifecycle.runs_changed(context, session, [run])
        workload = workloads.find(session, run.workload or "")
        asked = session.scalars(select(JobRow.request).where(JobRow.id == run.job_id)).one()
        return Assignment(
            run_id=run.id,
            attempt=run.attempt,
            job_id=run.job_id,
            workload=workload.id,
            kind=workload.kind,
            file_name=workload.file_name,
            entry=run.entry,
            args=run.args,
            data=run.data,
            environment=asked.get("environment"),
            data_folder=asked.get("data_folder"),
            # The worker makes a notebook's notes itself, whether or not it is in a project.
            notes=workload.notes if workload.kind == "model" else [],
            overrides=Overrides(**run.overrides),
            trial=run.trial,
            owner=run.owner,
            by_admin=by_admin,
            time_limit_seconds=run.time_limit_seconds,
        )
