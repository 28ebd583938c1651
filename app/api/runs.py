"""Routes for runs."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from sqlalchemy.orm import Session

from fitscope.app.access.people import Asker
from fitscope.app.api.downloads import as_attachment
from fitscope.app.api.jobs import read_job
from fitscope.app.api.samples import Columns, SampleQuery, columns_response
from fitscope.app.context import AppContext
from fitscope.app.http.paging import Paging, read_cursor
from fitscope.app.jobs import exports, queueing, trained_model
from fitscope.app.queue import lifecycle
from fitscope.app.runs import labelling, output, run_files, run_queries, script_lines
from fitscope.app.runs.run_queries import RunFilters
from fitscope.app.store import epoch_rows, series
from fitscope.recording.labels import Labels
from fitscope.recording.script_profile import ScriptProfile, SourceFile
from fitscope.runs import flames
from fitscope.runs.series import Series
from fitscope.schemas import Job, MeasuredEpoch, Output, Page, Run, RunBrief

router = APIRouter(prefix="/runs", tags=["runs"])


@router.get("", response_model=Page[Run] | Page[RunBrief])
def list_runs(context: AppContext, filters: Annotated[RunFilters, Query()]) -> Response:
    """The runs, newest first unless `sort` says otherwise."""
    page: Page[Run] | Page[RunBrief]
    with context.database.read() as session:
        rows, cursor = run_queries.search(session, filters)
        if filters.view == "brief":
            page = Page[RunBrief](items=run_queries.briefs(session, rows), next=cursor)
        else:
            describe = run_queries.whole if filters.view == "full" else run_queries.bounded
            page = Page[Run](items=describe(session, rows), next=cursor)
    return Response(page.model_dump_json(), media_type="application/json")


@router.get("/{run_id}", response_model=Run | RunBrief)
def get_run(context: AppContext, run_id: str, view: run_queries.View = "full") -> Response:
    """One run. `view=brief` leaves out its epochs and other lists."""
    with context.database.read() as session:
        describe = run_queries.briefs if view == "brief" else run_queries.whole
        (run,) = describe(session, [run_queries.find_row(session, run_id)])
    return Response(run.model_dump_json(), media_type="application/json")


@router.patch("/{run_id}", response_model=Run)
def label_run(context: AppContext, person: Asker, run_id: str, labels: Labels) -> Response:
    """Change any of a run's `name`, `tags` and `note`."""
    labelling.label_run(context, run_id, labels, person)
    return get_run(context, run_id)


@router.get("/{run_id}/epochs")
def list_epochs(
    context: AppContext, run_id: str, paging: Annotated[Paging, Query()]
) -> Page[MeasuredEpoch]:
    """A run's epochs, oldest first."""
    with context.database.read() as session:
        key = _attempt_key(session, run_id)
        found = epoch_rows.after(session, key, read_cursor(paging.cursor) or 0, paging.limit + 1)
    page = found[: paging.limit]
    cursor = str(page[-1][0]) if len(found) > len(page) else None
    return Page[MeasuredEpoch](items=[epoch for _, epoch in page], next=cursor)


@router.get("/{run_id}/samples", response_model=Columns)
def get_run_samples(
    context: AppContext, run_id: str, query: Annotated[SampleQuery, Query()]
) -> Response:
    """Load, five times a second, in columns of equal length. Unknown is null."""
    with context.database.read() as session:
        samples = _read(session, series.run_samples(_attempt_key(session, run_id)), query)
    return columns_response(samples, always=("gpu_percent", "cpu_percent"))


@router.get("/{run_id}/steps", response_model=Columns)
def get_step_times(
    context: AppContext, run_id: str, query: Annotated[SampleQuery, Query()]
) -> Response:
    """The mean and the slowest step of each quarter of a second, in columns."""
    with context.database.read() as session:
        steps = _read(session, series.run_steps(_attempt_key(session, run_id)), query)
    return columns_response(steps, always=("step_seconds", "step_max_seconds"))


@router.get("/{run_id}/lines")
def get_lines(context: AppContext, run_id: str) -> ScriptProfile:
    """The script's time by line and by stack. The answer is 404 if its lines were not timed."""
    with context.database.read() as session:
        return script_lines.read_profile(session, *run_queries.find_with_secrets(session, run_id))


@router.get("/{run_id}/speedscope")
def export_speedscope(context: AppContext, run_id: str) -> JSONResponse:
    """The same stacks, as a file that speedscope opens."""
    exported = flames.to_speedscope(get_lines(context, run_id), f"fitscope run {run_id}")
    return JSONResponse(exported, headers=as_attachment(f"{run_id}.speedscope.json"))


@router.get("/{run_id}/report", response_class=HTMLResponse)
def export_report(context: AppContext, run_id: str) -> HTMLResponse:
    """The run as one self-contained page, which opens with no server."""
    with context.database.read() as session:
        page = exports.export_run(session, run_id)
    return HTMLResponse(page, headers=as_attachment(f"fitscope-{run_id}.html"))


@router.get("/{run_id}/sources")
def list_sources(context: AppContext, run_id: str) -> Page[SourceFile]:
    """The user's files that ran, as they were then, with secrets masked."""
    with context.database.read() as session:
        found = script_lines.read_sources(session, *run_queries.find_with_secrets(session, run_id))
    return Page[SourceFile](items=found, next=None)


@router.get("/{run_id}/output")
def get_output(
    context: AppContext, run_id: str, cursor: str | None = None, tail: bool = False
) -> Output:
    """Console output, about 200 kB at a time. `tail` gives the last piece instead of the next."""
    with context.database.read() as session:
        return output.read(session, run_queries.find_row(session, run_id), cursor, tail)


@router.get("/{run_id}/files/{path:path}", response_class=FileResponse)
def download_file(
    context: AppContext,
    run_id: str,
    path: str,
    attempt: Annotated[int | None, Query(ge=1, le=10**6)] = None,
) -> FileResponse:
    """One of the run's `files`, or with `attempt`, of an earlier attempt's."""
    return FileResponse(
        run_files.find(context, run_id, path, attempt),
        headers=as_attachment(path.rpartition("/")[2]),
        media_type="application/octet-stream",
    )


@router.post("/{run_id}/cancel", response_model=Run)
def cancel_run(context: AppContext, person: Asker, run_id: str) -> Response:
    """Cancel one run. The job's other runs continue."""
    lifecycle.cancel_run(context, run_id, person)
    return get_run(context, run_id)


@router.post("/{run_id}/rerun", status_code=201)
def rerun_run(context: AppContext, person: Asker, run_id: str) -> Job:
    """Queue a new job of this one run."""
    return read_job(context, queueing.repeat_run(context, run_id, person.name))


@router.post("/{run_id}/profile", status_code=201)
def profile_run(context: AppContext, person: Asker, run_id: str) -> Job:
    """Queue a trial of this run that profiles a few steps. It ends up in `evidence.profile`."""
    return read_job(context, queueing.repeat_run(context, run_id, person.name, profile=True))


@router.post("/{run_id}/tune", status_code=201)
def tune_run(context: AppContext, person: Asker, run_id: str) -> Job:
    """Queue a tuning of this run's script."""
    return read_job(context, queueing.tune_run(context, run_id, person.name))


@router.post("/{run_id}/latency", status_code=201)
def time_model(
    context: AppContext,
    person: Asker,
    run_id: str,
    options: Annotated[dict[str, Any] | None, Body(examples=[{"deadline_seconds": 0.02}])] = None,
) -> Job:
    """Queue a latency job on the model that this run saved, or else on one built again."""
    job_id = trained_model.time_model_of(context, run_id, options or {}, person.name)
    return read_job(context, job_id)


@router.delete("/{run_id}", status_code=204)
def delete_run(context: AppContext, person: Asker, run_id: str) -> None:
    """Stop a run, and delete its measurements and files. A job is deleted with its last run."""
    lifecycle.delete_run(context, run_id, person)


def _attempt_key(session: Session, run_id: str) -> int:
    return run_queries.latest_attempt_key(session, run_queries.find_row(session, run_id))


def _read(session: Session, stream: str, query: SampleQuery) -> Series:
    return series.read(session, stream, query.points, query.start, query.end)
