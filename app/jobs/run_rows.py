"""Makes the rows of a job's queued runs, at its start and as an automatic range grows."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.app.search import search_text
from fitscope.app.store.tables import JobRow, RunRow
from fitscope.jobs import auto_range
from fitscope.jobs.grid import fill_arguments
from fitscope.recording.overrides import PlannedRun
from fitscope.runs.headline import Headline
from fitscope.schemas import ACTIVE, RunBrief, new_id

OF_DEVICE = ("device_kind", "device_name", "script", "entry", "data", "trial")


def add_runs(
    session: Session,
    job: JobRow,
    planned: Sequence[PlannedRun],
    by_device: Mapping[str, Mapping[str, Any]],
) -> None:
    """`by_device` has the columns in `OF_DEVICE`."""
    now, rows = time.time(), []
    for device, overrides, repeat, time_limit in planned:
        run = RunRow(
            id=new_id(),
            job_id=job.id,
            name=job.name,
            tags=job.tags,
            note=job.note,
            origin=job.request.get("origin") or {},
            owner=job.owner,
            workload=job.workload,
            status="queued",
            device=device,
            overrides=overrides.model_dump(exclude_defaults=True),
            args=fill_arguments(job.request.get("args", []), overrides.arguments),
            repeat=repeat,
            time_limit_seconds=time_limit or job.request.get("time_limit_seconds"),
            created_at=now,
            **by_device[device],
        )
        rows.append(run)
    session.add_all(rows)
    search_text.refresh(session, rows)


def extend_range(session: Session, job: JobRow) -> None:
    if job.source != "queue" or not job.request.get("auto_range"):
        return
    rows = session.scalars(select(RunRow).where(RunRow.job_id == job.id).order_by(RunRow.key)).all()
    if not any(row.status in ACTIVE or row.cancel_requested for row in rows):
        tried = auto_range.tried_so_far([*map(_brief, rows)])
        planned = auto_range.next_runs(tried, job.request.get("repeats", 1))
        by_device = {row.device or "": {k: getattr(row, k) for k in OF_DEVICE} for row in rows}
        add_runs(session, job, planned, by_device)


def _brief(row: RunRow) -> RunBrief:
    return RunBrief.model_validate({**vars(row), **Headline(**row.live).figures()})
