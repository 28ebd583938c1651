"""Keeps the stored findings up to date, so that lists and long runs need not work them out."""

import time

from sqlalchemy import ColumnElement, select, update

from fitscope.app.context import Context
from fitscope.app.runs import run_queries
from fitscope.app.runs.rules_edition import rules_edition
from fitscope.app.search import search_text
from fitscope.app.store.tables import JobRow, RunRow
from fitscope.schemas import ACTIVE

_SECONDS_AT_A_TIME = 0.1
_RUNS_AT_A_TIME = 50
_REST = 20
"""Runs in progress wait this many times as long as they took to judge."""


class Judging:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._has_begun = False
        self._going: list[int] = []
        self._going_due = 0.0

    def catch_up(self) -> None:
        if not self._has_begun:
            with self._context.database.write() as session:
                outdated = update(RunRow).where(RunRow.judged_by != rules_edition())
                session.execute(outdated.values(judged_by=None))
            self._has_begun = True
        self._judge_some(self._find(RunRow.status.not_in(ACTIVE), _RUNS_AT_A_TIME))
        if (began := time.monotonic()) >= self._going_due:
            self._going = self._going or self._find(RunRow.status == "running", None)
            self._judge_some(self._going, only_if_long=not self._context.pacing.run_pause_seconds)
            self._going_due = began + 1 + _REST * (time.monotonic() - began)

    def _find(self, condition: ColumnElement[bool], most: int | None) -> list[int]:
        query = select(RunRow.key).where(RunRow.judged_by.is_(None), condition)
        with self._context.database.read() as session:
            return list(session.scalars(query.order_by(RunRow.key.desc()).limit(most)))

    def _judge_some(self, keys: list[int], *, only_if_long: bool = False) -> None:
        """Leaves in `keys` those that it had no time for."""
        began = time.monotonic()
        while keys and time.monotonic() - began < _SECONDS_AT_A_TIME:
            self._judge(keys.pop(0), only_if_long)

    def _judge(self, key: int, only_if_long: bool) -> None:
        with self._context.database.read() as session:
            if (row := session.get(RunRow, key)) is None:
                return
            if (
                only_if_long
                and row.live.get("epochs_done", 0) <= run_queries.MOST_EPOCHS_TO_JUDGE_LIVE
            ):
                return
            seen, attempt, job_id = (row.status, row.heard_at), row.attempt, row.job_id
            judgement = run_queries.judge_afresh(session, row).model_dump(exclude_defaults=True)
        with self._context.database.write() as session:
            if job_id:  # Its answer may rest on this run's findings.
                answered = update(JobRow).where(JobRow.id == job_id, JobRow.answer.is_not(None))
                session.execute(answered.values(answer=None))
            row = session.get(RunRow, key, with_for_update=True)
            if row and row.attempt == attempt:
                row.judgement = judgement
                is_final = seen == (row.status, row.heard_at) and row.status not in ACTIVE
                row.judged_by = rules_edition() if is_final else None
                if is_final:  # An earlier version may have searched by fewer words.
                    search_text.refresh(session, [row])
