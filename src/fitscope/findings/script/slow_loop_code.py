"""The script's own lines take much of the run between steps, or between trainings.

In a hand-written loop, these are the lines that call no framework, those that fetch a batch,
and eager TensorFlow operations beside a compiled step.
It is judged as `slow-preparation` is.

In an attached process, lines that call no framework take a quarter of the time, and take turns with
the model's step ten times or more.
"""

import re

from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.evidence.watched_process import WatchedProcess
from fitscope.findings.evidence.whole_run import WholeRun
from fitscope.findings.rule import SHARE, Hit, Rule, describe_place
from fitscope.findings.script.costly_lines import find_costly_lines
from fitscope.recording.script_profile import LineTime

_FRAMEWORK = re.compile(r"(tensorflow|keras|tf_keras|jax|jaxlib|torch|optax|flax)\.|a compiled")
# Calling it, tracing it, and waiting for its result.
_COMPILED_STEP = re.compile(
    r"Function\.|Strategy|converted_call|\.(numpy|__(float|format|array|bool)__)$"
)
_FETCH = re.compile(r"(Iterator|Loader\w*|Dataset\w*)\.|save|_img")
# These frameworks' functions may have no Python frame, so the line seems to do the work itself.
_NATIVE_CALL = re.compile(
    r"\b(torch|jnp|jax|F)\.|\.(item|cpu|numpy|block_until_ready)\(|\b(float|print)\(|@"
)
_FEWEST_TURNS = 10
_HOIST = "Move what is the same in each turn to before the loop, and log or save less often."

RULE = Rule("slow-loop-code")


@RULE.on_recording
def between_steps(case: RecordedRun) -> Hit | None:
    if not (case.is_hand_written and case.lines):
        return None
    in_loops = case.lines.phases.warmup + case.lines.phases.steady
    steady = case.lines.phases.steady or in_loops

    def seconds_of(line: LineTime) -> float:
        # What runs only in the first epoch is a cache being filled.
        is_recurring = line.phases.steady > 0.02 * steady or not case.steady
        return (
            line.phases.warmup + line.phases.steady
            if is_recurring and _is_outside_step(line, case)
            else 0
        )

    return find_costly_lines(
        case,
        seconds_of,
        f"The loop's own code, outside the model's step, takes {SHARE} of the run",
        _HOIST,
        scale=1 + WholeRun(case).future_seconds / (in_loops or 1),
        is_repeated=True,
    )


@RULE.on_recording
def between_trainings(case: RecordedRun) -> Hit | None:
    return find_costly_lines(
        case,
        lambda line: line.phases.between,
        f"The script's own code between its trainings takes {SHARE} of the run",
        "Move what is the same for each training to before the first.",
    )


def _is_outside_step(line: LineTime, case: RecordedRun) -> bool:
    if line.library and case.backend == "tensorflow" and not case.settings.run_eagerly:
        return not _COMPILED_STEP.search(line.library)
    if line.library is not None:
        return not _FRAMEWORK.match(line.library) or bool(_FETCH.search(line.library))
    is_in_model = line.function in ("forward", "call")
    return case.backend == "tensorflow" or not (is_in_model or _NATIVE_CALL.search(line.text or ""))


@RULE.on_watch
def check_watch(case: WatchedProcess) -> Hit | None:
    own = next(iter(case.recurring("own_code", _FEWEST_TURNS)), None)
    if not (own and own.place and case.recurring("step", _FEWEST_TURNS)):
        return None
    if own.seconds < case.seconds / 4:
        return None
    return Hit(
        f"The loop's own code, outside the model's step, takes {SHARE} of the time",
        f"It took {case.of_watch(own.seconds)}. Its costliest line is {describe_place(own.place)}.",
        _HOIST,
        seconds=case.beside_the_device(own.seconds),
        place=own.place,
    )
