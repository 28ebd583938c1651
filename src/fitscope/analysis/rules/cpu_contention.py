"""Other programs take the CPU."""

from fitscope.analysis.rules.case import Case
from fitscope.analysis.rules.rule import Hit, everything, rule

_OTHERS_PERCENT = 25
_FULL_PERCENT = 88
_WORKING_PERCENT = 50  # of one core
# The run would not have used all that the others took.
_RECOVERED = 0.75


@rule("cpu-contention")
def check(case: Case) -> Hit | None:
    """The CPU is at least 88% busy during training, and other programs have a quarter of it or
    more. A run that gets all that its threads can use is left alone. The estimate is three quarters
    of the others' share."""
    total, own = case.load.cpu_percent, case.load.process_cpu_percent
    if not case.pace or total is None or own is None or not case.has_load:
        return None
    if (others := total - own) < _OTHERS_PERCENT or total < _FULL_PERCENT:
        return None
    cores, threads = case.hardware("cpu", "usable_cores"), case.number("threads", "intra_op")
    if cores and threads and own >= 90 * threads / cores:
        return None
    if case.on_gpu and (case.load.gpu_percent or 0) >= _FULL_PERCENT:
        return None
    saves = everything(_RECOVERED * others / 100)
    if own * (cores or 1) < _WORKING_PERCENT:  # What it waits for is not the CPU.
        saves |= {"input": 0, "callback": 0}
    return Hit(
        "Other programs are taking the CPU",
        f"During training the CPU was {total:.0f}% busy. This run had {own:.0f}%, and other "
        f"programs had {others:.0f}%.",
        "Find them with top, and stop them or train elsewhere. A browser that draws live charts "
        "counts too. Until then, this run's timings say little about the script.",
        saves,
    )
