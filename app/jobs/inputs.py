"""Checks that a job's workload, entry, arguments and data belong together."""

from sqlalchemy.orm import Session

from fitscope.app import workloads
from fitscope.app.context import Context
from fitscope.app.http.problems import NotFoundError
from fitscope.errors import quoted
from fitscope.jobs.planning import input_faults
from fitscope.jobs.proving_request import NEEDS_A_REPOSITORY
from fitscope.jobs.request import JobRequest
from fitscope.schemas import Workload
from fitscope.schemas.field_errors import InvalidError
from fitscope.workloads.faults import listed


def choose_workload(context: Context, request: JobRequest) -> Workload:
    """With the entry that will run, and that entry's parameters."""
    try:
        workload = workloads.find_at_entry(context, request.workload.strip(), request.entry)
    except NotFoundError as error:
        raise InvalidError({"workload": str(error)}) from None
    faults = {}
    if workload.kind == "data":
        faults["workload"] = "An .npz is data, not a workload. Give it as the data of a model."
    if workloads.is_path(workload.id) and not workload.id.endswith(".py"):
        faults["workload"] = f"A path must name a .py file, not {quoted(workload.file_name)}."
    if workload.kind == "project" and workload.entry is None:
        faults["entry"] = f"Choose the script to run: {listed(workload.entries)}."
    if request.kind == "prove" and not workloads.is_path(workload.id):
        faults["workload"] = NEEDS_A_REPOSITORY
    if request.data_folder and workloads.is_path(workload.id):
        faults["data_folder"] = "A script on the worker's disk reads its data where it lies."
    if request.data_folder and workload.kind == "model":
        faults["data_folder"] = "A saved model takes its data as an .npz. This is for a script."
    faults |= input_faults(request, workload.kind)
    if faults:
        raise InvalidError(faults)
    return workload


def hold_uploads(session: Session, workload: Workload, data_id: str | None) -> str | None:
    """Keep them from being deleted until the job refers to them. Returns the data's id."""
    is_upload = not workload.built_in and not workloads.is_path(workload.id)
    if is_upload and workloads.hold(session, workload.id) is None:
        raise InvalidError({"workload": "It has just been deleted. Upload it again."})
    data_id = (data_id or "").strip()
    if data_id and workloads.hold(session, data_id) != "data":
        raise InvalidError({"data": f"There is no uploaded .npz with the id {quoted(data_id)}."})
    return data_id or None
