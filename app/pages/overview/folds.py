"""One page of the runs list, in which a job's runs are folded under one row."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy.orm import Session

from fitscope.app.http.ordering import read_page
from fitscope.app.pages.overview.job_summaries import JobSummary, summarise
from fitscope.app.runs import run_queries
from fitscope.app.runs.run_queries import RunFilters
from fitscope.app.store.tables import RunRow
from fitscope.schemas import RunBrief


class Fold(NamedTuple):
    """It stands where the first of its runs would, and tells of those that match the search."""

    summary: JobSummary
    shown: list[RunBrief]
    """Empty unless it is open."""


def read(
    session: Session, filters: RunFilters, opened: Collection[str]
) -> tuple[list[RunBrief | Fold], str | None]:
    """The runs of one job are listed flat."""
    conditions, order = filters.conditions(), filters.order()
    rows, cursor = read_page(session, RunRow, conditions, order, filters, fold=not filters.job)
    job_ids = [row.job_id for row in rows if row.job_id and not filters.job]
    folds: dict[str | None, Fold] = {}
    for job_id, summary in summarise(session, job_ids, *conditions).items():
        if summary.runs > 1:
            folds[job_id] = Fold(
                summary, _trials(session, filters, job_id) if job_id in opened else []
            )
    alone = iter(run_queries.briefs(session, [row for row in rows if row.job_id not in folds]))
    return [folds.get(row.job_id) or next(alone) for row in rows], cursor


def _trials(session: Session, filters: RunFilters, job_id: str) -> list[RunBrief]:
    rows, _ = run_queries.search(
        session, filters.model_copy(update={"job": job_id, "cursor": None})
    )
    return run_queries.briefs(session, rows)
