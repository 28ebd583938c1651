"""The training step is not compiled, so Python runs it one operation at a time.

The cause is `run_eagerly=True`, `tf.config.run_functions_eagerly`, JAX without jit, or a
hand-written step that is not under `tf.function` or `jax.jit`. In a run,
the cost is estimated from the device's calibrated cost of eager mode for each trainable variable.
PyTorch is always eager, and is not checked. In a log, tf.data warns of it.

In an attached process, the stacks show gradients being taken outside any compiled function. The
cost is the step's time in Python, between its operations.
"""

from fitscope import units
from fitscope.findings.evidence.pasted_log import PastedLog
from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.evidence.watched_process import WatchedProcess
from fitscope.findings.rule import NOTE_SHARE, Harm, Hit, Rule

_CAUSE = r"(run_eagerly\s*=\s*|run_functions_eagerly\(\s*)True"
_LEAST_GRADIENT = 0.01
_MOST_GAIN = 0.9
_RECURRENT_GAIN = 0.75
_TITLE = "The model runs eagerly, one operation at a time"
_FIX = (
    "Eager mode is for debugging. Remove run_eagerly=True, and any call of "
    "tf.config.run_functions_eagerly(True)."
)

RULE = Rule("eager-mode")


@RULE.on_recording
def check_recording(case: RecordedRun) -> Hit | None:
    step, device = case.step_seconds, case.calibration
    is_eager = case.settings.run_eagerly or (
        case.backend == "jax" and case.settings.jit_compile is False
    )
    if not (is_eager and step) or case.backend == "torch":
        return None
    variables = case.model.trainable_variables if case.model else None
    evidence, saved = f"Each step takes {units.duration(step)}, run from Python.", 0.0
    if device and device.eager_seconds_per_variable and variables:
        saved = min(_MOST_GAIN, variables * device.eager_seconds_per_variable / step)
    if any("return_sequences" in layer.settings for layer in case.layers):
        saved = max(saved, _RECURRENT_GAIN)  # Every time step pays again.
    if saved:
        evidence += f" About {units.duration(saved * step)} of that is the overhead of eager mode."
    if case.is_hand_written:
        return _of_loop(case, evidence, saved)
    cause = case.script.line_with(_CAUSE)
    return Hit(
        _TITLE,
        evidence,
        _FIX
        if case.backend != "jax"
        else "Remove run_eagerly=True or jit_compile=False, and any layer that prevents jit.",
        {"step": saved, "validation": saved / 2} if saved else {},
        code="model.compile(..., run_eagerly=False)",
        edit=case.script.substitute(cause, _CAUSE, r"\g<1>False"),
        place=cause or case.fit_place,
    )


def _of_loop(case: RecordedRun, evidence: str, saved: float) -> Hit:
    decorator = "jax.jit" if case.backend == "jax" else "tf.function"
    function = case.script.function_around(case.fit_place)
    fix = f"Put the step in a function of its own, and compile that with @{decorator}."
    if forced := case.script.line_with(_CAUSE):
        fix, function = _FIX, None
    elif function and not case.script.loops_at(case.fit_place):
        fix = f"Compile {function.function} with @{decorator}."
    else:
        function = None
    return Hit(
        "The hand-written step runs eagerly, one operation at a time",
        evidence,
        f"{fix} Python code in it, such as print or a counter, then runs only when it is traced.",
        {"step": saved} if saved else {},
        harm=Harm.UNKNOWN if saved else Harm.SLOWER,
        code=None if forced else f"@{decorator}\ndef train_step(x, y): ...",
        edit=case.script.substitute(function, r"^(\s*)def ", rf"\1@{decorator}\n\1def "),
        place=forced or function or case.fit_place,
    )


@RULE.on_log
def check_log(case: PastedLog) -> Hit | None:
    if "eager" not in case.signs:
        return None
    return Hit(
        _TITLE,
        "tf.data warns that run_functions_eagerly is on, so no step is compiled.",
        _FIX,
        lines=case.signs.lines("eager"),
        harm=Harm.SLOWER,
        code="tf.config.run_functions_eagerly(False)",
    )


@RULE.on_watch
def check_watch(case: WatchedProcess) -> Hit | None:
    seen = (e for e in case.activities("gradient") if e.seconds >= _LEAST_GRADIENT * case.seconds)
    gradient = next(seen, None)
    if gradient is None or (eager := case.seconds_in("eager")) < NOTE_SHARE * case.seconds:
        return None
    forced, overhead = case.script.line_with(_CAUSE), case.seconds_in("eager_overhead")
    is_in_fit = forced or case.script.call_at(gradient.place, "fit")
    return Hit(
        _TITLE,
        f"The step ran from Python for {case.of_watch(eager)}, and at least "
        f"{units.duration(overhead)} of that was between its operations.",
        _FIX if is_in_fit else "Put the step in a function, and compile that with @tf.function.",
        seconds=overhead,
        edit=case.script.substitute(forced, _CAUSE, r"\g<1>False"),
        place=forced or gradient.place,
    )
