"""`predict` or `evaluate` is called ten times or more, on about one batch each time.

Keras sets up a loop over the data for every call, which can take longer than the model does. Only
that set-up counts as the cost, and at most 0.25 s of it for each call. In a run, it must be a fifth
of a call by the device's calibration, or half of one by an estimate from the training step. Each
line that calls it is counted apart. In a log, the calls are counted from
their progress bars.

In an attached process, the set-up is seen ten times or more, and takes longer than the model.
"""

import math

from fitscope import units
from fitscope.findings.evidence.pasted_log import PastedLog
from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.evidence.watched_process import WatchedProcess
from fitscope.findings.evidence.whole_run import WholeRun
from fitscope.findings.rule import NOTE_SHARE, Hit, Rule, describe_place, percent
from fitscope.recording.measurements import Calls, CallSite

_FEWEST_CALLS = 10
_MOST_SITES = 3
_ONE_BATCH = 64
# Setting up a call takes some tens of milliseconds, and more on a slow machine.
_MOST_SETUP_SECONDS = 0.25
_LEAST_MODEL_SECONDS = 0.002
_LEAST_CALIBRATED_SHARE = 0.2
_ONE_BATCH_METHODS = {"predict": "predict_on_batch(x)", "evaluate": "test_on_batch(x, y)"}
_FIX = (
    "Pass all the inputs in one call. If each input depends on the last result, use the method "
    "for one batch, or put the whole loop in a compiled function."
)

RULE = Rule("predict-in-loop")


@RULE.on_recording
def check_recording(case: RecordedRun) -> Hit | None:
    sites = case.run.evidence.call_sites or [
        CallSite(method=method, **dict(calls)) for method, calls in case.run.calls.items()
    ]
    found = [(_wasted(case, each), each) for each in sites if each.method in _ONE_BATCH_METHODS]
    found = sorted((each for each in found if each[0]), key=lambda each: -each[0])
    wasted = sum(seconds for seconds, _ in found)
    if not found or wasted < NOTE_SHARE * WholeRun(case).working_seconds:
        return None
    calls, method = found[0][1], found[0][1].method
    each, setup = _each(calls), found[0][0] / (calls.count - 1)
    amount = "most" if setup >= each / 2 else "much"
    where = f" at {describe_place(calls.place)}" if calls.place else ""
    size = units.plural(max(1, round((calls.samples or 0) / calls.count)), "sample")
    others = "".join(
        f" {site.method} was also called {site.count:,} times at {describe_place(site.place)}."
        for _, site in found[1:_MOST_SITES]
        if site.place
    )
    return Hit(
        f"{method} is called in a loop, and {amount} of each call is overhead",
        f"It was called {calls.count:,} times{where}, on {size} each. A call takes "
        f"{units.duration(each)}, of which about {units.duration(setup)} is setting it up.{others}",
        _FIX,
        seconds=wasted,
        code=f"model.{_ONE_BATCH_METHODS[method]}",
        edit=case.script.on_batch(calls.place, method, _ONE_BATCH_METHODS[method].partition("(")[0])
        if (calls.samples or math.inf) <= _ONE_BATCH * calls.count
        else None,
        place=calls.place,
    )


def _each(calls: Calls) -> float:
    return max(0, (calls.seconds or 0) - (calls.first_seconds or 0)) / (calls.count - 1)


def _wasted(case: RecordedRun, calls: CallSite) -> float:
    if calls.count < _FEWEST_CALLS:
        return 0
    each, setup = _each(calls), _estimated_setup(case, calls)
    if not setup and calls.method == "predict" and case.calibration:
        calibrated = min(each, case.calibration.predict_setup_seconds or 0)
        setup = calibrated if calibrated >= _LEAST_CALIBRATED_SHARE * each else 0
    return setup * (calls.count - 1)


def _estimated_setup(case: RecordedRun, calls: Calls) -> float:
    each = _each(calls)
    samples = calls.samples / calls.count if calls.samples else None
    if case.step_seconds and case.batch_size and samples:  # A forward pass is a third of a step.
        model = case.step_seconds / 3 * max(0.3, samples / case.batch_size)
    elif samples and samples <= _ONE_BATCH:
        model = 0
    else:
        return 0
    return _setup_seconds(each, model)


def _setup_seconds(call_seconds: float, model_seconds: float) -> float:
    setup = min(_MOST_SETUP_SECONDS, call_seconds - max(model_seconds, _LEAST_MODEL_SECONDS))
    return setup if setup >= call_seconds / 2 else 0


@RULE.on_log
def check_log(case: PastedLog) -> Hit | None:
    bars = case.log.other_bars
    count, spent = bars.single_steps, bars.single_step_seconds
    if count < _FEWEST_CALLS or not (setup := _setup_seconds(spent / count, 0)):
        return None
    share = count * setup / (spent + sum(epoch.seconds for epoch in case.run.epochs))
    return Hit(
        "predict is called in a loop, on one batch at a time",
        f"The log has {count:,} such calls, which took {units.duration(spent)} in all.",
        _FIX,
        share=share,
        cost=f"{percent(share).capitalize()} of the time that the log shows",
        code=f"model.{_ONE_BATCH_METHODS['predict']}",
        lines=bars.lines,
    )


@RULE.on_watch
def check_watch(case: WatchedProcess) -> Hit | None:
    for setup in case.recurring("set_up", _FEWEST_CALLS):
        method = setup.name or ""
        whole = sum(each.seconds for each in case.activities("predict") if each.name == method)
        if whole and setup.seconds >= max(NOTE_SHARE * case.seconds, whole / 2):
            where = f" at {describe_place(setup.place)}" if setup.place else ""
            return Hit(
                f"{method} is called in a loop, and most of each call is overhead",
                f"It was called again and again{where}. Setting those calls up took "
                f"{case.of_watch(setup.seconds)}.",
                _FIX,
                seconds=setup.seconds,
                code=f"model.{_ONE_BATCH_METHODS[method]}",
                place=setup.place,
            )
    return None
