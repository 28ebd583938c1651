"""A GPU is available, but does little or no work, and no other problem explains why.

In a run, the GPU is under 40% busy during training. Or the script trains on the CPU because the
framework does not see the machine's GPU, and the doctor found no cause.

In a log, the GPU's memory is in use and its load is 5% or less in every `nvidia-smi` reading.

In an attached process, the same holds while it is seen to train. It is on the CPU if it has
mapped none of the driver's devices.
"""

from fitscope.findings.evidence.pasted_log import IDLE_PERCENT, SUBSTANTIAL_BYTES, PastedLog
from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.evidence.watched_process import WatchedProcess
from fitscope.findings.rule import Harm, Hit, Rule, everything

LOW_PERCENT = 40
_ON_THE_CPU = "It trains on the CPU while the GPU is idle"
_MOSTLY_IDLE = "The GPU is idle for most of the training"
_CAUSES = (
    *("input-bound", "shuffle-buffer", "small-batch", "eager-mode", "retracing", "slow-callback"),
    *("cudnn-fallback", "placement-forced", "predict-in-loop", "cpu-contention", "cpu-throttled"),
    "gpu-arch-jit",
)

RULE = Rule("gpu-idle", hidden_by=_CAUSES)


@RULE.on_recording
def check_recording(case: RecordedRun) -> Hit | None:
    checkup = case.run.evidence.checkup
    if not case.pace or (checkup and checkup.has_problem):
        return None
    is_unasked = case.run.source in ("command", "callback") and case.run.device_kind == "cpu"
    if is_unasked and case.number("cards") and not case.run.environment.get("gpus"):
        return Hit(
            _ON_THE_CPU,
            "This machine has an NVIDIA GPU, but the framework sees none.",
            "Check that the script does not hide it. Then let the doctor try the GPU in the same "
            "environment.",
            case.saved_by_a_gpu,
            code="fitscope doctor",
        )
    busy = case.load.gpu_percent
    if not case.on_gpu or busy is None or not case.has_load:
        return None
    if busy >= LOW_PERCENT:
        return None
    remedy = "A larger batch" + " or jit_compile=True" * (not case.settings.jit_compile)
    return Hit(
        _MOSTLY_IDLE,
        f"The weights are on the GPU, but its mean load during training was {busy:.0f}%.",
        "Profile a few steps, to see whether operations run on the CPU or wait for each other. "
        f"{remedy} often keeps the GPU busier.",
        everything(1 - busy / 100),
        place=case.fit_place,
    )


@RULE.on_log
def check_log(case: PastedLog) -> Hit | None:
    card = case.watched_card
    if card is None or max(card.loads) > IDLE_PERCENT or not card.memory_used_bytes:
        return None
    if not (case.log.gpu_used or card.processes or card.memory_used_bytes > 2 * SUBSTANTIAL_BYTES):
        return None
    return Hit(
        "The GPU's memory is in use, but it is idle in every reading",
        f"None of {len(card.loads):,} readings is above {IDLE_PERCENT}%.",
        "If they were taken during an epoch, the time goes to the loader or to work on the CPU. "
        "`fitscope run` says which.",
        lines=card.lines,
        harm=Harm.SLOWER,
        only_a_note=not case.log.trainings,
    )


@RULE.on_watch
def check_watch(case: WatchedProcess) -> Hit | None:
    busy, steps = case.load.gpu_percent, case.activities("step")
    if not (steps and case.has_load) or busy is None or busy >= LOW_PERCENT:
        return None
    if case.run.device_kind == "cpu":
        return Hit(
            _ON_THE_CPU,
            f"The process has not begun to use any GPU, and the GPU's mean load is {busy:.0f}%.",
            "Check that the script does not hide it. Then let the doctor try the GPU in the same "
            "environment.",
            harm=Harm.NOT_AS_ASKED,
            code="fitscope doctor",
        )
    # Otherwise it may be preparing its data, or be done with the model.
    if not case.on_gpu or case.seconds_in("model") < case.seconds / 2:
        return None
    return Hit(
        _MOSTLY_IDLE,
        f"The process is on the GPU, but its mean load while it was watched was {busy:.0f}%.",
        "A larger batch or jit_compile=True often keeps the GPU busier. `fitscope run` tells a "
        "batch that is too small from operations that run on the CPU.",
        everything(1 - busy / 100),
        place=steps[0].place,
    )
