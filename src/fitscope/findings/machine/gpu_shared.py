"""Other processes are using the same GPU.

In a run, they are there for a fifth of the training or more. The driver does not say how busy each
is, so their load is taken from before training began. If they were idle then, it is a note. In a
container, processes outside it are known only by the memory that they hold.

In a log, `nvidia-smi` lists two processes with 500 MiB or more each, or half of the GPU's memory is
held by none of those that it lists.
"""

from fitscope import units
from fitscope.findings.evidence.pasted_log import IDLE_PERCENT, SUBSTANTIAL_BYTES, PastedLog
from fitscope.findings.evidence.recorded_run import RecordedRun
from fitscope.findings.rule import Harm, Hit, Rule
from fitscope.recording.log_evidence import Card
from fitscope.runs.disturbance import shared_gpu_time, was_card_idle

RULE = Rule("gpu-shared")


@RULE.on_watch
@RULE.on_recording
def check_recording(case: RecordedRun) -> Hit | None:
    load = case.load
    if not (case.pace and case.has_load and (present := shared_gpu_time(case.run))):
        return None
    if names := [f"{each.name or 'process'} ({each.pid})" for each in case.run.other_processes]:
        evidence = f"It was shared with {units.join(names)}."
        fix = "Stop them, or choose a free GPU with CUDA_VISIBLE_DEVICES."
    else:
        evidence = (
            "Some of its memory was not this run's. The driver does not name processes outside "
            "the run's container."
        )
        fix = "Find them with nvidia-smi on the host and stop them, or use a free GPU."
    before = load.gpu_percent_before or 0
    is_busy = before and not was_card_idle(case.run)
    if load.gpu_percent_before is not None:
        evidence += f" Before this run began to train, its load was {before:.0f}%."
    return Hit(
        "Other processes are using this GPU",
        evidence,
        fix,
        dict.fromkeys(("step", "validation"), present * before / 200) if is_busy else {},
    )


@RULE.on_log
def check_log(case: PastedLog) -> Hit | None:
    for card in case.log.cards:
        large = [each for each in card.processes if (each.memory_bytes or 0) >= SUBSTANTIAL_BYTES]
        if len(large) > 1 and case.log.gpu_used is not False:
            held = ", ".join(f"{each.pid} with {units.size(each.memory_bytes)}" for each in large)
            return Hit(
                "Several processes compute on one GPU",
                f"GPU {card.index} has processes {held}.",
                "End those that are left over, such as an old notebook's kernel, or take another "
                "GPU with CUDA_VISIBLE_DEVICES.",
                lines=[each.line for each in large],
                harm=Harm.SLOWER,
                only_a_note=len(case.log.cards) > 1,
            )
    return next(filter(None, (_held_by_unlisted(case, card) for card in case.log.cards)), None)


def _held_by_unlisted(case: PastedLog, card: Card) -> Hit | None:
    used, total = card.memory_used_bytes, card.memory_total_bytes
    if not (used and total) or card.listed_bytes is None or used - card.listed_bytes < total / 2:
        return None
    # A container and WSL2 do not list the log's own training either.
    granted = case.signs.number("gpu_created", "megabytes")
    may_be_own = granted * 2**20 > total / 2 if granted else bool(case.log.trainings)
    if may_be_own or (not granted and max(card.loads, default=0) > IDLE_PERCENT):
        return None
    return Hit(
        "Something that is not listed holds the GPU's memory",
        f"{units.size(used)} of GPU {card.index}'s {units.size(total)} is taken, which is "
        f"{used / total:.0%}, and the listed processes do not account for it.",
        "It is often an earlier notebook's kernel, or a process in another container. Restart "
        "the runtime, or find it with `sudo fuser -v /dev/nvidia*`.",
        lines=card.lines,
        harm=Harm.SLOWER,
        cost=f"A new training gets at most {units.size(total - used)}",
        only_a_note=len(case.log.cards) > 1,
    )
