"""Keeps the words that each run and job is found by up to date."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from fitscope.app.runs import run_queries
from fitscope.app.store.tables import JobRow, RunRow
from fitscope.runs.search_words import fold_words, search_words


def refresh(session: Session, rows: Sequence[RunRow]) -> None:
    session.flush()
    for row, run in zip(rows, run_queries.as_searched(session, rows), strict=True):
        row.search_text = search_words(run)


def refresh_job(job: JobRow) -> None:
    """Only its labels, since its runs have the rest."""
    job.search_text = fold_words([job.name, *job.tags, job.note])
