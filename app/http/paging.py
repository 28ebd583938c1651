"""Search, filters and cursors for the lists of jobs and runs."""

import re
from collections.abc import Sequence
from typing import Literal, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import Select, select, tuple_
from sqlalchemy.orm import Session

from fitscope.app.search.conditions import found_by
from fitscope.app.store.tables import JobRow, RunRow
from fitscope.recording.values import Text
from fitscope.schemas import Status
from fitscope.schemas.field_errors import InvalidError

Row = TypeVar("Row", JobRow, RunRow)

_PLACE = re.compile(r"([0-9]{1,12}(?:\.[0-9]+)?(?:e-[0-9]+)?)_([0-9]{1,18})")
_BAD_CURSOR = {"cursor": "Pass the `next` of the page before, unchanged."}


class Paging(BaseModel):
    limit: int = Field(50, ge=1, le=500)
    cursor: str | None = Field(None, max_length=200, description="The `next` of the page before.")


class Filters(Paging):
    q: Text = Field(
        "",
        max_length=200,
        description="Words that must all be found, in the name, tags, note, owner, id, script, "
        "arguments, device, project, branch, Slurm job or config files, or at the start of the "
        "commit.",
    )
    status: Status | Literal[""] = ""
    workload: Text = Field("", max_length=200)


def read_cursor(cursor: str | None) -> int | None:
    if cursor and not re.fullmatch(r"[0-9]{1,18}", cursor):
        raise InvalidError(_BAD_CURSOR)
    return int(cursor) if cursor else None


def newest_first(
    session: Session, table: type[Row], query: Select[Row], filters: Filters
) -> tuple[Sequence[Row], str | None]:
    """One page of rows, and the cursor of the next. Rows added meanwhile do not shift it.

    The order is that in which they were made, since a local run may reach the server days later.
    """
    if filters.cursor:
        query = query.where(tuple_(table.created_at, table.key) < _read_place(filters.cursor))
    if filters.status:
        query = query.where(table.status == filters.status)
    if filters.workload:
        query = query.where(table.workload == filters.workload)
    query = query.where(*found_by(table, filters.q))
    order = (table.created_at.desc(), table.key.desc())
    # Only keys are sorted, because whole rows are wide.
    first = query.with_only_columns(table.key).order_by(*order).limit(filters.limit + 1)
    keys = session.scalars(first).all()
    whole = select(table).where(table.key.in_(keys[: filters.limit])).order_by(*order)
    page = session.scalars(whole).all()
    has_more = page and len(keys) > filters.limit
    return page, f"{page[-1].created_at!r}_{page[-1].key}" if has_more else None


def _read_place(cursor: str) -> tuple[float, int]:
    if not (found := _PLACE.fullmatch(cursor)):
        raise InvalidError(_BAD_CURSOR)
    return float(found[1]), int(found[2])
