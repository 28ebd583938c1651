"""Changes the name, the tags or the note of a run or a job."""

from sqlalchemy.orm import Session

from fitscope.app.access.people import Person
from fitscope.app.context import Context
from fitscope.app.jobs import job_queries
from fitscope.app.queue import lifecycle
from fitscope.app.search import search_text
from fitscope.app.store.tables import RunRow
from fitscope.probe.outbox.labels import MOST_TAGS
from fitscope.recording.labels import Labels


def label_run(context: Context, run_id: str, labels: Labels, by: Person) -> None:
    with context.database.write() as session:
        run = lifecycle.lock_run(session, run_id)
        by.require_own(run.owner)
        run.assign(labels.as_changes(run.script or run.name))
        _announce(context, session, [run])


def label_job(context: Context, job_id: str, labels: Labels, by: Person) -> None:
    """Its runs follow it, but keep what they were given on their own."""
    with context.database.write() as session:
        runs = lifecycle.lock_job(session, job_id)
        job = job_queries.find_row(session, job_id)
        by.require_own(job.owner)
        changes = labels.as_changes(runs[0].script or job.name)
        for run in runs:
            own_tags = [tag for tag in run.tags if tag not in job.tags]
            run.assign({k: v for k, v in changes.items() if getattr(run, k) == getattr(job, k)})
            if "tags" in changes:
                run.tags = list(dict.fromkeys([*labels.tags, *own_tags]))[:MOST_TAGS]
        job.assign(changes)
        search_text.refresh_job(job)
        _announce(context, session, runs)
        context.hub.announce(session, "job", job_id=job.id, status=job.status)


def _announce(context: Context, session: Session, runs: list[RunRow]) -> None:
    search_text.refresh(session, runs)
    for run in runs:
        context.hub.announce(session, "run", run_id=run.id, job_id=run.job_id, status=run.status)
