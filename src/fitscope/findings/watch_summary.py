"""The verdict on a process that was watched from outside, and where its time went."""

from collections import defaultdict

from fitscope import units
from fitscope.findings.evidence.watched_process import LEAST_SECONDS, WatchedProcess
from fitscope.findings.rule import NOTE_SHARE, describe_place, percent
from fitscope.recording.script_profile import Watch

_LABELS = {
    "step": "the model's step",
    "input": "fetching batches",
    "validation": "validation",
    "callback": "callbacks",
    "predict": "predict and evaluate",
    "tracing": "tracing",
    "own_code": "the script's own code",
}
_UNSEEN = (
    "The batch size, the epoch times and the inside of the step cannot be seen from outside. "
    "`fitscope run` examines those."
)


def list_shares(watch: Watch) -> list[str]:
    """Such as `validation 40%`."""
    return [f"{label} {percent(share)}" for label, share in shares(watch).items()]


def shares(watch: Watch) -> dict[str, float]:
    """Of the time watched, by what the process was doing, costliest first."""
    totals: defaultdict[str, float] = defaultdict(float)
    for each in watch.activities:
        if each.kind in _LABELS and watch.seconds:
            totals[_LABELS[each.kind]] += each.seconds / watch.seconds
    ranked = sorted(totals.items(), key=lambda item: -item[1])
    return {label: min(1, share) for label, share in ranked if share >= NOTE_SHARE}


def without_problem(case: WatchedProcess) -> str:
    """Never that it is healthy: most of what would show that is inside the process."""
    if case.seconds < LEAST_SECONDS:
        return f"Not enough evidence: it must be watched for {LEAST_SECONDS} s or more."
    text = f"No known problem shows in the {units.duration(case.seconds)} watched."
    lines = (each for each in (case.lines.lines if case.lines else []) if not each.in_background)
    if line := next(lines, None):
        called = f", in {line.library}" if line.library else ""
        share = percent(min(1, line.seconds / case.seconds))
        text += f" Its costliest line is {describe_place(line)}, at {share}{called}."
    return f"{text} {_UNSEEN}"
