"""What the page of a latency job shows, beside its job."""

from typing import Any

from fitscope.analysis.comparison.wording import factor
from fitscope.analysis.latency import wording
from fitscope.analysis.latency.verdict import label_device
from fitscope.schemas import Job


def latency_values(job: Job) -> dict[str, Any]:
    labels = {run.id: label_device(run, job.runs) for run in job.runs}
    return {"labels": labels, "words": wording, "factor": factor}
