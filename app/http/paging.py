"""What a list can be asked for: a search, filters and a page."""

import re
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement

from fitscope.app.search.conditions import found_by
from fitscope.app.store.tables import JobRow, RunRow
from fitscope.recording.values import Text
from fitscope.schemas import Status
from fitscope.schemas.field_errors import InvalidError

BAD_CURSOR = {"cursor": "Pass the `next` of the page before, unchanged."}


class Paging(BaseModel):
    limit: int = Field(50, ge=1, le=500)
    cursor: str | None = Field(None, max_length=4000, description="The `next` of the page before.")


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
        raise InvalidError(BAD_CURSOR)
    return int(cursor) if cursor else None


def filtered(table: type[JobRow | RunRow], filters: Filters) -> list[ColumnElement[bool]]:
    conditions = [*found_by(table, filters.q)]
    if filters.status:
        conditions.append(table.status == filters.status)
    if filters.workload:
        conditions.append(table.workload == filters.workload)
    return conditions
