"""Finds the runs that are to be compared."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field, field_validator
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from fitscope.app.http.problems import NotFoundError
from fitscope.app.runs import run_queries, script_lines
from fitscope.app.store.tables import JobRow, RunRow
from fitscope.comparison import ComparedRuns, compare
from fitscope.errors import FitscopeError, quoted
from fitscope.recording.script_profile import SourceFile
from fitscope.recording.values import Text
from fitscope.schemas import ACTIVE, Run
from fitscope.schemas.field_errors import InvalidError
from fitscope.schemas.tuning import TuneResult

MOST_RUNS = 1000

_MOST_IDS = 100
_MOST_LIVE_EPOCHS = 5000


class Target(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    metric: Text | None = Field(
        None,
        max_length=200,
        description="The metric for time to quality. By default, the validation loss.",
    )
    target: float | None = Field(
        None,
        description="The value to reach. By default, one that half of the configurations reach.",
    )

    @field_validator("metric", "target", mode="before")
    @classmethod
    def _read_blank(cls, value: object) -> object:
        return None if isinstance(value, str) and not value.strip() else value


class Selection(Target):
    id: list[Text] = Field(
        [],
        max_length=_MOST_IDS,
        description="The ids of jobs or runs: `?id=A&id=B`, or `?id=A,B`. The first is the "
        "baseline.",
    )

    @field_validator("id", mode="before")
    @classmethod
    def _read_ids(cls, values: list[str]) -> list[str]:
        return list(dict.fromkeys(" ".join(values).replace(",", " ").split()))


def compare_ids(
    session: Session, ids: Sequence[str], target: Target, *, need_epochs: bool = True
) -> ComparedRuns:
    """A page asks again and again while runs go on, so very many epochs then wait for the end."""
    rows = _find_rows(session, ids)
    epochs = sum(row.live.get("epochs_done", 0) for row in rows)
    is_live = any(row.status in ACTIVE for row in rows)
    is_light = not need_epochs or len(rows) == 1 or (is_live and epochs > _MOST_LIVE_EPOCHS)
    found = run_queries.whole(
        session, rows, latest_only=1 if is_light and epochs > _MOST_LIVE_EPOCHS else None
    )
    query = select(JobRow.id, JobRow.result).where(JobRow.id.in_(ids), JobRow.kind == "tune")
    tunings = {job_id: TuneResult(**result or {}) for job_id, result in session.execute(query)}

    def sources_of(run: Run) -> list[SourceFile]:
        return script_lines.read_sources(session, *run_queries.find_with_secrets(session, run.id))

    try:
        comparison = compare(found, target.metric, target.target, tunings, sources_of)
        return ComparedRuns(runs=found, comparison=comparison)
    except FitscopeError as error:
        raise InvalidError({"metric": str(error)}) from None


def whole_runs(session: Session, ids: Sequence[str], target: Target) -> ComparedRuns:
    """With every epoch, to take away."""
    compared = compare_ids(session, ids, target)
    if any(len(run.epochs) < run.epochs_done for run in compared.runs):
        compared.runs = run_queries.whole(session, _find_rows(session, ids))
    return compared


def _find_rows(session: Session, ids: Sequence[str]) -> list[RunRow]:
    if not ids:
        raise InvalidError({"id": "Name the jobs or runs to compare."})
    query = select(RunRow).where(or_(RunRow.id.in_(ids), RunRow.job_id.in_(ids)))
    query = query.order_by(RunRow.created_at, RunRow.key)
    rows = session.scalars(query.limit(MOST_RUNS + 1)).all()
    if len(rows) > MOST_RUNS:
        raise InvalidError({"id": f"A comparison may have up to {MOST_RUNS:,} runs."})
    known = {each for row in rows for each in (row.id, row.job_id)}
    if missing := [each for each in ids if each not in known]:
        raise NotFoundError(f"There is no job or run {quoted(missing[0])}.")
    places: dict[str | None, int] = {each: place for place, each in enumerate(ids)}
    return sorted(rows, key=lambda row: places.get(row.job_id, places.get(row.id, 0)))
