"""Routes for jobs."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Response

from fitscope.app.access.people import Asker
from fitscope.app.api.downloads import as_attachment
from fitscope.app.context import AppContext
from fitscope.app.http.paging import Filters
from fitscope.app.http.problems import NotFoundError
from fitscope.app.jobs import job_queries, queueing, runs_to_compare
from fitscope.app.jobs.runs_to_compare import Target
from fitscope.app.queue import lifecycle
from fitscope.app.runs import labelling, run_queries
from fitscope.comparison import Comparison, WholeJob
from fitscope.jobs.request import JobRequest
from fitscope.proving.markdown import to_markdown
from fitscope.recording.labels import Labels
from fitscope.schemas import Job, Page
from fitscope.schemas.proving import ProveResult
from fitscope.schemas.tuning import TuneResult

router = APIRouter(prefix="/jobs", tags=["jobs"])

_ABOUT_KEY = "The same key and request give the same job again, for as long as that job is kept."
IdempotencyKey = Annotated[
    str | None, Header(min_length=1, max_length=200, pattern="^[ -~]+$", description=_ABOUT_KEY)
]


@router.post("", status_code=201)
def submit_job(
    context: AppContext,
    person: Asker,
    request: JobRequest,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Queue one run for each configuration and repeat, up to 500 runs."""
    job_id = queueing.submit(context, request, person.name, idempotency_key)
    response.headers["Location"] = f"/api/v1/jobs/{job_id}"
    return read_job(context, job_id)


@router.get("")
def list_jobs(context: AppContext, filters: Annotated[Filters, Query()]) -> Page[Job]:
    """The jobs, newest first."""
    with context.database.read() as session:
        return job_queries.search(session, filters)


@router.get("/{job_id}", response_model=Job | WholeJob)
def get_job(context: AppContext, job_id: str, view: run_queries.View = "brief") -> Response:
    """One job. `view=full` includes its runs in full, and its comparison."""
    with context.database.read() as session:
        job = job_queries.find(session, job_id)
        if view == "full":
            job = WholeJob(
                **dict(job) | dict(runs_to_compare.whole_runs(session, [job.id], Target()))
            )
    return Response(job.model_dump_json(), media_type="application/json")


@router.patch("/{job_id}")
def label_job(context: AppContext, person: Asker, job_id: str, labels: Labels) -> Job:
    """Change any of a job's `name`, `tags` and `note`. Its runs follow, but keep their own."""
    labelling.label_job(context, job_id, labels, person)
    return read_job(context, job_id)


@router.get("/{job_id}/comparison")
def get_comparison(
    context: AppContext, job_id: str, target: Annotated[Target, Query()]
) -> Comparison:
    """The verdict, and in `cells` the figures for each device, batch size and setting."""
    with context.database.read() as session:
        return runs_to_compare.compare_ids(
            session, [job_queries.find_row(session, job_id).id], target
        ).comparison


@router.get("/{job_id}/patch", response_class=Response)
def get_patch(
    context: AppContext, job_id: str, finalist: Annotated[int, Query(ge=1, le=10)] = 1
) -> Response:
    """A tuning's proven diff, for `git apply`. The first finalist is the recommended one."""
    result = read_job(context, job_id).result
    chosen = result.finalists[finalist - 1 : finalist] if isinstance(result, TuneResult) else []
    if not (chosen and chosen[0].proven and (patch := chosen[0].patch) and patch.diff):
        raise NotFoundError(
            "This job has no such patch. A tuning gives one only for a proven speed-up."
        )
    headers = as_attachment("faster.patch")
    return Response(patch.to_bytes(), media_type="application/octet-stream", headers=headers)


@router.get("/{job_id}/markdown", response_class=Response)
def get_markdown(context: AppContext, job_id: str) -> Response:
    """The result of a job of the kind prove, as Markdown for a pull request."""
    job = read_job(context, job_id)
    if not (isinstance(job.result, ProveResult) and job.result.finished):
        raise NotFoundError("Only a job of the kind prove has Markdown, once it has finished.")
    return Response(to_markdown(job.name, job.result), media_type="text/markdown")


@router.post("/{job_id}/cancel")
def cancel_job(context: AppContext, person: Asker, job_id: str) -> Job:
    """Queued runs end at once, and running ones within two seconds. Finished epochs are kept."""
    lifecycle.cancel_job(context, job_id, person)
    return read_job(context, job_id)


@router.post("/{job_id}/rerun", status_code=201)
def rerun_job(context: AppContext, person: Asker, job_id: str) -> Job:
    """Queue a new job from the same request."""
    return read_job(context, queueing.repeat_job(context, job_id, person.name))


@router.delete("/{job_id}", status_code=204)
def delete_job(context: AppContext, person: Asker, job_id: str) -> None:
    """Stop a job's runs, and delete them with their measurements and files."""
    lifecycle.delete_job(context, job_id, person)


def read_job(context: AppContext, job_id: str) -> Job:
    with context.database.read() as session:
        return job_queries.find(session, job_id)
