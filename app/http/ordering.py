"""Reads one page of jobs or runs in some order. Rows added meanwhile do not shift the pages."""

import base64
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import Field, FiniteFloat, TypeAdapter
from pydantic_core import to_json
from sqlalchemy import ColumnElement, SQLColumnExpression, and_, null, or_, select, tuple_
from sqlalchemy.orm import Session

from fitscope.app.http.paging import BAD_CURSOR, Paging
from fitscope.app.store.tables import JobRow, RunRow
from fitscope.recording.values import Text
from fitscope.schemas.field_errors import InvalidError

Row = TypeVar("Row", JobRow, RunRow)

_Whole = Annotated[int, Field(ge=0, lt=2**63)]
_CURSORS: dict[type, TypeAdapter[tuple[str, Any, int]]] = {
    int: TypeAdapter(tuple[str, _Whole | None, _Whole]),
    float: TypeAdapter(tuple[str, FiniteFloat | None, _Whole]),
    str: TypeAdapter(tuple[str, Text | None, _Whole]),
}


class Place(NamedTuple):
    value: Any
    key: int
    job_id: str | None = None


@dataclass(frozen=True)
class Order:
    """By one value and then by key. Rows without the value come last, the newest first."""

    table: type[JobRow | RunRow]
    name: str
    """With a minus before it, it is descending."""
    value: SQLColumnExpression[Any]
    value_type: type
    may_be_null: bool = False

    @property
    def is_descending(self) -> bool:
        return self.name.startswith("-")

    def after(self, place: Place | None) -> Iterator[tuple[ColumnElement[bool], list[Any]]]:
        """Conditions with their orders. Nulls are apart, so that each follows one index."""
        key = self.table.key
        if place is None or place.value is not None:
            pair = tuple_(self.value, key)
            order = [each.desc() if self.is_descending else each for each in (self.value, key)]
            if place is None:
                yield self.value.is_not(None), order
            else:
                yield pair < place[:2] if self.is_descending else pair > place[:2], order
        if self.may_be_null:
            rest = [key < place.key] if place and place.value is None else []
            yield and_(self.value.is_(None), *rest), [key.desc()]

    def up_to(self, place: Place) -> ColumnElement[bool]:
        if place.value is None:
            return or_(self.value.is_not(None), self.table.key >= place.key)
        pair = tuple_(self.value, self.table.key)
        return pair >= place[:2] if self.is_descending else pair <= place[:2]

    def write_cursor(self, place: Place) -> str:
        return base64.urlsafe_b64encode(to_json([self.name, *place[:2]])).decode().rstrip("=")

    def read_cursor(self, cursor: str) -> Place:
        try:
            text = base64.urlsafe_b64decode(f"{cursor}==")
            name, value, key = _CURSORS[self.value_type].validate_json(text, strict=True)
        except ValueError:
            raise InvalidError(BAD_CURSOR) from None
        if name != self.name:
            raise InvalidError({"cursor": "It is of a list that was sorted another way."})
        return Place(value, key)


def read_page(
    session: Session,
    table: type[Row],
    conditions: Sequence[ColumnElement[bool]],
    order: Order,
    paging: Paging,
    *,
    fold: bool = False,
) -> tuple[Sequence[Row], str | None]:
    """The rows, and the cursor of the next page. `fold` keeps only the first run of each job."""
    start = order.read_cursor(paging.cursor) if paging.cursor else None
    conditions = list(conditions)
    if fold and start:
        earlier = select(RunRow.job_id).where(RunRow.job_id.is_not(None), order.up_to(start))
        conditions.append(_of_no_job_in(earlier.where(*conditions).correlate(None)))
    # Only keys are sorted, because whole rows are wide.
    query = select(order.value, table.key, RunRow.job_id if fold else null()).where(*conditions)

    def read(after: Place | None, most: int, skipped_jobs: list[str]) -> list[Place]:
        rest = query.where(_of_no_job_in(skipped_jobs)) if skipped_jobs else query
        found: list[Place] = []
        for condition, columns in order.after(after):
            if len(found) < most:
                part = rest.where(condition).order_by(*columns).limit(most - len(found))
                found += [Place(*row) for row in session.execute(part)]
        return found

    places = _first_of_each_job(read, start, paging.limit + 1)
    keys = [place.key for place in places[: paging.limit]]
    rows = {row.key: row for row in session.scalars(select(table).where(table.key.in_(keys)))}
    cursor = order.write_cursor(places[paging.limit - 1]) if len(places) > len(keys) else None
    return [rows[key] for key in keys], cursor


def _first_of_each_job(
    read: Callable[[Place | None, int, list[str]], list[Place]], after: Place | None, count: int
) -> list[Place]:
    """One job can fill a reading, so each further one is longer."""
    kept: dict[object, Place] = {}
    most = count
    while True:
        found = read(after, most, [each.job_id for each in kept.values() if each.job_id])
        for place in found:
            kept.setdefault(place.job_id or place.key, place)
        if len(found) < most or len(kept) >= count:
            return list(kept.values())[:count]
        after, most = found[-1], 4 * most


def _of_no_job_in(job_ids: Any) -> ColumnElement[bool]:
    return or_(RunRow.job_id.is_(None), RunRow.job_id.not_in(job_ids))
