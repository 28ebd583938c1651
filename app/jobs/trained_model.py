"""Queues a latency job on the model that a run trained."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from fitscope.app import workloads
from fitscope.app.context import Context
from fitscope.app.http.problems import ConflictError
from fitscope.app.jobs import job_queries, queueing, saved_models
from fitscope.app.runs import run_queries
from fitscope.app.workloads.incoming_file import IncomingFile
from fitscope.jobs.latency_request import OPTIONS
from fitscope.jobs.request import JobRequest
from fitscope.recording.axes import OTHER_AXES
from fitscope.schemas import Run, Workload
from fitscope.schemas.field_errors import InvalidError
from fitscope.workloads.faults import UnusableError
from fitscope.workloads.saved_model import takes_text


def time_model_of(context: Context, run_id: str, options: dict[str, Any], owner: str) -> str:
    """From a file that it saved, or else from its script. Returns the job's id."""
    with context.database.read() as session:
        (run,) = run_queries.whole(session, [run_queries.find_row(session, run_id)])
        asked = job_queries.find(session, run.job_id).request if run.job_id else {}
    if run.source != "queue":
        raise ConflictError("The server does not have this model. Use `fitscope latency` on it.")
    if run.overrides.latency or run.overrides.experiment:
        raise ConflictError("This run is not from a training job. Choose one that is.")
    if unknown := sorted(options.keys() - OPTIONS):
        raise InvalidError({unknown[0][:80]: f"Use only {', '.join(sorted(OPTIONS))}."})
    fields: dict[str, Any] = {"kind": "latency", "name": run.name, "devices": [run.device]}
    fields |= _axes_of(run, "any model")
    fields |= {name: asked.get(name) for name in ("environment", "origin")}
    # Its own versions are the ones to time, and they may be too old to load a file safely.
    has_own_versions = bool(run.environment.get("job_environment"))
    if not has_own_versions and (saved := _keep_saved_model(context, run, owner)):
        path, model = saved
        source = {"workload": model.id, "trained_by": {"run_id": run.id, "file": path}}
    else:
        source = {**_build_again(run), "trained_by": {"run_id": run.id}}
        fields["data_folder"] = asked.get("data_folder")
    return queueing.submit(context, JobRequest.read(**fields | options | source), owner)


def _axes_of(run: Run, latency: str) -> dict[str, Any]:
    chosen = (axis for axis in OTHER_AXES if axis.latency == latency)
    return {axis.field: getattr(run.overrides, axis.override) for axis in chosen}


def _build_again(run: Run) -> dict[str, Any]:
    if (run.workload or "").startswith("model-"):  # Its constants are the trainer's.
        return {"workload": run.workload}
    return {
        **{name: getattr(run, name) for name in ("workload", "args", "entry")},
        "parameters": run.overrides.constants,
        "secrets_from": run.job_id,
        **_axes_of(run, "script only"),
        "fit": saved_models.last_models_first_fit(run),
    }


def _keep_saved_model(context: Context, run: Run, owner: str) -> tuple[str, Workload] | None:
    """As an upload, so that the job outlives the run."""
    for name, path in saved_models.trained_models(context, run):
        with suppress(InvalidError, UnusableError):  # It needs its script's code.
            if not takes_text(path):  # Only its script has text to give it.
                return name, _add_upload(context, path, name, owner)
    return None


def _add_upload(context: Context, source: Path, name: str, owner: str) -> Workload:
    arrival = IncomingFile("file", name, context.files.name_arrival())
    try:
        with source.open("rb") as file:
            shutil.copyfileobj(file, arrival)
        return workloads.add(context, arrival, owner)
    finally:
        arrival.discard()
