"""The conditions under which a search finds a job or a run."""

from sqlalchemy import ColumnElement, or_, select

from fitscope.app.store.tables import JobRow, RunRow
from fitscope.runs.search_words import is_setting, may_start_a_commit, query_words


def found_by(table: type[JobRow | RunRow], query: str) -> list[ColumnElement[bool]]:
    """A run is found by its job's words too, and a job by whatever one of its runs is."""
    conditions = [_has(word) for word in query_words(query)]
    if conditions and table is JobRow:
        return [JobRow.id.in_(select(RunRow.job_id).where(*conditions))]
    return conditions


def _has(word: str) -> ColumnElement[bool]:
    text, part = RunRow.search_text.expression, word
    if is_setting(word):
        text, part = text + " ", f"{word} "
    jobs = select(JobRow.id).where(JobRow.search_text.contains(word, autoescape=True))
    places = [
        text.contains(part, autoescape=True),
        RunRow.job_id.in_(jobs.correlate(None)),
    ]
    if may_start_a_commit(word):
        places.append(RunRow.origin["commit"].as_string().startswith(word))
    return or_(*places)
