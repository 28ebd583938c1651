"""Routes for built-in workloads and uploaded scripts."""

from typing import Annotated

from fastapi import APIRouter, Query, Response, UploadFile

from fitscope.app import workloads
from fitscope.app.api.downloads import as_attachment
from fitscope.app.context import AppContext
from fitscope.app.paging import Paging, read_cursor
from fitscope.schemas import Page, Workload

router = APIRouter(tags=["workloads"])


@router.get("/workloads")
def list_workloads(context: AppContext, paging: Annotated[Paging, Query()]) -> Page[Workload]:
    """The built-in workloads, then the uploaded scripts, newest first."""
    start = read_cursor(paging.cursor) or 0
    built_in = workloads.list_built_in()
    with context.database.read() as session:
        uploaded = workloads.list_uploaded(session, paging.limit + 1, max(0, start - len(built_in)))
    items = built_in[start:] + uploaded
    cursor = str(start + paging.limit) if len(items) > paging.limit else None
    return Page[Workload](items=items[: paging.limit], next=cursor)


@router.get("/workloads/{workload_id}")
def get_workload(context: AppContext, workload_id: str) -> Workload:
    with context.database.read() as session:
        return workloads.find(session, workload_id)


@router.get("/workloads/{workload_id}/script", response_class=Response)
def download_script(context: AppContext, workload_id: str) -> Response:
    """The file, byte for byte."""
    with context.database.read() as session:
        headers = as_attachment(workloads.find(session, workload_id).file_name)
        source = workloads.read_source(session, workload_id)
    return Response(source, headers=headers, media_type="application/octet-stream")


@router.post("/scripts", status_code=201)
def upload_script(context: AppContext, file: UploadFile) -> Workload:
    """Store a `.py` file of up to 1 MiB. Its `id` serves as a job's `workload`."""
    return workloads.add(context, file.filename or "", file.file)


@router.delete("/scripts/{script_id}", status_code=204)
def delete_script(context: AppContext, script_id: str) -> None:
    """Refused with 409 while a job refers to it."""
    with context.database.write() as session:
        workloads.delete(session, script_id)
