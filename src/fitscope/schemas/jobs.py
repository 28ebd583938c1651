"""A job, as the API returns it."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from fitscope.recording.events import Source
from fitscope.recording.overrides import JobKind
from fitscope.recording.values import Json, Record
from fitscope.schemas.latency import LatencyResult
from fitscope.schemas.proving import ProveResult
from fitscope.schemas.runs import ACTIVE, RunBrief, Status
from fitscope.schemas.tuning import TuneResult

JobResult = LatencyResult | ProveResult | TuneResult


def job_status(
    runs: Iterable[tuple[str, str | None]], kind: str = "train", *, is_refused: bool = False
) -> Status:
    """From each run's status and kind of error. `is_refused` is a tuning's."""
    if is_refused:
        return "failed"
    outcomes = set(runs)
    statuses = {status for status, _ in outcomes}
    if statuses == {"queued"}:
        return "queued"
    if statuses & set(ACTIVE):
        return "running"
    if "cancelled" in statuses:
        return "cancelled"
    if kind == "tune":  # A candidate that fails is one of its findings.
        return "succeeded" if "succeeded" in statuses else "failed"
    if kind == "prove":
        return "failed" if "failed" in statuses else "succeeded"
    # That a batch size does not fit is one of the answers that a job is run to get.
    failures = {error for status, error in outcomes if status == "failed"} - {"out_of_memory"}
    return "failed" if failures or "succeeded" not in statuses else "succeeded"


class JobAnswer(Record):
    """What a job concluded, in a few words."""

    text: str = Field(examples=["Batch 256 is 3.1× faster than batch 10"])
    tone: Literal["good", "neutral", "problem", "failure"] = "neutral"
    caveat: str | None = None
    """What the text must not be read without."""


class Job(Record):
    id: str = Field(examples=["9b3d6f20c1aa"])
    kind: JobKind = "train"
    owner: str | None = Field(None, examples=["admin"])
    """The name of the token that submitted it."""
    source: Source = "queue"
    """`sweep` is a command with no queue, whose runs appear one by one as they start."""
    name: str = Field(examples=["tabular-mlp"])
    tags: list[str] = []
    note: str | None = None
    workload: str = Field(examples=["tabular-mlp"])
    status: Status
    """`failed` when a run failed, unless it ran out of memory and another succeeded."""
    request: dict[str, Json]
    """What was submitted, with secrets masked. Posting it to `/jobs` makes the same job again."""
    created_at: float
    started_at: float | None = None
    ended_at: float | None = None
    runs_done: int = 0
    fraction_done: float = 0
    seconds_left: float | None = None
    """An estimate from the runs so far, which leaves out any wait for other jobs."""
    runs: list[RunBrief] = []
    result: JobResult | None = Field(None, union_mode="left_to_right")
    """What a tuning, a proof or a latency job has found so far."""
    answer: JobAnswer | None = None
    """Null while it runs, or if it stopped with none. In a list, it follows the end by a moment."""
