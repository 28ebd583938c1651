"""What is said when a run or a job ends."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fitscope import units
from fitscope.notifications.message import Level, Message
from fitscope.schemas import Job, LatencyResult, Run
from fitscope.schemas.proving import ProveResult

if TYPE_CHECKING:
    from fitscope.comparison import WholeJob

_ENDINGS: dict[str, tuple[str, Level]] = {
    "succeeded": ("succeeded", "success"),
    "failed": ("failed", "failure"),
    "interrupted": ("was interrupted", "failure"),
    "cancelled": ("was cancelled", "info"),
}
_JOBS = {"train": "sweep", "tune": "tuning", "prove": "proof", "latency": "latency test"}


def ending_of(status: str, error_kind: str | None) -> str:
    """An interruption is an event of its own, since a run that fell silent may yet come back."""
    return "interrupted" if status == "failed" and error_kind == "interrupted" else status


def of_run(run: Run, server: str | None) -> Message:
    words, level = _ENDINGS[ending_of(run.status, run.error_kind)]
    title = f"{run.name} {words}{_after(run)}"
    if run.source == "attach":  # Its status is that of the watching.
        has_exited = run.evidence.watch and run.evidence.watch.has_exited
        words = "has exited, with an unknown status" if has_exited else "is no longer watched"
        title, level = f"{run.name} {words}", "info"
    return Message.of(title, [*_verdict(run), identify(run, server)], link_to(run, server), level)


def of_job(job: "WholeJob", server: str | None, error: str | None = None) -> Message:
    """`error` is what stopped a command between two of its runs."""
    link = server and f"{server}/jobs/{job.id}"
    if job.kind == "train" and len(job.runs) == 1 and not error:
        alone = of_run(job.runs[0].model_copy(update={"name": job.name}), server)
        return Message(alone.title, alone.lines, link, alone.level)
    words, level = _ENDINGS[job.status]
    title = f"The {_JOBS[job.kind]} of {job.name} {words}{_after(job)}"
    caveat = None
    if job.answer and job.status == "succeeded":
        title, caveat = f"{title}: {job.answer.text}", job.answer.caveat
    owner = f", by {job.owner}" if job.owner else ""
    facts = f"Job {job.id}{owner}, with {units.plural(len(job.runs), 'run')}."
    return Message.of(title, [error, *_answer(job), caveat, *_failures(job), facts], link, level)


def identify(run: Run, server: str | None) -> str:
    device = run.device_id or run.device_kind
    facts = [f"Run {run.id}", run.owner and f"by {run.owner}", device and f"on {device}"]
    report = "" if server else f" There, `fitscope show {run.id}` gives its report."
    return f"{', '.join(filter(None, facts))}.{report}"


def link_to(run: Run, server: str | None) -> str | None:
    return server and f"{server}/runs/{run.id}"


def _after(item: Run | Job) -> str:
    if not (item.started_at and item.ended_at):
        return ""
    return f" after {units.rough_duration(max(1, item.ended_at - item.started_at))}"


def _verdict(run: Run) -> Iterator[str | None]:
    yield run.error
    if run.diverged:
        yield "Its loss became NaN or infinite."
    if run.status == "succeeded" or run.diagnosis.state == "problem":
        yield run.diagnosis.summary
    if run.epoch_seconds:
        rate = run.samples_per_second
        speed = f", at {units.number(rate)} samples per second" if rate else ""
        yield f"An epoch took {units.duration(run.epoch_seconds)}{speed}."
    known = [item for item in (run.logged | run.metrics).items() if item[1] is not None]
    if figures := [f"{name} {units.number(value)}" for name, value in known]:
        yield f"It ended with {units.join(figures)}."


def _answer(job: "WholeJob") -> Iterator[str | None]:
    result = job.result
    if isinstance(result, LatencyResult):
        yield from (each.sentences[0] for each in result.answers[:3])
    elif isinstance(result, ProveResult):
        yield from (result.error, result.summary, result.gate.sentence if result.gate else None)
    else:
        yield result.summary if result else job.comparison.summary


def _failures(job: "WholeJob") -> Iterator[str]:
    """A tuning's trial that fails is only one of its findings."""
    failed = [run for run in job.runs if run.status == "failed"]
    if failed and (job.status == "failed" or job.kind == "train"):
        yield f"{units.plural(len(failed), 'run')} failed. The first: {failed[0].error}"
