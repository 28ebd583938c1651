"""The process uses more memory with every epoch.

It must grow by 50 MiB or more over five or more epochs, without levelling off. It is a problem when
that would fill the machine before the planned epochs end, and the share is then that of the epochs
that would not run.

In an attached process, it must grow as much over a minute or more of training. It is then a note,
since the time that the training still needs is not known.
"""

from fitscope import units
from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.evidence.watched_process import WatchedProcess
from fitscope.findings.over_time.trend import early_and_late, rises_steadily
from fitscope.findings.rule import Hit, Rule, percent

_LEAST_BYTES = 50 * 2**20
_FEWEST_EPOCHS = 5
_FULL = 0.9
_LEAST_WATCH_SECONDS = 60
_FIX = (
    "Look for batches, predictions or models that are kept in a list. In a loop that builds "
    "models, call keras.backend.clear_session() before each new one."
)

RULE = Rule("memory-growth")


def growing_sizes(case: RecordedRun) -> list[int]:
    """Each epoch's memory, or nothing unless it keeps growing."""
    sizes = [epoch.memory_bytes for epoch in case.run.epochs[1:] if epoch.memory_bytes]
    has_grown = len(sizes) >= _FEWEST_EPOCHS and sizes[-1] - sizes[0] >= _LEAST_BYTES
    return sizes if has_grown and rises_steadily(sizes) else []


@RULE.on_recording
def check_recording(case: RecordedRun) -> Hit | None:
    if not (sizes := growing_sizes(case)):
        return None
    per_epoch = (sizes[-1] - sizes[0]) / (len(sizes) - 1)
    evidence = (
        f"It went from {units.size(sizes[0])} to {units.size(sizes[-1])}, about "
        f"{units.size(per_epoch)} an epoch."
    )
    share, cost = None, "It has cost no time yet"
    planned = case.settings.script_epochs or case.settings.epochs or 0
    if memory := case.hardware("cpu", "memory_bytes"):
        full_at = len(sizes) + 1 + max(0, _FULL * memory - sizes[-1]) / per_epoch
        evidence += f" At that rate the machine is full at epoch {full_at:,.0f}."
        if full_at < planned and (case.run.status != "succeeded" or case.run.trial):
            share = 1 - full_at / planned
            cost = f"About {percent(share)} of the planned epochs would never run"
    return Hit(
        "Memory grows with every epoch",
        evidence,
        _FIX,
        share=share,
        cost=cost,
    )


@RULE.on_watch
def check_watch(case: WatchedProcess) -> Hit | None:
    if not (points := case.watch.memory):
        return None
    seconds, sizes = points[-1][0] - points[0][0], [size for _, size in points]
    early, late = early_and_late(sizes)
    if seconds < _LEAST_WATCH_SECONDS or late - early < _LEAST_BYTES or not rises_steadily(sizes):
        return None
    evidence = (
        f"It went from {units.size(sizes[0])} to {units.size(sizes[-1])} in "
        f"{units.duration(seconds)}."
    )
    if (memory := case.hardware("cpu", "memory_bytes")) and sizes[-1] > sizes[0]:
        left = max(0, _FULL * memory - sizes[-1]) * seconds / (sizes[-1] - sizes[0])
        evidence += f" At that rate the machine is full in {units.rough_duration(left)}."
    return Hit(
        "Memory keeps growing",
        f"{evidence} A cache that is still being filled looks the same.",
        _FIX,
        cost="It has cost no time yet",
    )
