"""The machine limits how much CPU the run gets.

A container's quota stops the run in a quarter of its scheduling periods or more. Or the hypervisor
takes 5% of the cores' time or more, or busy cores run at under half of their top clock speed.
"""

from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.machine.cpu_contention import with_more_cpu
from fitscope.findings.rule import Hit, Rule
from fitscope.runs.disturbance import steal_percent

_THROTTLED_PERCENT = 25
_SLOW_CLOCK = 0.5
_BUSY_PERCENT = 70
_MOST_QUOTA_GAIN = 0.75

RULE = Rule("cpu-throttled", follows=("thread-count",))


@RULE.on_watch
@RULE.on_recording
def check_recording(case: RecordedRun) -> Hit | None:
    if not case.pace or not case.has_load:
        return None
    hits = [hit for hit in (_quota(case), _steal(case), _clock(case)) if hit]
    return max(hits, key=lambda hit: hit.saves["step"], default=None)


def _quota(case: RecordedRun) -> Hit | None:
    stopped = case.load.cpu_throttled_percent or 0
    allowed, cores = (case.hardware("cpu", each) for each in ("usable_cores", "schedulable_cores"))
    if stopped < _THROTTLED_PERCENT or not (allowed and cores):
        return None
    return Hit(
        "A CPU quota slows the run",
        f"It may use {allowed:g} of {cores:g} cores, and was stopped in {stopped:.0f}% of the "
        "scheduler's periods.",
        "Raise the container's limit, such as Docker's --cpus or Kubernetes' limits.cpu.",
        with_more_cpu(case, stopped / 100 * min(_MOST_QUOTA_GAIN, 1 - allowed / cores)),
    )


def _steal(case: RecordedRun) -> Hit | None:
    if not (steal := steal_percent(case.run)):
        return None
    return Hit(
        "The host gives this machine's CPU time to others",
        f"Steal time was {steal:.0f}% during training.",
        "Move to a machine with dedicated cores. A burstable one may have used up its credits.",
        with_more_cpu(case, steal / (steal + max(steal, case.load.cpu_percent or 100))),
    )


def _clock(case: RecordedRun) -> Hit | None:
    clock, top = case.load.cpu_mhz, case.hardware("cpu", "top_mhz")
    if not (clock and top) or clock >= _SLOW_CLOCK * top:
        return None
    if (case.load.cpu_percent or 0) < _BUSY_PERCENT:  # Idle cores slow down by design.
        return None
    return Hit(
        "The CPU runs far below its top clock",
        f"Under load it ran at {clock:,.0f} MHz, and it can reach {top:,.0f} MHz.",
        "Check the power plan or frequency governor, the power supply and the cooling.",
        with_more_cpu(case, 1 - clock / (0.8 * top)),  # All cores together never reach the top.
    )
