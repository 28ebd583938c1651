"""The verdict that a run or a log opens with."""

from collections.abc import Iterator

from fitscope import units
from fitscope.findings.evidence.pasted_log import PastedLog
from fitscope.findings.evidence.recorded_run import Pace, Part, RecordedRun
from fitscope.findings.evidence.whole_run import WholeRun
from fitscope.findings.rule import Harm, Hit, percent
from fitscope.recording.log_evidence import Quote
from fitscope.schemas import ACTIVE
from fitscope.schemas.findings import State

_LEAST_ACCOUNTED = 0.9
_NOTABLE_SECONDS = 5
_PARTS: dict[Part, str] = {
    "step": "the model's own step",
    "input": "fetching batches",
    "validation": "validation",
    "callback": "its callbacks",
    "compile": "compiling",
    "other": "Keras' own work between steps",
}


def of_recording(case: RecordedRun, first_problem: Hit | None) -> tuple[State, str]:
    if first_problem:
        return "problem", f"{first_problem.title}."
    if lack := _describe_lack(case):
        return "not_enough_evidence", f"Not enough evidence: {lack}."
    assert case.pace
    return "healthy", _describe_health(case, case.pace)


def _describe_lack(case: RecordedRun) -> str | None:
    """Why a run that shows no problem cannot be called healthy."""
    run, pace = case.run, case.pace
    if run.is_building:
        return "its environment is still being built"
    if run.status == "failed" and not run.steady_epochs:
        return "the run failed before it finished an epoch after the warm-up"
    if any(each.steps != 0 and each.breakdown.step_seconds is None for each in case.stage):
        return (
            "the time in the model's step and the wait for input were not measured, so a slow "
            "loader or a slow step cannot be ruled out"
        )
    if pace is None:
        if run.status in ACTIVE:
            return "it needs a few more steps after the warm-up"
        return "too few steps were timed after the warm-up" if case.epochs else "no epoch was timed"
    if unmeasured := next(_unmeasured(case, pace), None):
        what, cause = unmeasured
        return f"no problem was found, but {what} was not measured, so {cause} cannot be ruled out"
    unexplained = _describe_unexplained(case, pace)
    return unexplained and f"no known cause was found, but {unexplained}"


def _unmeasured(case: RecordedRun, pace: Pace) -> Iterator[tuple[str, str]]:
    """Each measurement that a finding needs and the run lacks, with the cause that it hides."""
    if not pace.is_input_seen and not (case.is_hand_written and case.lines):
        yield "the wait for input", "a slow loader"
    if case.is_hand_written and not case.parts:
        yield "the inside of the loop's step", "a slow layer or loss"
    is_traced = case.backend != "torch" and not case.settings.run_eagerly
    if is_traced and any(each.compilations is None for each in case.stage):
        yield "how often the step is compiled", "retracing"
    if case.on_gpu and case.load.gpu_percent is None:
        yield "the GPU's load", "an idle GPU"
    if case.fixed_step_seconds is None:
        yield "the fixed overhead of a step", "too small a batch"


def _describe_unexplained(case: RecordedRun, pace: Pace) -> str | None:
    """A healthy run spends its time in the model's step, and little of it is unaccounted for."""
    if (accounted := _accounted_share(case, pace)) < _LEAST_ACCOUNTED:
        return f"only {percent(accounted)} of the time could be accounted for"
    part = max(pace.parts, key=pace.parts.__getitem__)
    if part != "step":
        share = percent(pace.parts[part] / pace.seconds)
        return f"the largest cost is {_PARTS[part]}, at {share} of a typical epoch"
    # A hand-written step's FLOPs are not counted, so its parts must show that it computes.
    if case.is_hand_written and sum(each.product_share for each in case.parts) < 1 / 2:
        return "under half of each step is matrix products and convolutions"
    whole = WholeRun(case)
    outside = whole.working_seconds - whole.keras_seconds
    rest = max(outside if case.lines else 0, whole.keras_seconds - whole.training_seconds)
    if rest > max(_NOTABLE_SECONDS, whole.training_seconds):
        return f"more time goes outside this training than in it, {units.duration(rest)} in all"
    return None


def _accounted_share(case: RecordedRun, pace: Pace) -> float:
    if case.lines and case.lines.seconds:
        return min(1, case.lines.accounted_seconds / case.lines.seconds)
    return 1 - pace.parts["other"] / pace.seconds


def _describe_health(case: RecordedRun, pace: Pace) -> str:
    state = "Healthy so far" if case.run.status in ACTIVE else "Healthy"
    if case.run.status == "failed":
        state = "Its speed was healthy until it failed"
    share = percent(pace.parts["step"] / pace.seconds)
    text = f"{state}. The largest cost is {_PARTS['step']}, which takes {share} of a typical epoch."
    if case.parts:
        text += f" Its largest part is {case.parts[0].title}, at {percent(case.parts[0].share)}."
    examined = {
        "the script's lines": case.lines,
        "the parts of the step": case.parts,
        "the wait for input, callbacks, validation": not case.is_hand_written,
        "compiling": True,
    }
    return (
        f"{text} fitscope examined "
        f"{units.join([name for name, seen in examined.items() if seen])}, "
        f"and accounted for {percent(_accounted_share(case, pace))} of the time."
    )


def of_log(case: PastedLog, first_problem: Hit | None, errors: list[Quote]) -> str:
    run, ending = case.run, case.log.error_line
    has_failed = ending is not None and run.status == "failed"
    if first_problem:
        is_explained = first_problem.harm == Harm.FAILURE or ending in first_problem.lines
        if ending and has_failed and not is_explained:
            return f"{first_problem.title}. The log ends in an error: “{ending.text}”"
        return f"{first_problem.title}."
    if ending and has_failed:
        return f"The log ends in an error that is not one of the known causes: “{ending.text}”"
    if ending:
        return "The training was interrupted." + (
            " Colab also prints ^C when the machine runs out of memory." * (ending.text == "^C")
        )
    if errors:
        return f"The log has an error that is not one of the known causes: “{errors[0].text}”"
    if run.diverged:
        return "The loss is no longer a finite number, so the model has stopped learning."
    if case.log.trainings and not run.epochs:
        return "The text ends before any epoch does, and shows no error."
    return "No problem shows in this log, though most causes of slowness print nothing."
