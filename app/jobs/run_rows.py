"""Makes the rows of a job's queued runs, at its start and as an automatic range grows."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.app.store.tables import JobRow, RunRow
from fitscope.jobs import auto_range
from fitscope.jobs.grid import fill_arguments
from fitscope.recording.overrides import PlannedRun
from fitscope.runs.headline import Headline
from fitscope.schemas import ACTIVE, RunBrief, new_id

OF_DEVICE = ("device_kind", "device_name", "script", "entry", "data", "trial")


def search_text(*parts: str | None) -> str:
    """Folded here, because SQLite's own case-insensitive match knows only ASCII."""
    return " ".join(filter(None, parts)).casefold()


def add_runs(
    session: Session,
    job: JobRow,
    planned: Sequence[PlannedRun],
    by_device: Mapping[str, Mapping[str, Any]],
) -> None:
    """`by_device` has the columns in `OF_DEVICE`."""
    now = time.time()
    for device, overrides, repeat, time_limit in planned:
        run_id, columns = new_id(), by_device[device]
        hardware = (device, columns["device_kind"], columns["device_name"])
        run = RunRow(
            id=run_id,
            job_id=job.id,
            name=job.name,
            tags=job.tags,
            origin=job.request.get("origin") or {},
            owner=job.owner,
            workload=job.workload,
            status="queued",
            search_text=search_text(run_id, job.search_text, *hardware),
            device=device,
            overrides=overrides.model_dump(exclude_defaults=True),
            args=fill_arguments(job.request.get("args", []), overrides.arguments),
            repeat=repeat,
            time_limit_seconds=time_limit or job.request.get("time_limit_seconds"),
            created_at=now,
            **columns,
        )
        session.add(run)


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
