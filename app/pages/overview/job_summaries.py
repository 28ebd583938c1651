"""What a list shows of a job, without reading each of its runs."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from fitscope.app.jobs import job_queries
from fitscope.app.store.tables import JobRow, RunRow
from fitscope.recording.labels import Origin
from fitscope.schemas import JobAnswer

_FIGURES = ("batch_size", "epoch_seconds", "samples_per_second")


class JobSummary(NamedTuple):
    job: JobRow
    answer: JobAnswer | None
    origin: Origin
    runs: int
    kinds: list[str]
    """Of its devices."""
    ranges: dict[str, tuple[float | None, float | None]]


def summarise(
    session: Session, job_ids: Iterable[str], *conditions: ColumnElement[bool]
) -> dict[str, JobSummary]:
    """Of the runs that meet the conditions."""
    columns = [getattr(RunRow, name) for name in ("device_kind", *_FIGURES)]
    ends = [end(column) for column in columns for end in (func.min, func.max)]
    query = select(RunRow.job_id, func.min(RunRow.key), func.count(), *ends)
    query = query.where(RunRow.job_id.in_(job_ids), *conditions).group_by(RunRow.job_id)
    found = session.execute(query).all()
    jobs = job_queries.rows_by_id(session, (row[0] for row in found))
    firsts = select(RunRow.key, RunRow.origin).where(RunRow.key.in_([row[1] for row in found]))
    origins = dict(session.execute(firsts).all())
    summaries = {}
    for job_id, first, count, *extremes in found:
        kinds, *ranges = zip(extremes[::2], extremes[1::2], strict=True)
        summaries[job_id] = JobSummary(
            jobs[job_id],
            job_queries.stored_answer(jobs[job_id]),
            Origin(**origins[first]),
            count,
            list(dict.fromkeys(filter(None, kinds))),
            dict(zip(_FIGURES, ranges, strict=True)),
        )
    return summaries
