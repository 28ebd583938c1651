"""A callback holds up training.

In a run, each callback is timed by its class name, and those that take 4% of an epoch or more are
counted. In a log, Keras warns of a slow callback. That warning rests on five batches, so it counts
only if the whole epoch's step time confirms it.

In an attached process, a callback must be seen to begin three times, so that the watch spans more
than the end of one epoch.
"""

from fitscope import units
from fitscope.findings.evidence.log_signs import to_number
from fitscope.findings.evidence.pasted_log import PastedLog
from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.evidence.watched_process import WatchedProcess
from fitscope.findings.rule import NOTE_SHARE, SHARE, Hit, Rule, describe_place
from fitscope.recording.measurements import Place
from fitscope.schemas.findings import Edit

_CHEAP_SETTINGS = {
    "ModelCheckpoint": {"save_freq": '"epoch"'},
    "BackupAndRestore": {"save_freq": '"epoch"'},
    "TensorBoard": {
        "histogram_freq": "0",
        "update_freq": '"epoch"',
        "profile_batch": "0",
        "embeddings_freq": "0",
    },
}
_BEYOND_SETTINGS = {
    "ModelCheckpoint": (
        "Save only every few epochs, with a number of steps as save_freq, or to a faster disk."
    ),
    "BackupAndRestore": "Back up only every few epochs, with a number of steps as save_freq.",
    "TensorBoard": "What remains is its work in every step and epoch. CSVLogger costs far less.",
}
_OTHERWISE = "Make it do less, or do it less often: every few epochs, and not at each step."
_MOST_STEP_OVER_SUM = 1.6

RULE = Rule(
    "slow-callback", follows=("predict-in-loop", "epochs-slowing"), hidden_by=("fit-in-loop",)
)


@RULE.on_recording
def check_recording(case: RecordedRun) -> Hit | None:
    if not (pace := case.pace) or not pace.parts["callback"]:
        return None
    by_cost = sorted(pace.callbacks.items(), key=lambda item: -item[1])
    slow = [(name, seconds) for name, seconds in by_cost if seconds >= NOTE_SHARE * pace.seconds]
    if not slow:
        return None
    name = slow[0][0]
    costs = units.join([f"{name} takes {units.duration(seconds)}" for name, seconds in slow])
    fix, edit = _advice(case, name)
    own_line = _costliest_line(case, name)
    return Hit(
        f"The callback {name} {'and others take' if slow[1:] else 'takes'} {SHARE} of the run",
        f"In {units.duration(pace.seconds)} of training, {costs}."
        + (f" Its costliest line is {describe_place(own_line)}." if own_line else ""),
        fix,
        {"callback": sum(seconds for _, seconds in slow) / pace.parts["callback"]},
        is_estimate=False,
        edit=edit,
        place=own_line or case.script.first_call(name) or case.fit_place,
    )


def _advice(case: RecordedRun, name: str) -> tuple[str, Edit | None]:
    """Only what the script does not do already."""
    script = case.script
    if name == "ProgbarLogger":
        call = script.call_at(case.fit_place, "fit")
        if call and call.text_of("verbose") == "2":
            return "Print nothing, with verbose=0.", script.set_argument(call, "verbose", 0)
        return "Print a line for each epoch and no bar, with verbose=2.", script.set_argument(
            call, "verbose", 2
        )
    if name not in _CHEAP_SETTINGS:
        return _OTHERWISE, None
    call = script.only_call(name)
    if call is None:
        cheap = ", ".join(f"{key}={value}" for key, value in _CHEAP_SETTINGS[name].items())
        return f"It is cheapest with {cheap}. {_BEYOND_SETTINGS[name]}", None
    for key, value in _CHEAP_SETTINGS[name].items():
        if (call.text_of(key) or value).replace("'", '"') != value:
            return (
                f"Set {key}={value}, so that it does that work less often or not at all.",
                script.set_argument(call, key, value),
            )
    return _BEYOND_SETTINGS[name], None


def _costliest_line(case: RecordedRun, name: str) -> Place | None:
    if not (case.lines and (found := case.script.definition(name))):
        return None
    place, span = found
    own = (each for each in case.lines.lines if each.file == place.file and each.line in span)
    line = max(own, key=lambda each: (each.phases.steady, each.seconds), default=None)
    return line and line.place


@RULE.on_log
def check_log(case: PastedLog) -> Hit | None:
    step = case.step_seconds
    for sighting in case.signs.sightings("slow_hook"):
        hook, batch = (to_number(sighting.values.get(name)) for name in ("seconds", "batch"))
        if not (step and hook):
            continue
        # Old releases give no batch time, and warn when the hook takes about as long.
        least, most = (batch + hook / 2, batch + hook) if batch is not None else (hook, 2 * hook)
        if least <= step <= _MOST_STEP_OVER_SUM * most:
            beside = f", beside {units.duration(batch)} for the batch" if batch else ""
            return Hit(
                "A callback slows every step",
                f"{sighting.values.get('hook')} took {units.duration(hook)}{beside}. The epochs' "
                f"step time of {units.duration(step)} confirms it.",
                "Do that work once an epoch, or every hundred batches. `fitscope run` names the "
                "callback.",
                lines=[sighting.line, *case.epoch_lines[-1:]],
                share=min(hook, step - (batch or 0)) / step,
            )
    return None


@RULE.on_watch
def check_watch(case: WatchedProcess) -> Hit | None:
    slow = next(iter(case.recurring("callback")), None)
    if slow is None or slow.seconds < NOTE_SHARE * case.seconds:
        return None
    name = slow.name or ""
    fix, edit = _advice(case, name)
    own_line = None if case.script.call_at(slow.place, "fit") else slow.place
    return Hit(
        f"The callback {name} takes {SHARE} of the time",
        f"It ran for {case.of_watch(slow.seconds)}."
        + (f" Its costliest line is {describe_place(own_line)}." if own_line else ""),
        fix,
        seconds=slow.seconds,
        edit=edit,
        place=own_line or case.script.first_call(name) or slow.place,
    )
