"""Other programs are using the CPU during training.

The CPU is at least 88% busy, and other programs have a quarter of it or more. A run that gets all
that its threads can use is not reported, and nor is one that only sleeps. The cost is estimated as
three quarters of the other programs' share, and at most twice the run's own CPU time.
"""

from fitscope.findings.evidence.recorded_run import Part, RecordedRun
from fitscope.findings.rule import Hit, Rule, everything
from fitscope.runs.disturbance import others_percent, own_cores

_WORKING_CORES = 0.5
# The run would not have used all that the others took.
_RECOVERED = 0.75
_MOST_WAIT_PER_WORK = 2

RULE = Rule("cpu-contention")


@RULE.on_watch
@RULE.on_recording
def check_recording(case: RecordedRun) -> Hit | None:
    if not (case.pace and case.has_load and (others := others_percent(case.run))):
        return None
    total, own = case.load.cpu_percent, case.load.process_cpu_percent
    return Hit(
        "Other programs are taking the CPU",
        f"During training the CPU was {total:.0f}% busy. This run had {own:.0f}%, and other "
        f"programs had {others:.0f}%.",
        "Find them with top, and stop them or train elsewhere. Until then, this run's timings say "
        "little about the script.",
        with_more_cpu(case, _RECOVERED * others / 100),
    )


def with_more_cpu(case: RecordedRun, fraction: float) -> dict[Part, float]:
    """What a run saves when its work on the CPU shrinks by `fraction`. Its sleep stays as it is."""
    saves, cores = everything(fraction), own_cores(case.run)
    if cores is None or cores >= _WORKING_CORES or not case.pace:
        return saves
    saves |= {"input": 0, "callback": 0}  # What it waits for there is not the CPU.
    saved = sum(case.pace.parts[part] * each for part, each in saves.items())
    most = _MOST_WAIT_PER_WORK * cores * case.pace.seconds
    return {part: each * most / saved for part, each in saves.items()} if saved > most else saves
