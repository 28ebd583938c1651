"""Training has stopped, and the process is still alive.

No step has finished for 45 seconds in which the process only waited, or for 15 minutes in which it
computed or saved. Before the first step, it must wait for 3 minutes. The limits grow with the run's
own pace, and `FITSCOPE_HANG_SECONDS` scales them. If training goes on, the finding becomes a note.

An attached process must stand at one line for 3 minutes, with next to no use of the CPU.
"""

import re

from fitscope import units
from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.evidence.watched_process import WatchedProcess
from fitscope.findings.rule import Harm, Hit, Rule, describe_place
from fitscope.recording.evidence import Hang

_CAUSES = {
    r"\b(input|getpass|breakpoint|set_trace)\(|^[bp]db\.": (
        "It waits for someone to type. Take the prompt out of the training."
    ),
    r"\.show\(": "It waits for a plot's window to be closed. Save the figure instead.",
    r"^queue\.|^multiprocessing\.": (
        "Whatever feeds that queue or pipe has probably ended or failed. Give the call a timeout, "
        "so that it raises an error instead."
    ),
    r"^(socket|ssl|http|urllib|urllib3|requests|httpx)\.": "Give that request a timeout.",
    r"\.fit$": (
        "None of your code is running in this process. If the loader has worker processes, try "
        "it with one worker and use_multiprocessing=False. Otherwise, check the device and any "
        "network disk that the data is on."
    ),
}
_WAITING = "Find out what that line waits for, and give it a timeout."
_WORKING = "Look there for a loop that never ends, or for work that has grown with the run."
_DYING_SECONDS = 5

RULE = Rule("hang")


@RULE.on_recording
def check_still_stuck(case: RecordedRun) -> Hit | None:
    run, hang = case.run, _open_hang(case)
    if hang is None:
        return None
    seconds = max(hang.seconds, (run.timeline.latest_at or 0) - hang.since)
    is_going = run.status == "running"
    state = "is stuck" if is_going else "was stuck"
    return Hit(
        f"Training {state}{f' in {describe_place(hang.place)}' if hang.place else ''}",
        f"No step {'has ' * is_going}finished for {units.rough_duration(seconds)}{_when(hang)}"
        f"{'' if is_going else ', until the run ended'}. {_describe(hang)}",
        _advise(hang),
        harm=Harm.FAILURE,
        cost="Training has stopped" if is_going else "Training did not finish",
        place=hang.place,
    )


@RULE.on_recording
def check_past_stalls(case: RecordedRun) -> Hit | None:
    if not (hangs := case.run.evidence.hangs) or _open_hang(case):
        return None
    longest = max(hangs, key=lambda each: each.seconds)
    count = hangs[-1].number
    opening = f"It stalled {count} times. In the longest stall, no" if count > 1 else "No"
    least = "" if longest.is_over else "at least "
    return Hit(
        "Training stalled, and then went on",
        f"{opening} step finished for {least}{units.rough_duration(longest.seconds)}"
        f"{_when(longest)}. {_describe(longest)}",
        f"{_advise(longest)} If the wait is expected, raise FITSCOPE_HANG_SECONDS.",
        seconds=sum(each.seconds for each in hangs),
        is_estimate=True,
        only_a_note=True,
        place=longest.place,
    )


@RULE.on_watch
def check_watch(case: WatchedProcess) -> Hit | None:
    hang = next(iter(case.run.evidence.hangs or []), None)
    if hang is None or hang.is_over or hang.place is None:
        return None
    return Hit(
        f"The process {'is' if case.run.status == 'running' else 'was'} stuck in "
        f"{describe_place(hang.place)}",
        f"It stood still and computed nothing for the last {units.rough_duration(hang.seconds)} "
        f"watched. {_describe(hang)}",
        _advise(hang),
        harm=Harm.FAILURE,
        cost="Nothing was computed",
        place=hang.place,
    )


def _open_hang(case: RecordedRun) -> Hang | None:
    run = case.run
    if not run.evidence.hangs or run.status == "succeeded":
        return None
    hang = run.evidence.hangs[-1]
    # A loop that a timeout or Ctrl-C breaks off reports its progress once more.
    is_the_end = run.ended_at and run.ended_at - hang.since - hang.seconds < _DYING_SECONDS
    return hang if is_the_end or not hang.is_over else None


def _when(hang: Hang) -> str:
    return f" after epoch {hang.after_epoch:,}" if hang.after_epoch else ""


def _describe(hang: Hang) -> str:
    verb = "waiting" if hang.is_waiting else "busy"
    if hang.place is None:
        return f"The process was {verb}, in none of your code."
    who = "The process"
    if hang.waiting_place:
        who = f"The call at {describe_place(hang.waiting_place)} needed a batch, and the loader"
    inside = f", inside {hang.library}" if hang.library else ""
    text = f": `{hang.text}`" if hang.text else "."
    return f"{who} was {verb} in {describe_place(hang.place)}{inside}{text}"


def _advise(hang: Hang) -> str:
    for sign, advice in _CAUSES.items():
        if any(re.search(sign, each or "") for each in (hang.library, hang.text)):
            return advice
    return _WAITING if hang.is_waiting else _WORKING
