"""Answers an example's question in words, from what its job measured and from nothing else."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from fitscope import units
from fitscope.comparison import Comparison
from fitscope.schemas import Job, Run
from fitscope.schemas.findings import Finding
from fitscope.schemas.latency import LatencyResult

_NO_GPU = "No GPU was used, so these results are for the CPU only."


class Measured(NamedTuple):
    job: Job
    runs: list[Run]
    comparison: Comparison | None

    @property
    def run(self) -> Run:
        """The first that succeeded at the smallest batch size, on a GPU if any did."""
        done = (run for run in self.runs if run.status == "succeeded")
        return min(done, key=lambda run: (run.device_kind != "gpu", run.batch_size or 0))


class Answer(NamedTuple):
    sentences: list[str]
    tone: Literal["good", "bad", "undecided"]


def cpu_against_gpu(measured: Measured) -> Answer:
    crossovers = measured.comparison.verdict.crossovers if measured.comparison else []
    rest = [*(each.text for each in crossovers), *_where(measured.run)]
    if crossovers and all(each.outcome == "always" for each in crossovers):
        return Answer(["On this machine, the CPU does not beat the GPU.", *rest], "good")
    return _about(measured.run, [*_cause(measured.run), *rest])


def why_it_crawls(measured: Measured) -> Answer:
    run, summary = measured.run, measured.comparison and measured.comparison.summary
    return _about(run, [*_cause(run), *([summary] if summary else []), *_where(run)])


def in_real_time(measured: Measured) -> Answer | None:
    result = measured.job.result
    if not isinstance(result, LatencyResult) or result.deadline_seconds is None:
        return None
    met = {answer.meets_deadline for answer in result.answers}
    deadline = f"the deadline of {units.duration(result.deadline_seconds)}"
    ways = list(_fastest_ways(result))
    if met == {True}:
        return Answer([f"Yes. Called in the right way, it meets {deadline}.", *ways], "good")
    if met == {False}:
        missed = f"No. Every way to call it that was measured misses {deadline}."
        return Answer([missed, *ways], "bad")
    if True in met:
        first = f"In part. It was shown to meet {deadline} in only some of these cases."
    else:
        first = f"That is not known: too few calls were timed to show that it meets {deadline}."
    return Answer([first, *ways], "undecided")


def _fastest_ways(result: LatencyResult) -> Iterator[str]:
    for answer in result.answers:
        way = answer.fastest
        p99 = f" Its p99 is {units.duration(way.p99_seconds)}." if way.p99_seconds else ""
        median = units.duration(way.p50_seconds)
        yield f"{answer.title} takes {median} (median) with {way.label} on {way.device_label}.{p99}"


def why_no_load(measured: Measured) -> Answer:
    run, load = measured.run, []
    if run.device_kind == "gpu" and run.load.gpu_percent is not None:
        load = [f"The GPU's load averaged {run.load.gpu_percent:.0f}% while it trained."]
    return _about(run, [*_cause(run), *load, *_where(run)])


def is_it_normal(measured: Measured) -> Answer:
    return _about(measured.run, list(_normality(measured.run)))


def _about(run: Run, sentences: list[str]) -> Answer:
    """The news is as good as that run's verdict."""
    state = run.diagnosis.state
    return Answer(
        sentences, "good" if state == "healthy" else "bad" if state == "problem" else "undecided"
    )


def _normality(run: Run) -> Iterator[str]:
    epoch = f"An epoch takes {'about ' * run.projected}{units.duration(run.epoch_seconds)}"
    if run.diagnosis.state == "healthy":
        yield f"Yes. {epoch}, and nothing was found that holds it back."
    elif run.diagnosis.state == "problem":
        yield f"No. {epoch}, and could take less."
        yield from (f"{each.title}." for each in _problems(run))
    else:
        yield f"That is not known. {run.diagnosis.summary}"
    if (outlook := run.diagnosis.outlook).full_seconds:
        whole = units.duration(outlook.full_seconds)
        yield f"At this speed, all {units.count(outlook.full_epochs)} epochs take about {whole}."
    yield from _where(run)


def _problems(run: Run) -> list[Finding]:
    return [each for each in run.findings if each.severity == "problem"]


def _cause(run: Run) -> Iterator[str]:
    setting = f"At batch size {units.count(run.batch_size)} on the {str(run.device_kind).upper()}"
    if not (problems := _problems(run)):
        yield f"{setting}, no problem was found."
        yield run.diagnosis.summary
        return
    first, *others = problems
    yield f"{setting}: {first.title}."
    yield first.evidence
    yield first.fix
    yield from (f"Also: {each.title}." for each in others)


def _where(run: Run) -> Iterator[str]:
    if run.device_kind != "gpu":
        yield _NO_GPU
