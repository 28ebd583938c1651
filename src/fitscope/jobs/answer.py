"""What a job or a run concluded, in a few words that claim no more than its page does."""

from collections.abc import Sequence

from fitscope import units
from fitscope.comparison import Comparison
from fitscope.comparison.ratio_text import factor
from fitscope.comparison.verdict import Lead
from fitscope.schemas import ACTIVE, Job, JobAnswer, LatencyResult, RunBrief, Status, TuneResult
from fitscope.schemas.proving import ProveResult

_LONGEST_ERROR = 120
_UNCLEAR = {
    "no_clear_difference": "No clear difference",
    "too_few_repeats": "Too few repeats to tell",
}


def needs_comparison(job: Job) -> bool:
    return job.kind == "train" and job.status not in ACTIVE and len(job.runs) > 1


def answer_job(job: Job, comparison: Comparison | None) -> JobAnswer | None:
    """`comparison` is that of its runs, and is read only if `needs_comparison`."""
    if job.status in ACTIVE:
        return None
    answer = None
    if isinstance(job.result, TuneResult) and job.result.finished:
        answer = _of_tuning(job.result, job.status)
    elif isinstance(job.result, ProveResult) and job.result.finished:
        answer = _of_proof(job.result)
    elif isinstance(job.result, LatencyResult):
        answer = _of_latency(job.result)
    elif job.kind == "train" and len(job.runs) == 1:
        answer = answer_run(job.runs[0])
    elif job.kind == "train" and comparison:
        answer = _of_grid(job, comparison)
    failure = next((run for run in job.runs if run.status == "failed"), None)
    return answer or (answer_run(failure) if failure and job.status == "failed" else None)


def answer_run(run: RunBrief) -> JobAnswer | None:
    """For one in progress, its verdict so far."""
    badge = run.badge
    if run.status == "failed":
        return _failure(run.error)
    if run.diverged:
        return JobAnswer(text="The loss became NaN or infinite", tone="problem")
    if badge and badge.title:
        return JobAnswer(text=badge.title, tone="problem")
    if badge and badge.state == "healthy":
        return JobAnswer(text="Healthy", tone="good")
    return JobAnswer(text="Not enough evidence") if run.status == "succeeded" else None


def _failure(error: str | None) -> JobAnswer:
    line = (error or "").strip().partition("\n")[0] or "It failed"
    is_long = len(line) > _LONGEST_ERROR
    return JobAnswer(text=f"{line[:_LONGEST_ERROR]}…" if is_long else line, tone="failure")


def _of_tuning(result: TuneResult, status: Status) -> JobAnswer | None:
    if status == "failed":
        return _failure(result.summary)
    if not (result.proven and result.speedup):
        return None if status == "cancelled" else JobAnswer(text="No proven speed-up")
    caveat = "After warm-up."
    if result.script_speedup:
        caveat += f" The whole script runs {factor(result.script_speedup)}× as fast."
    return JobAnswer(text=f"{factor(result.speedup)}× faster", tone="good", caveat=caveat)


def _of_proof(result: ProveResult) -> JobAnswer:
    if result.error:
        return _failure(result.error)
    if result.outcome == "faster" and result.speedup:
        answer = JobAnswer(text=f"{factor(result.speedup)}× faster", tone="good")
    elif result.outcome == "slower" and result.speedup:
        answer = JobAnswer(text=f"{factor(1 / result.speedup)}× slower", tone="problem")
    else:
        answer = JobAnswer(text=_UNCLEAR.get(result.outcome or "", "No verdict"))
    quality = result.quality.outcome if result.quality else None
    gate = result.gate.outcome if result.gate else None
    caveats = {
        "It learns worse.": quality == "worse",
        "Whether it learns as well is undecided.": quality == "undecided",
        "It failed the gate.": gate == "failed",
        "The gate is undecided.": gate == "undecided",
    }
    if result.outcome == "faster" and result.whole_speedup:
        caveats[f"The whole script runs {factor(result.whole_speedup)}× as fast."] = True
    answer.caveat = " ".join(text for text, applies in caveats.items() if applies) or None
    if quality == "worse" or gate in ("failed", "undecided"):
        answer.tone = "problem"
    return answer


def _of_latency(result: LatencyResult) -> JobAnswer | None:
    if not result.answers:
        return None
    first = result.answers[0]
    pace = f"{first.title} takes {units.duration(first.fastest.p50_seconds)}"
    caveat = _mention(result.warnings)
    if result.deadline_seconds is None:
        return JobAnswer(text=f"{pace} (median)", caveat=caveat)
    deadline = f"the deadline of {units.duration(result.deadline_seconds)}"
    met = [each.meets_deadline for each in result.answers]
    if all(met):
        return JobAnswer(text=f"Meets {deadline}", tone="good", caveat=caveat)
    if set(met) == {False}:
        return JobAnswer(text=f"Misses {deadline}", tone="problem", caveat=caveat)
    if any(met):
        text = f"Meets {deadline} in {met.count(True)} of {len(met)} cases"
        return JobAnswer(text=text, tone="problem" if False in met else "neutral", caveat=caveat)
    return JobAnswer(text=f"Not shown to meet {deadline}", caveat=caveat)


def _of_grid(job: Job, comparison: Comparison) -> JobAnswer | None:
    caveat = _mention(comparison.warnings)
    if lead := comparison.verdict.lead:
        if lead.ratio.outcome != "faster":
            return JobAnswer(text=_UNCLEAR.get(lead.ratio.outcome, "No verdict"), caveat=caveat)
        if any(cell.projected for cell in comparison.cells):
            caveat = f"Projected from a few steps. {caveat or ''}".strip()
        return JobAnswer(text=_describe_lead(lead), tone="good", caveat=caveat)
    if job.status != "succeeded":
        return None
    if len(comparison.cells) == 1:
        return _of_repeats(job.runs)
    if limits := [
        fit.out_of_memory_at for fit in comparison.verdict.largest_fits if fit.out_of_memory_at
    ]:
        return JobAnswer(text=f"Batch {min(limits):,} ran out of memory", tone="problem")
    return JobAnswer(text="No verdict", caveat=caveat)


def _describe_lead(lead: Lead) -> str:
    """Names the two by what differs between them."""
    ours, theirs = lead.leader.split(", "), lead.other.split(", ")
    leader = ", ".join(part for part in ours if part not in theirs) or lead.leader
    other = ", ".join(part for part in theirs if part not in ours) or lead.other
    leader = f"B{leader[1:]}" if leader.startswith("batch ") else leader  # Others may be code.
    return f"{leader} is {factor(lead.ratio.speedup)}× faster than {other}"


def _of_repeats(runs: Sequence[RunBrief]) -> JobAnswer | None:
    """The least favourable of their verdicts."""
    answers = list(filter(None, map(answer_run, runs)))
    order = ("failure", "problem", "neutral", "good")
    return min(answers, key=lambda answer: order.index(answer.tone), default=None)


def _mention(warnings: Sequence[str]) -> str | None:
    return f"Its page has {units.plural(len(warnings), 'warning')}." if warnings else None
