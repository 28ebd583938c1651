"""The training step is traced or compiled again and again.

In a run, it is compiled six times or more for new shapes, or after each of four or more calls of
`compile` on one model. A function of your own under `tf.function` or `jax.jit` counts from six
traces, and the finding names the argument that causes them. Fewer than ten compilations that all
happen in the first epoch are a note, since a few fixed shapes are compiled only once. In a log,
TensorFlow warns of it.

In an attached process, tracing is seen to begin ten times or more after a step. XLA's compiling
under TensorFlow cannot be seen from outside.
"""

from collections import Counter

from fitscope import units
from fitscope.findings.evidence.pasted_log import PastedLog
from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.evidence.watched_process import WatchedProcess
from fitscope.findings.evidence.whole_run import WholeRun
from fitscope.findings.rule import NOTE_SHARE, Harm, Hit, Rule, describe_place

_AFTER_COMPILE = "The step is traced again after each compile"
_MANY_STAGES = 4
_MANY_COMPILATIONS = 10
_SEVERAL_COMPILATIONS = 6

RULE = Rule("retracing")


@RULE.on_recording
def check_recording(case: RecordedRun) -> Hit | None:
    traced = [epoch for epoch in case.epochs if epoch.compilations or epoch.traces]
    if not (traced and case.keras_seconds) or case.is_hand_written:
        return None
    # Validation compiles in epochs where the training step does not.
    stages = {epoch.stage for epoch in traced}
    spent = sum(e.breakdown.compile_seconds or 0 for e in case.epochs if e.stage in stages)
    if (share := (spent - case.one_off_seconds) / case.keras_seconds) < NOTE_SHARE:
        return None
    counts: Counter[int] = Counter()
    for epoch in traced:
        counts[epoch.stage] += epoch.compilations or epoch.traces or 0
    if (most := max(counts.values())) >= _SEVERAL_COMPILATIONS:
        is_over = case.steady and not any(epoch.compilations for epoch in case.steady)
        steps = sum(epoch.steps or 0 for epoch in case.epochs)
        xla = " With jit_compile=False, one trace serves every length." * bool(
            case.settings.jit_compile and case.backend == "tensorflow"
        )
        return Hit(
            "The step is compiled again for each new shape",
            f"{most:,} of {units.plural(steps, 'step')} traced or compiled, which took "
            f"{units.duration(spent)}.",
            f"Pad the batches to one shape, or to a few.{xla}",
            {"compile": 1},
            share=share,
            is_estimate=False,
            code='keras.utils.pad_sequences(batch, maxlen=LONGEST, padding="post")',
            place=case.fit_place,
            only_a_note=bool(is_over) and most < _MANY_COMPILATIONS,
        )
    # A new model, as for each fold, cannot do without a trace of its own.
    models = Counter({epoch.stage: case.model_of(epoch) for epoch in traced}.values())
    if (compiles := max(models.values())) < _MANY_STAGES:
        return None
    return Hit(
        _AFTER_COMPILE,
        f"The script compiled one model {compiles:,} times, and tracing took "
        f"{units.duration(spent)}.",
        "Compile once, outside the loop. To change the learning rate, assign it. To start again, "
        "restore the initial weights with set_weights.",
        share=share,
        is_estimate=False,
        code="model.optimizer.learning_rate.assign(rate)",
        place=call.place if (call := case.script.only_call("compile")) else case.fit_place,
    )


@RULE.on_recording
def check_steps_on_batch(case: RecordedRun) -> Hit | None:
    """Such a step counts as traced only where `compile` has dropped the last one."""
    has_own_step = any(each.trains for each in case.run.evidence.functions or [])
    count = sum(each.compilations or 0 for each in case.stage)
    if not case.is_hand_written or has_own_step or count < _SEVERAL_COMPILATIONS:
        return None
    spent = sum(each.breakdown.compile_seconds or 0 for each in case.stage)
    compiles = (each.place for each in case.script.calls("compile"))
    return Hit(
        _AFTER_COMPILE,
        f"{count:,} steps were traced anew, which took {units.duration(spent)}.",
        "Compile each model once, outside the loop.",
        {"compile": 1},
        seconds=spent * (1 - 1 / count),
        is_estimate=False,
        place=next(filter(case.script.loops_at, compiles), case.fit_place),
    )


@RULE.on_recording
def check_functions(case: RecordedRun) -> Hit | None:
    functions = [e for e in case.run.evidence.functions or [] if e.traces >= _SEVERAL_COMPILATIONS]
    if not (function := max(functions, key=lambda each: each.tracing_seconds, default=None)):
        return None
    name, script = function.place.function, case.script
    evidence = (
        f"{function.traces:,} of the {function.calls:,} calls of {describe_place(function.place)} "
        f"traced it, which took {units.duration(function.tracing_seconds)}."
    )
    fix, edit = "Compile the function once, outside the loop.", None
    if function.argument:
        evidence += (
            f" Its argument {function.argument} keeps changing: {', '.join(function.examples)}."
        )
    if function.cause == "value":
        fix = (
            f"Pass {function.argument} as a tensor or an array. Each new Python value is "
            "traced anew."
        )
    elif function.cause == "shape" and case.backend == "jax":
        fix = f"Pad {function.argument} to one shape, or to a few."
    elif function.cause == "shape":
        fix = (
            "Give tf.function an input_signature with None for the sizes that vary, or "
            "reduce_retracing=True."
        )
        argument = (
            f"input_signature={function.signature}"
            if function.signature
            else "reduce_retracing=True"
        )
        edit = script.substitute(
            function.place, r"(@[\w.]*function)(\(\))?\s*$", rf"\1({argument})"
        )
    # A function that still traces in many of its calls will go on doing so.
    is_ongoing = function.traces > function.calls / 2
    wasted = function.tracing_seconds - function.first_seconds
    return Hit(
        f"{name} is traced again and again",
        evidence,
        fix,
        {"compile": 1} if function.trains else {},
        seconds=wasted
        * (
            WholeRun(case).keras_seconds / case.keras_seconds
            if is_ongoing and case.keras_seconds
            else 1
        ),
        is_estimate=False,
        edit=edit,
        place=function.place,
        spares_fit=not function.trains,
    )


@RULE.on_log
def check_log(case: PastedLog) -> Hit | None:
    if "retracing" not in case.signs:
        return None
    names = [name.rpartition(".")[2] for name in case.signs.values("retracing", "function")]
    evidence = f"TensorFlow traced {', '.join(names) or 'a function'} again on most recent calls."
    is_predict = case.retraces_only_predict
    if is_predict:
        evidence += " That slows predict, and does not slow fit."
    return Hit(
        f"{'predict' if is_predict else 'A function'} is traced again and again",
        evidence,
        "Build or load the model once, outside the loop. Pass arrays of one shape, and not "
        "Python values.",
        lines=case.signs.lines("retracing"),
        harm=Harm.SLOWER,
        spares_fit=is_predict,
    )


@RULE.on_watch
def check_watch(case: WatchedProcess) -> Hit | None:
    tracing = next((e for e in case.recurring("tracing", _MANY_COMPILATIONS) if not e.name), None)
    if tracing is None or tracing.seconds < NOTE_SHARE * case.seconds:
        return None
    return Hit(
        "A compiled function is traced again and again",
        f"Tracing began {tracing.times:,} times or more, and took "
        f"{case.of_watch(tracing.seconds)}.",
        "Make the function once, outside the loop, and give it tensors of one shape, and not "
        "Python numbers. `fitscope run` names the argument that causes it.",
        seconds=tracing.seconds,
        place=tracing.place,
    )
