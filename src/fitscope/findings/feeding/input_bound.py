"""Training waits for its data.

In a run, fitscope counts the wait that prefetching did not hide, beyond the normal cost of fetching
a batch. Normal is twice the calibrated cost on a GPU and three times on a CPU, or 25 times for
arrays on a CPU. On a GPU it counts no more of the wait than the GPU was idle. On a CPU, a loader
that computes is also charged for the core that it takes from the step. The finding names the
function and line, or the tf.data stage. Where the wait cannot be timed apart from the step, it is
reported when the loader's Python code is busy 60% of the time and the step takes twice as long as
it should.

In a log, the GPU is idle in half of the `nvidia-smi` readings or more, with bursts of work between
them. Or the first epoch takes two minutes longer than the others, and compiling does not explain
it.

In an attached process, the training's thread spends a tenth of its time fetching batches, or half
if none of the loader's code is in Python. Where TensorFlow fetches inside the step, it is reported
when a generator, or a `py_function` that is not parallel, works for 85% of the model's time.
"""

from fitscope import units
from fitscope.findings.evidence.pasted_log import IDLE_PERCENT, PastedLog
from fitscope.findings.evidence.recorded_run import Pace, Part, RecordedRun
from fitscope.findings.evidence.watched_process import WatchedProcess
from fitscope.findings.feeding.loader_advice import advise, find_culprit, mostly_waits
from fitscope.findings.feeding.shuffle_buffer import filling_stage
from fitscope.findings.rule import NOTE_SHARE, SHARE, Harm, Hit, Rule, describe_place, percent

# In fetches as the device was calibrated. A CPU's are slowed by the step's own threads.
_USUAL_FETCHES_ON_CPU, _USUAL_FETCHES_ON_GPU = 3, 2
_ARRAY_FETCHES_ON_CPU = 25
_UNCALIBRATED_FETCH_SECONDS = 0.0004
_ARRAY_PASS_STARTS = 4
_BUSY_LOADER = 0.6
_IDLE_LOADER = 0.05
_USUAL_EFFICIENCY = 0.25
_BURST_PERCENT = 25
_WATCHED_WAIT, _FULL_LOADER = 0.1, 0.85
_WATCHED_FIX = (
    "Do once what is the same in every epoch, such as reading and decoding files, and keep the "
    "result. Load the rest in parallel and ahead of the step. `fitscope tune` tries these."
)
# Compiling seldom takes this long, and XLA says so when it does.
_BEYOND_COMPILING_SECONDS = 120
_ALSO_IDLE_THE_GPU = ("shuffle-buffer", "slow-callback")

RULE = Rule("input-bound", follows=("epochs-slowing", "cpu-contention"), hidden_by=("fit-in-loop",))


@RULE.on_recording
def check_recording(case: RecordedRun) -> Hit | None:
    if not (pace := case.pace):
        return None
    waited = _waited(case, pace) if pace.is_input_seen else _waited_in_graph(case, pace)
    waited = min(waited, pace.seconds * (1 - (case.own_gpu_share or 0)))
    if waited < NOTE_SHARE * pace.seconds:
        return None
    part: Part = "input" if pace.is_input_seen else "step"
    culprit, place = find_culprit(case)
    per_step, working = units.duration(waited / pace.steps), pace.parts["step"] / pace.steps
    evidence = (
        f"Each step waits {per_step} for its batch, and then takes {units.duration(working)}."
    )
    if not pace.is_input_seen:
        evidence = f"The loader is hardly ever idle, and each step takes about {per_step} too long."
    saves = {part: waited / pace.parts[part]}
    if slowed := _step_slowed_by_loader(case, pace):
        saves["step"] = slowed / pace.parts["step"]
        evidence += (
            f" About {units.duration(slowed / pace.steps)} of the step is the loader's too, since "
            "it takes a core meanwhile."
        )
    fix, code, edit = advise(case)
    return Hit(
        f"Training waits for its data for {SHARE} of the run",
        f"{evidence} {culprit}".strip(),
        fix,
        saves,
        is_estimate=bool(slowed) or case.on_gpu or not pace.is_input_seen,
        code=code,
        edit=edit,
        place=place or case.fit_place,
    )


def _waited(case: RecordedRun, pace: Pace) -> float:
    busy = case.loader.busy_share if case.loader else None
    if busy is not None and busy < _IDLE_LOADER and case.settings.input_kind != "tf.data":
        return 0  # Its code is all Python and was not running, so the wait is the framework's.
    calibrated = case.calibration.fetch_seconds if case.calibration else None
    is_arrays = case.settings.input_kind == "arrays"
    on_cpu = _ARRAY_FETCHES_ON_CPU if is_arrays else _USUAL_FETCHES_ON_CPU
    usual = _USUAL_FETCHES_ON_GPU if case.on_gpu else on_cpu
    fetch = usual * (calibrated or _UNCALIBRATED_FETCH_SECONDS)
    if is_arrays:
        # They have no loader to restart, so the wait at either end of an epoch is the framework's.
        restart = _ARRAY_PASS_STARTS * case.pass_start_seconds
        return pace.parts["input"] - pace.first_fetch - restart - pace.steps * fetch
    is_recurring = len(case.steady) > 1 and not filling_stage(case)
    restart = min(pace.first_fetch, case.pass_start_seconds) if is_recurring else pace.first_fetch
    return pace.parts["input"] - restart - pace.steps * fetch


def _step_slowed_by_loader(case: RecordedRun, pace: Pace) -> float:
    """On a CPU, a loader that computes takes one of the cores from the step."""
    cores = case.hardware("cpu", "usable_cores")
    if not (pace.is_input_seen and cores and case.loader) or case.on_gpu:
        return 0
    busy = (case.loader.busy_share or 0) * (mostly_waits(case) is False)
    return pace.parts["step"] * busy / max(2, cores) if busy >= _BUSY_LOADER else 0


def _waited_in_graph(case: RecordedRun, pace: Pace) -> float:
    is_busy = case.loader and (case.loader.busy_share or 0) >= _BUSY_LOADER
    if not (is_busy and case.ideal_step_seconds is not None and case.fixed_step_seconds):
        return 0
    needed = pace.steps * (case.fixed_step_seconds + case.ideal_step_seconds / _USUAL_EFFICIENCY)
    return pace.parts["step"] - needed if pace.parts["step"] > 2 * needed else 0


@RULE.on_log
def idle_between_bursts(case: PastedLog) -> Hit | None:
    if (card := case.watched_card) is None:
        return None
    # Zeros before the training began, or after it ended, say nothing about it.
    busy = [place for place, load in enumerate(card.loads) if load >= _BURST_PERCENT]
    between = card.loads[busy[0] : busy[-1]] if busy else []
    is_in_bursts = len(busy) <= 2 or sum(load <= IDLE_PERCENT for load in between) >= 2
    idle = sum(load <= IDLE_PERCENT for load in card.loads)
    if not (busy and is_in_bursts) or idle < len(card.loads) / 2:
        return None
    return Hit(
        "The GPU mostly waits, probably for input",
        f"It was idle in {idle:,} of {len(card.loads):,} readings, with bursts of up to "
        f"{max(card.loads):.0f}% between them.",
        "Load and augment in parallel and ahead of the step: tf.data with num_parallel_calls and "
        "prefetch, or more workers. `fitscope run` names the slow line of the loader.",
        lines=card.lines,
        share=idle / len(card.loads),
        cost=f"{idle / len(card.loads):.0%} of the GPU's time",
        hidden_by=_ALSO_IDLE_THE_GPU,
    )


@RULE.on_log
def slow_first_epoch(case: PastedLog) -> Hit | None:
    """Compiling holds up the first step. Files that are not yet cached hold up every step."""
    signs, training, later = case.signs, case.training, case.epoch_seconds
    has_other_cause = signs.has_any("shuffling", "ptx_jit", "slow_compile", "retracing")
    if not (training and later and case.epochs[0].warmup) or has_other_cause:
        return None
    first, is_mounted = case.epochs[0], "mounted_drive" in signs
    once = first.seconds - later
    if once < max(later, _BEYOND_COMPILING_SECONDS):
        return None
    step, later_step = first.step_median_seconds, case.step_seconds
    evidence = (
        f"The first epoch took {units.duration(first.seconds)}, and a later one "
        f"{units.duration(later)}."
    )
    if step and later_step and first.steps:
        # An old Keras counts its first step, compilation and all, in the step time.
        may_be_compiling = "standalone_keras" in signs or training.unit != "steps"
        if (step - later_step) * first.steps < once / 2 or (may_be_compiling and not is_mounted):
            return None
        evidence += (
            f" Its steps took {units.duration(step)} each, against {units.duration(later_step)}, "
            "which compiling does not explain."
        )
    elif not is_mounted:
        return None
    share = case.share_of_plan(once, later)
    return Hit(
        "The first epoch probably waits for its files to be read",
        evidence + " The log names a mounted or remote drive." * is_mounted,
        "Copy the data to the machine's own disk as one archive, and unpack it there. Later epochs "
        "are quick because they read from a cache. If that is your own .cache(), give it a file.",
        lines=[*signs.lines("mounted_drive")[:1], *case.epoch_lines[:2]],
        share=share,
        cost=f"{percent(share).capitalize()} of the planned training, once",
        hidden_by=_ALSO_IDLE_THE_GPU,
    )


@RULE.on_watch
def check_watch(case: WatchedProcess) -> Hit | None:
    fetches, loaders = case.activities("input"), case.activities("loader", "mapped")
    waited, working = case.seconds_in("input"), case.seconds_in("input", "step")
    # Workers run outside the generator, which then only waits for them.
    lines = (e for e in (case.lines.lines if case.lines else []) if e.in_background)
    line = next((each for each in lines if each.seconds >= waited / 4), None)
    place = line.place if line else next((e.place for e in fetches if e.place), None)
    is_named = place and not case.script.call_at(place, "fit")
    evidence = f"Its costliest line is {describe_place(place)}." if is_named and place else ""
    least = _WATCHED_WAIT if loaders or (is_named and case.activities("fit")) else 1 / 2
    takes_turns = case.recurring("input") and case.activities("step")
    only_waits = case.activities("fit") and waited >= _FULL_LOADER * case.seconds
    # Batches that were fetched while the device still had steps queued kept nothing waiting.
    keeps_ahead = case.seconds_in("backlog") > _WATCHED_WAIT * working
    if not keeps_ahead and (only_waits or (takes_turns and waited >= least * working)):
        return Hit(
            f"Training waits for its data for {SHARE} of the time",
            f"It was fetching batches for {case.of_watch(waited)}. {evidence}".strip(),
            _WATCHED_FIX,
            seconds=case.beside_the_device(waited),
            place=place,
        )
    if any(each.name == "tf.data" for each in case.recurring("input")):
        return None  # The fetch is outside the step, and its wait was short.
    if case.script.calls_with("num_parallel_calls"):
        loaders = case.activities("loader")
    model, loading = case.seconds_in("model"), max((each.seconds for each in loaders), default=0)
    is_device_full = (case.own_gpu_share or 0) >= _FULL_LOADER
    if is_device_full or working < case.seconds / 4 or loading < _FULL_LOADER * model:
        return None
    return Hit(
        "The loader is hardly ever idle, so it sets the training's pace",
        f"It worked for {case.of_watch(loading)}. {evidence}".strip(),
        _WATCHED_FIX,
        seconds=case.beside_the_device(working) if case.own_gpu_share else None,
        harm=Harm.SLOWER,
        place=line.place if line else loaders[0].place,
    )
