"""Finds and lists workloads."""

from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.app.context import Context
from fitscope.app.http.problems import NotFoundError
from fitscope.app.store.tables import ScriptRow
from fitscope.app.workloads import inspection
from fitscope.errors import quoted
from fitscope.recording.values import storable
from fitscope.schemas import Kind, Workload
from fitscope.schemas.field_errors import InvalidError
from fitscope.workloads import built_ins
from fitscope.workloads.faults import UnusableError
from fitscope.workloads.project import open_project
from fitscope.workloads.source import find_parameters

_RECENT_UPLOADS = 6


def is_path(workload_id: str) -> bool:
    """Whether it names a script on a worker's disk, which the server never looks for."""
    return workload_id.startswith("/")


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
            parameters=find_parameters(script.source),
            size_bytes=len(script.source),
        )
        for script in built_ins().values()
    ]


def list_uploaded(
    session: Session, limit: int, offset: int = 0, kind: Kind | None = None
) -> list[Workload]:
    """Without a kind, those that can be run."""
    query = select(ScriptRow).where(ScriptRow.kind == kind if kind else ScriptRow.kind != "data")
    query = query.order_by(ScriptRow.created_at.desc(), ScriptRow.id)
    return [describe(row) for row in session.scalars(query.limit(limit).offset(offset))]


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
    if is_path(workload_id):
        name = PurePosixPath(workload_id).name
        return Workload(id=workload_id, name=name, built_in=False, file_name=name)
    return describe(find_row(session, workload_id))


def find_at_entry(context: Context, workload_id: str, entry: str | None) -> Workload:
    """A project's parameters and notes are those of the script or notebook that is to run."""
    with context.database.read() as session:
        workload = find(session, workload_id)
    if not entry or entry == workload.entry:
        return workload
    if workload.kind != "project":
        raise InvalidError(
            {"entry": f"Only a project has an entry script. This is a {workload.kind}."}
        )
    try:
        with open_project(_locate_file(context, workload.id)) as project:
            details = inspection.inspect_entry(project, project.find_entry(entry))
    except UnusableError as error:
        raise InvalidError({"entry": str(error)}) from None
    return workload.model_copy(update=details)


def locate_content(context: Context, session: Session, workload_id: str) -> bytes | Path:
    if script := built_ins().get(workload_id):
        return script.source
    row = find_row(session, workload_id)
    return row.content or _locate_file(context, row.id)


def find_row(session: Session, upload_id: str) -> ScriptRow:
    if row := session.get(ScriptRow, storable(upload_id)):
        return row
    raise NotFoundError(
        f"There is no workload {quoted(upload_id)}. Use the id of an upload, the absolute path "
        f"of a script on the worker's disk, or one of {', '.join(built_ins())}."
    )


def describe(row: ScriptRow) -> Workload:
    fields = {name: getattr(row, name) for name in ("id", "kind", "size_bytes", "created_at")}
    names = {"name": row.file_name, "file_name": row.file_name}
    return Workload.model_validate({"built_in": False, **fields, **names, **row.details})


def _locate_file(context: Context, upload_id: str) -> Path:
    if (path := context.files.locate_upload(upload_id)).is_file():
        return path
    raise NotFoundError("The file is missing from the server's data folder. Upload it again.")
