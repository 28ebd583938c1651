"""Workloads: the built-in scripts and the uploaded ones, which are used the same way."""

import hashlib
import re
import time
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from typing import BinaryIO

from sqlalchemy import exists, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from fitscope import units
from fitscope.app.context import Context
from fitscope.app.problems import ConflictError, InvalidError, NotFoundError, TooLargeError, quoted
from fitscope.app.store.tables import JobRow, ScriptRow
from fitscope.probe.constants import find_constants
from fitscope.recording.values import storable
from fitscope.schemas import Parameter, Workload
from fitscope.workloads import built_ins

MAX_SCRIPT_BYTES = 2**20
TOO_LARGE = f"A script may be up to {units.size(MAX_SCRIPT_BYTES)}, and this upload is larger."

_MOST_PARAMETERS = 100
_LONGEST_STEM = 60
_RECENT_UPLOADS = 6


@cache
def list_built_in() -> list[Workload]:
    return [
        Workload(
            id=script.id,
            name=script.title,
            built_in=True,
            file_name=script.file_name,
            description=script.description,
            data=script.data,
            parameters=_find_parameters(script.source),
        )
        for script in built_ins().values()
    ]


def list_uploaded(session: Session, limit: int, offset: int = 0) -> list[Workload]:
    query = select(ScriptRow).order_by(ScriptRow.created_at.desc(), ScriptRow.id)
    return [_describe(row) for row in session.scalars(query.limit(limit).offset(offset))]


def list_recent(session: Session, including: str = "") -> list[Workload]:
    """What a page offers: the built-in ones, the newest uploads and one more by id."""
    found = list_built_in() + list_uploaded(session, _RECENT_UPLOADS)
    if including and all(workload.id != including for workload in found):
        with suppress(NotFoundError):
            found.append(find(session, including))
    return found


def find(session: Session, workload_id: str) -> Workload:
    for workload in list_built_in():
        if workload.id == workload_id:
            return workload
    return _describe(_find_row(session, workload_id))


def read_source(session: Session, workload_id: str) -> bytes:
    if script := built_ins().get(workload_id):
        return script.source
    return _find_row(session, workload_id).content


def add(context: Context, file_name: str, file: BinaryIO) -> Workload:
    """Store a script, byte for byte. The same file always gets the same id."""
    file_name = _safe_name(file_name)
    content = file.read(MAX_SCRIPT_BYTES + 1)
    _check(file_name, content)
    digest = hashlib.sha256(file_name.encode() + b"\0" + content).hexdigest()
    row = ScriptRow(
        id=f"script-{digest[:16]}",
        file_name=file_name,
        created_at=time.time(),
        parameters=[parameter.model_dump() for parameter in _find_parameters(content)],
        content=content,
    )
    with suppress(IntegrityError), context.database.write() as session:  # Uploaded twice at once.
        session.merge(row)
    return _describe(row)


def delete(session: Session, script_id: str) -> None:
    if script_id in built_ins():
        raise ConflictError("A built-in workload cannot be deleted.")
    row = _find_row(session, script_id)
    if session.scalar(select(exists().where(JobRow.workload == script_id))):
        raise ConflictError("Jobs were run from this script. Delete them first.")
    session.delete(row)


def _find_row(session: Session, script_id: str) -> ScriptRow:
    if row := session.get(ScriptRow, storable(script_id)):
        return row
    raise NotFoundError(
        f"There is no workload {quoted(script_id)}. Use the id of an uploaded script, "
        f"or one of {', '.join(built_ins())}."
    )


def _safe_name(file_name: str) -> str:
    """The last part of the name, fit to be a file's name on a worker."""
    name = re.split(r"[/\\]", storable(file_name))[-1]
    stem, dot, suffix = re.sub(r"[\x00-\x1f\x7f]", "", name).strip().rpartition(".")
    return f"{stem[:_LONGEST_STEM] or 'script'}.{suffix.lower()}" if dot else suffix


def _check(file_name: str, content: bytes) -> None:
    if not file_name.endswith(".py"):
        raise InvalidError({"file": f"Upload a Python script (.py), not {quoted(file_name)}."})
    if len(content) > MAX_SCRIPT_BYTES:
        raise TooLargeError({"file": TOO_LARGE})
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        message = "is saved as UTF-16, which Python cannot run. Save it as UTF-8."
    elif b"\0" in content:
        message = "is not a text file."
    elif not content.removeprefix(b"\xef\xbb\xbf").strip():
        message = "is empty."
    else:
        return
    raise InvalidError({"file": f"{quoted(file_name)} {message}"})


def _find_parameters(source: bytes) -> list[Parameter]:
    constants = [storable(asdict(constant)) for constant in find_constants(source)]
    return [
        Parameter(default=constant["value"], **constant)
        for constant in constants[:_MOST_PARAMETERS]
        if constant["value"] is not None  # An infinite float, which JSON cannot hold.
    ]


def _describe(row: ScriptRow) -> Workload:
    return Workload(
        id=row.id,
        name=row.file_name,
        built_in=False,
        file_name=row.file_name,
        parameters=row.parameters,
        created_at=row.created_at,
    )
