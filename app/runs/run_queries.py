"""Reads runs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, field_validator
from sqlalchemy import ColumnElement, func, literal_column, or_, select
from sqlalchemy.orm import Session

from fitscope.app.devices import device_queries
from fitscope.app.http.ordering import Order, read_page
from fitscope.app.http.paging import Filters, filtered
from fitscope.app.http.problems import NotFoundError
from fitscope.app.queue.waiting import Queue
from fitscope.app.runs import script_lines
from fitscope.app.runs.backpressure import FEW_RUNS
from fitscope.app.runs.rules_edition import rules_edition
from fitscope.app.store import epoch_rows
from fitscope.app.store.tables import (
    DEVICE_IN_ORDER,
    NAME_IN_ORDER,
    AttemptRow,
    EpochRow,
    FileRow,
    FitRow,
    JobRow,
    RunRow,
)
from fitscope.errors import quoted
from fitscope.findings.ranking import Judgement, judge
from fitscope.masking.secrets import Secrets
from fitscope.recording.values import Text, storable
from fitscope.runs.fold import Built, Fields, RunDetails, build_run
from fitscope.runs.headline import Headline
from fitscope.schemas import Attempt, Run, RunBrief
from fitscope.schemas.findings import Badge

MOST_EPOCHS_TO_JUDGE_LIVE = 200
_LONGEST_LISTED_WHOLE = 500
_LISTED_OF_A_LONG_RUN = 100

_FROM_ROW = [name for name in RunBrief.model_fields if name in RunRow.__table__.columns]
_FROM_ATTEMPT = [*RunDetails.model_fields, "traceback", "exit_code"]


View = Literal["full", "brief"]

# Each with the type of its values, and whether they may be null.
_SORTS: dict[str, tuple[Any, type, bool]] = {
    "created_at": (RunRow.created_at, float, False),  # A local run may arrive days after that.
    "name": (literal_column(NAME_IN_ORDER), str, False),
    "status": (RunRow.status, str, False),
    "device": (literal_column(DEVICE_IN_ORDER), str, True),
    "batch_size": (RunRow.batch_size, int, True),
    "epoch_seconds": (RunRow.epoch_seconds, float, True),
    "samples_per_second": (RunRow.samples_per_second, float, True),
}
_SORT_NAMES = ", ".join(f"`{name}`" for name in _SORTS)


class RunFilters(Filters):
    job: Text = Field("", max_length=200)
    device: Text = Field(
        "", max_length=200, description="A device's kind (`cpu` or `gpu`) or its id."
    )
    sort: str = Field(
        "-created_at",
        description=f"One of {_SORT_NAMES}. A minus before it gives the largest first. Runs "
        "without the value come last.",
    )
    view: Literal["bounded", "full", "brief"] = Field(
        "bounded",
        description=f"`bounded` gives whole runs, but only the last {_LISTED_OF_A_LONG_RUN} epochs "
        f"and fits of one that has over {_LONGEST_LISTED_WHOLE}. `full` gives them all, and "
        "`brief` leaves out the epochs and other lists.",
    )

    @field_validator("sort")
    @classmethod
    def _check_sort(cls, sort: str) -> str:
        if sort.removeprefix("-") not in _SORTS:
            raise ValueError(f"Sort by one of {', '.join(_SORTS)}, with or without a minus.")
        return sort

    def order(self) -> Order:
        return Order(RunRow, self.sort, *_SORTS[self.sort.removeprefix("-")])

    def conditions(self) -> list[ColumnElement[bool]]:
        conditions = filtered(RunRow, self)
        if self.job:
            conditions.append(RunRow.job_id == self.job)
        if self.device:
            columns = (RunRow.device, RunRow.device_kind, RunRow.device_id)
            conditions.append(or_(*(column == self.device for column in columns)))
        return conditions


def find_row(session: Session, run_id: str) -> RunRow:
    if run := session.scalar(select(RunRow).where(RunRow.id == storable(run_id))):
        return run
    raise NotFoundError(f"There is no run {quoted(run_id)}.")


def any_exist(session: Session) -> bool:
    return session.scalar(select(RunRow.key).limit(1)) is not None


def find_attempt(session: Session, run: RunRow, number: int) -> AttemptRow | None:
    query = select(AttemptRow).where(AttemptRow.run_key == run.key, AttemptRow.number == number)
    return session.scalar(query)


def latest_attempt_key(session: Session, run: RunRow) -> int:
    """For a run that has not started, a key under which nothing is stored."""
    attempt = find_attempt(session, run, run.attempt)
    return attempt.key if attempt else 0


def search(session: Session, filters: RunFilters) -> tuple[Sequence[RunRow], str | None]:
    return read_page(session, RunRow, filters.conditions(), filters.order(), filters)


def find_secrets(session: Session, rows: Sequence[RunRow]) -> list[Secrets]:
    """For each run, those of its job, so that one secret has one stand-in throughout."""
    jobs = {row.job_id for row in rows if row.args or row.overrides.get("constants")}
    query = select(JobRow.id, JobRow.request).where(JobRow.id.in_(jobs))
    found = session.execute(query).all() if jobs else []
    by_job: dict[str | None, Secrets] = {key: Secrets.of_job(request) for key, request in found}
    return [by_job.get(row.job_id, Secrets()) for row in rows]


def find_with_secrets(session: Session, run_id: str) -> tuple[RunRow, Secrets]:
    row = find_row(session, run_id)
    return row, find_secrets(session, [row])[0]


def briefs(session: Session, rows: Sequence[RunRow]) -> list[RunBrief]:
    """Where many are in progress, their badges are as last judged in the background."""
    are_many = sum(row.status == "running" for row in rows) > FEW_RUNS

    def badge_of(row: RunRow) -> Badge | None:
        if are_many and row.status == "running":
            return Judgement(badge=row.judgement.get("badge")).badge
        return _judgement(session, row).badge

    return _build(session, RunBrief, rows, [{"badge": badge_of(row)} for row in rows])


def without_lists(session: Session, rows: Sequence[RunRow]) -> list[Run]:
    """Briefs with their environments, in one query however many epochs they have."""
    query = select(AttemptRow.run_key, AttemptRow.environment).order_by(AttemptRow.number)
    found = session.execute(query.where(AttemptRow.run_key.in_([row.key for row in rows])))
    environments = dict(found.all())
    extras = [{"environment": environments.get(row.key, {})} for row in rows]
    return _build(session, Run, rows, extras)


def as_searched(session: Session, rows: Sequence[RunRow]) -> list[Run]:
    """Masked, and with only what a search looks at."""
    query = select(AttemptRow.run_key, AttemptRow.key, AttemptRow.environment)
    query = query.where(AttemptRow.run_key.in_([row.key for row in rows]))
    attempts = session.execute(query.order_by(AttemptRow.number)).all()
    configs = script_lines.read_configs(session, [key for _, key, _ in attempts])
    extras = {
        run: {"environment": values, "configs": configs[key]} for run, key, values in attempts
    }
    return [
        build_run(Run, _fields_of(row) | extras.get(row.key, {}), Headline(), secrets)
        for row, secrets in zip(rows, find_secrets(session, rows), strict=True)
    ]


def whole(session: Session, rows: Sequence[RunRow], latest_only: int | None = None) -> list[Run]:
    """`latest_only` keeps just that many of each attempt's epochs and fits, for a page."""
    return [
        run.model_copy(update=dict(_judgement(session, row, None if latest_only else run)))
        for row, run in zip(rows, _unjudged(session, rows, latest_only), strict=True)
    ]


def bounded(session: Session, rows: Sequence[RunRow]) -> list[Run]:
    """For a list, which one run of thousands of fits must not swell."""
    epoch_counts = _count_by_run(session, rows, EpochRow)
    fit_counts = _count_by_run(session, rows, FitRow)
    is_long = {key for key, count in (*epoch_counts, *fit_counts) if count > _LONGEST_LISTED_WHOLE}
    short = iter(whole(session, [row for row in rows if row.key not in is_long]))
    return [
        whole(session, [row], _LISTED_OF_A_LONG_RUN)[0] if row.key in is_long else next(short)
        for row in rows
    ]


def _count_by_run(
    session: Session, rows: Sequence[RunRow], table: type[EpochRow | FitRow]
) -> Sequence[tuple[int, int]]:
    """With the run's key, for each attempt."""
    count = select(func.count()).where(table.attempt_key == AttemptRow.key).scalar_subquery()
    query = select(AttemptRow.run_key, count)
    return session.execute(query.where(AttemptRow.run_key.in_([row.key for row in rows]))).all()


def judge_afresh(session: Session, row: RunRow) -> Judgement:
    return _judge(session, row, _unjudged(session, [row], None)[0]) if row.attempt else Judgement()


def _judge(session: Session, row: RunRow, run: Run) -> Judgement:
    if run.evidence.lines is None:
        return judge(run)
    return judge(run, script_lines.read_sources(session, row, *find_secrets(session, [row])))


def _judgement(session: Session, row: RunRow, whole_run: Run | None = None) -> Judgement:
    """A long run in progress is judged in the background, since every epoch must be read."""
    if not row.attempt:
        return Judgement()
    is_long = row.status == "running" and row.live.get("epochs_done", 0) > MOST_EPOCHS_TO_JUDGE_LIVE
    if row.judged_by == rules_edition() or (is_long and row.judgement and not whole_run):
        return Judgement(**row.judgement)
    return _judge(session, row, whole_run) if whole_run else judge_afresh(session, row)


def _unjudged(session: Session, rows: Sequence[RunRow], latest_only: int | None) -> list[Run]:
    attempts: dict[int, list[AttemptRow]] = defaultdict(list)
    query = select(AttemptRow).where(AttemptRow.run_key.in_([row.key for row in rows]))
    for attempt in session.scalars(query.order_by(AttemptRow.number)):
        attempts[attempt.run_key].append(attempt)
    keys = [attempt.key for of_run in attempts.values() for attempt in of_run]
    if latest_only:
        epoch_lists = {key: epoch_rows.latest(session, key, latest_only) for key in keys}
    else:
        epoch_lists = epoch_rows.of_attempts(session, keys)
    lists = _fits_and_files(session, keys, latest_only)
    configs = script_lines.read_configs(session, keys)

    def lists_of(attempt: AttemptRow) -> Fields:
        return lists[attempt.key] | {"epochs": epoch_lists[attempt.key]}

    def extras(row: RunRow) -> Fields:
        if not attempts[row.key]:
            return {}
        *earlier, latest = attempts[row.key]
        details = {name: getattr(latest, name) for name in _FROM_ATTEMPT}
        tries = [Attempt.model_validate(vars(each) | lists_of(each)) for each in earlier]
        return details | lists_of(latest) | {"attempts": tries, "configs": configs[latest.key]}

    return _build(session, Run, rows, [*map(extras, rows)])


def _fits_and_files(
    session: Session, keys: list[int], most_fits: int | None
) -> dict[int, dict[str, list[Any]]]:
    lists: dict[int, dict[str, list[Any]]] = {key: {"fits": [], "files": []} for key in keys}
    fits = select(FitRow).where(FitRow.attempt_key.in_(keys))
    fits = fits.order_by(FitRow.attempt_key.desc(), FitRow.fit.desc()).limit(most_fits)
    for fit in reversed(session.scalars(fits).all()):
        lists[fit.attempt_key]["fits"].append(fit.description)
    files = select(FileRow).where(FileRow.attempt_key.in_(keys)).order_by(FileRow.path)
    for file in session.scalars(files):
        lists[file.attempt_key]["files"].append({"path": file.path, "size_bytes": file.size_bytes})
    return lists


def _fields_of(row: RunRow) -> Fields:
    return {name: getattr(row, name) for name in _FROM_ROW}


def _build(
    session: Session, model: type[Built], rows: Sequence[RunRow], extras: Sequence[Fields]
) -> list[Built]:
    """Each from its row, and from its item of `extras`."""
    has_queued = any(row.status == "queued" for row in rows)
    queue = Queue(session, device_queries.all_rows(session)) if has_queued else None
    runs = []
    for row, extra, secrets in zip(rows, extras, find_secrets(session, rows), strict=True):
        fields = _fields_of(row) | extra
        if queue and row.status == "queued":
            fields["queue_position"] = queue.position(row.id)
            fields["waiting_for"] = queue.waiting_for(row)
        for attempt in fields.get("attempts", []):
            attempt.error = secrets.hide_data(attempt.error)
        runs.append(build_run(model, fields, Headline(**row.live), secrets))
    return runs
