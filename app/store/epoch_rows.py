"""Stores and reads epochs. The timing figures are columns, and the rest is one JSON object."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from sqlalchemy import Select, func, insert, select
from sqlalchemy.orm import Session

from fitscope.app.store.tables import EpochRow
from fitscope.charts.load import EpochMarks
from fitscope.recording.measurements import Epoch
from fitscope.runs.timing import TimedEpoch
from fitscope.schemas import MeasuredEpoch

_TABLE = EpochRow.__table__
_COLUMNS = tuple(name for name in Epoch.model_fields if name in _TABLE.columns)
_DETAILS = set(Epoch.model_fields) - set(_COLUMNS)


class _Timing(NamedTuple):
    """Its fields are read many times quicker than those of SQLAlchemy's rows."""

    stage: int
    warmup: bool
    partial: bool
    seconds: float
    samples: int | None
    batch_size: int | None
    step_median_seconds: float | None


def add(session: Session, attempt_key: int, epochs: Sequence[tuple[int, Epoch]]) -> None:
    rows = [
        {
            "attempt_key": attempt_key,
            "event": event,
            **{name: getattr(epoch, name) for name in _COLUMNS},
            "details": epoch.model_dump(include=_DETAILS, exclude_defaults=True),
        }
        for event, epoch in epochs
    ]
    session.execute(insert(EpochRow).execution_options(render_nulls=True), rows)


def timings(session: Session, attempt_key: int) -> Sequence[TimedEpoch]:
    """Every epoch's timing columns, without the cost of parsing the rest."""
    query = select(*(_TABLE.columns[name] for name in _Timing._fields))
    rows = session.connection().execute(
        query.where(EpochRow.attempt_key == attempt_key).order_by(EpochRow.event)
    )
    return list(map(_Timing._make, rows.all()))


def marks(
    session: Session, attempt_key: int, most: int, start: float | None, end: float | None
) -> EpochMarks:
    """Of the epochs that touch a range of time. The database thins them, as there may be many."""
    ended_at = EpochRow.started_at + EpochRow.seconds
    touching = (
        EpochRow.attempt_key == attempt_key,
        ended_at >= (start or 0),
        EpochRow.started_at <= (math.inf if end is None else end),
    )
    connection = session.connection()
    spans = select(EpochRow.started_at, ended_at).where(*touching).order_by(EpochRow.event)
    warmups = connection.execute(spans.where(EpochRow.warmup).limit(most)).all()
    count = connection.scalar(select(func.count()).where(*touching)) or 0
    stride = math.ceil(count / most) or 1
    place = func.row_number().over(order_by=EpochRow.event).label("place")
    numbered = select(ended_at.label("at"), place).where(*touching).subquery()
    ends = select(numbered.c.at).where(numbered.c.place % stride == 0).order_by(numbered.c.place)
    return EpochMarks(
        cast(list[tuple[float, float]], warmups), connection.scalars(ends).all(), stride
    )


def metrics(
    session: Session, attempt_key: int, names: Sequence[str]
) -> list[tuple[int, dict[str, float | None]]]:
    """Each epoch's stage, and its values for those of the named metrics that it has."""
    query = select(EpochRow.stage, EpochRow.details).where(EpochRow.attempt_key == attempt_key)
    rows = session.execute(query.order_by(EpochRow.event))
    logs = ((stage, details.get("metrics", {})) for stage, details in rows)
    return [(stage, {name: log[name] for name in names if name in log}) for stage, log in logs]


def last_metrics(session: Session, attempt_key: int, stage: int) -> dict[str, float | None]:
    query = select(EpochRow.details).where(
        EpochRow.attempt_key == attempt_key, EpochRow.stage == stage
    )
    details = session.scalar(query.order_by(EpochRow.event.desc()).limit(1)) or {}
    return dict(details.get("metrics", {}))


def spread(session: Session, attempt_key: int, most: int) -> list[tuple[int, MeasuredEpoch]]:
    """Evenly spaced epochs, each with its place among them all, from 1."""
    query = select(EpochRow.event).where(EpochRow.attempt_key == attempt_key)
    events = session.scalars(query.order_by(EpochRow.event)).all()
    stride = math.ceil(len(events) / most) or 1
    chosen = _in([attempt_key]).where(EpochRow.event.in_(events[::stride]))
    rows = session.execute(chosen.order_by(EpochRow.event))
    return [(1 + place * stride, _read(row)) for place, row in enumerate(rows)]


def of_attempts(session: Session, attempt_keys: Sequence[int]) -> dict[int, list[MeasuredEpoch]]:
    epochs: dict[int, list[MeasuredEpoch]] = defaultdict(list)
    for row in session.execute(_in(attempt_keys).order_by(EpochRow.attempt_key, EpochRow.event)):
        epochs[row.attempt_key].append(_read(row))
    return epochs


def after(
    session: Session, attempt_key: int, event: int, limit: int
) -> list[tuple[int, MeasuredEpoch]]:
    query = _in([attempt_key]).where(EpochRow.event > event).order_by(EpochRow.event)
    return [(row.event, _read(row)) for row in session.execute(query.limit(limit))]


def latest(session: Session, attempt_key: int, limit: int) -> list[MeasuredEpoch]:
    rows = session.execute(_in([attempt_key]).order_by(EpochRow.event.desc()).limit(limit))
    return [_read(row) for row in rows][::-1]


def _in(attempt_keys: Sequence[int]) -> Select[*tuple[Any, ...]]:
    return select(_TABLE).where(EpochRow.attempt_key.in_(attempt_keys))


def _read(row: Any) -> MeasuredEpoch:
    return MeasuredEpoch(**{name: getattr(row, name) for name in _COLUMNS}, **row.details)
