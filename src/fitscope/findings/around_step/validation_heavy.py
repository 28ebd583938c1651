"""Validation takes 30% of an epoch or more.

A usual validation split costs 15% of the training's own time, so the finding's cost is only the
part beyond that. It must take a second: in the whole of a run, or in each epoch of a log, whose
times are rounded.

In an attached process, it must be seen to begin three times.
"""

from fitscope import units
from fitscope.findings.evidence.pasted_log import PastedLog
from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.evidence.watched_process import WatchedProcess
from fitscope.findings.evidence.whole_run import WholeRun
from fitscope.findings.rule import Hit, Rule

_HEAVY = 0.3
_USUAL_SHARE_OF_TRAINING = 0.15
_FEW_PASS_STARTS = 2
_LEAST_SECONDS = 1
_TITLE = "Validation takes much of each epoch"
_WATCH_VALIDATION = {"EarlyStopping", "ModelCheckpoint", "ReduceLROnPlateau"}
_LARGER_BATCHES = "Validate in larger batches, which changes no result."
_GENERAL_FIX = (
    f"{_LARGER_BATCHES} Or validate on less data, or with validation_freq every few epochs."
)

RULE = Rule("validation-heavy")


@RULE.on_recording
def check_recording(case: RecordedRun) -> Hit | None:
    pace = case.pace
    # The first pass traces, and with few steps that cannot be told from the pass itself.
    if not (pace and pace.is_whole_epoch):
        return None
    seconds = pace.parts["validation"]
    in_all = WholeRun(case).seconds_saved({"validation": 1}) or 0
    if seconds < _HEAVY * pace.seconds or in_all < _LEAST_SECONDS:
        return None
    evidence = f"It takes {units.duration(seconds)} of an epoch's {units.duration(pace.seconds)}."
    is_all_start = seconds < _FEW_PASS_STARTS * case.pass_start_seconds
    fixes, changes = _less_often(case)
    last = next((epoch for epoch in reversed(case.stage) if epoch.validation_samples), None)
    if is_all_start:
        evidence += " Most of that is starting a pass over the data, however little there is."
    elif last and last.validation_samples and last.validation_steps:
        size = round(last.validation_samples / last.validation_steps)
        evidence += (
            f" It has {last.validation_samples:,} samples in batches of {size:,}, against "
            f"{units.count(last.samples)} for training."
        )
        if size < 4 * (case.batch_size or 0) and last.validation_steps > 1:
            fixes.insert(0, _LARGER_BATCHES)
            if case.settings.input_kind == "arrays":
                larger = 2 ** (4 * (case.batch_size or 1) - 1).bit_length()
                changes = {"validation_batch_size": larger, **changes}
    if not is_all_start or not fixes:
        fixes.append("Or validate on less data." if fixes else "Validate on less data.")
    call, code = (
        case.script.call_at(case.fit_place, "fit"),
        ", ".join(f"{k}={v}" for k, v in changes.items()),
    )
    return Hit(
        _TITLE,
        evidence,
        " ".join(fixes),
        {"validation": _excess(seconds, pace.seconds) / seconds},
        code=f"model.fit(..., {code})" if code else None,
        edit=next((case.script.set_argument(call, *each) for each in changes.items()), None),
        place=case.fit_place,
        hidden_by=("too-many-steps",) if case.settings.validation_data_steps else (),
    )


def _less_often(case: RecordedRun) -> tuple[list[str], dict[str, int]]:
    """It must leave two validations, the last of them after the last epoch."""
    epochs, now = case.settings.script_epochs or len(case.stage), case.settings.validation_freq or 1
    fitting = [each for each in range(now + 1, min(5 * now, epochs // 2) + 1) if epochs % each == 0]
    if not fitting:
        return [], {}
    fix = f"Validate every {fitting[-1]} epochs."
    if _WATCH_VALIDATION.intersection(case.settings.callbacks):
        fix += " Callbacks that watch a validation metric then see it only in those epochs."
    return [fix], {"validation_freq": fitting[-1]}


@RULE.on_log
def check_log(case: PastedLog) -> Hit | None:
    seconds = case.training.validation_seconds if case.training else None
    epoch = case.epoch_seconds
    if not (seconds and epoch) or seconds < max(_HEAVY * epoch, _LEAST_SECONDS):
        return None
    return Hit(
        _TITLE,
        f"Judging by the progress bar, about {units.duration(seconds)} of an epoch's "
        f"{units.duration(epoch)} come after the last training step.",
        _GENERAL_FIX,
        share=_excess(seconds, epoch) / epoch,
        lines=case.epoch_lines[1:],
    )


def _excess(seconds: float, epoch_seconds: float) -> float:
    return seconds - _USUAL_SHARE_OF_TRAINING * (epoch_seconds - seconds)


@RULE.on_watch
def check_watch(case: WatchedProcess) -> Hit | None:
    found = next(iter(case.recurring("validation")), None)
    if found is None or found.seconds < _HEAVY * case.seconds:
        return None
    return Hit(
        _TITLE,
        f"It took {case.of_watch(found.seconds)}.",
        _GENERAL_FIX,
        seconds=_excess(found.seconds, case.seconds),
        place=found.place,
    )
