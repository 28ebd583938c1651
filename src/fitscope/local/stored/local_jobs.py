"""A command's job, put together from its runs as the server would."""

import time
from collections.abc import Sequence

from fitscope.comparison import WholeJob, compare
from fitscope.jobs.answer import answer_job
from fitscope.latency.fastest_way import conclude
from fitscope.latency.rows import fraction_timed
from fitscope.local.stored.local_run import LocalRun
from fitscope.proving import procedure as proving
from fitscope.runs import forecast
from fitscope.schemas import ACTIVE, job_status
from fitscope.schemas.tuning import TuneResult
from fitscope.tuning import procedure as tuning


def assemble_job(members: Sequence[LocalRun]) -> WholeJob:
    """`members` are oldest first."""
    runs, plan = [each.run for each in members], members[0].begin.plan
    assert plan
    first, ended = runs[0], [run for run in runs if run.status not in ACTIVE]
    outcomes = [(run.status, run.error_kind) for run in runs]
    job = WholeJob(
        **first.model_dump(include={"source", "name", "tags", "note", "created_at", "started_at"}),
        id=plan.job_id,
        kind=plan.job_kind,
        workload=first.script or first.name,
        status=job_status(outcomes, plan.job_kind),
        request=plan.request,
        ended_at=max(run.ended_at or 0 for run in runs) if len(ended) == len(runs) else None,
        runs_done=len(ended),
        fraction_done=forecast.job_fraction_done(runs),
        runs=runs,
        comparison=compare(runs),
    )
    if job.kind not in ("tune", "prove"):
        job.seconds_left = forecast.job_seconds_left(runs, time.time())
    elif job.status in ACTIVE:
        job.fraction_done, job.seconds_left = forecast.budget_outlook(runs, time.time())
    if job.kind == "latency":
        job.result, job.fraction_done = conclude(runs, job.request), fraction_timed(runs)
    elif job.kind in ("tune", "prove"):
        job.result = (proving.advance if job.kind == "prove" else tuning.advance)(ended)[0]
    if isinstance(job.result, TuneResult):
        job.status = job_status(outcomes, job.kind, is_refused=job.result.is_refused)
        job.comparison = compare(runs, tunings={job.id: job.result})
    job.answer = answer_job(job, job.comparison)
    return job
