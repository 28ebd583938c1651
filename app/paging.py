"""Search, filters and cursors for the lists of jobs and runs."""

import re
from collections.abc import Sequence
from typing import Literal, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import Select
from sqlalchemy.orm import Session

from fitscope.app.problems import InvalidError
from fitscope.app.store.tables import JobRow, RunRow
from fitscope.recording.values import Text
from fitscope.schemas import Status

Row = TypeVar("Row", JobRow, RunRow)


class Paging(BaseModel):
    limit: int = Field(50, ge=1, le=500)
    cursor: str | None = Field(None, max_length=200, description="The `next` of the page before.")


class Filters(Paging):
    q: Text = Field(
        "",
        max_length=200,
        description="Words that must all be in the name, the owner, the workload, the id or a "
        "run's device.",
    )
    status: Status | Literal[""] = ""
    workload: Text = Field("", max_length=200)


def read_cursor(cursor: str | None) -> int | None:
    if cursor and not re.fullmatch(r"[0-9]{1,18}", cursor):
        raise InvalidError({"cursor": "Pass the `next` of the page before, unchanged."})
    return int(cursor) if cursor else None


def newest_first(
    session: Session, table: type[Row], query: Select[Row], filters: Filters
) -> tuple[Sequence[Row], str | None]:
    """One page of rows, and the cursor of the next. Rows added meanwhile do not shift it."""
    if (before := read_cursor(filters.cursor)) is not None:
        query = query.where(table.key < before)
    if filters.status:
        query = query.where(table.status == filters.status)
    if filters.workload:
        query = query.where(table.workload == filters.workload)
    for word in filters.q.casefold().split():
        query = query.where(table.search_text.contains(word, autoescape=True))
    rows = session.scalars(query.order_by(table.key.desc()).limit(filters.limit + 1)).all()
    page = rows[: filters.limit]
    return page, str(page[-1].key) if len(rows) > len(page) else None
