"""What the page of a tuning shows, beside its job."""

from typing import Any

from fitscope.analysis.tuning import wording
from fitscope.schemas import Job


def tuning_values(job: Job) -> dict[str, Any]:
    return {"labels": {run.id: wording.describe_run(run) for run in job.runs}, "words": wording}
