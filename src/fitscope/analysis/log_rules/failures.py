"""What ended a training."""

from fitscope import units
from fitscope.analysis.findings import Finding
from fitscope.analysis.log_rules.case import LogCase, finding

_FAILED = "The run failed"


def out_of_memory(case: LogCase) -> Finding | None:
    signs = case.signs
    no_room = signs.has_any("no_convolution", "no_dnn") and "cudnn_mismatch" not in signs
    if no_room and "allocator_failed" in signs and "out_of_memory" not in signs:
        return finding(
            "gpu-out-of-memory",
            "The GPU had no memory left for cuDNN",
            "An allocation failed just before cuDNN did.",
            "Close whatever else holds the card, such as another notebook, and let TensorFlow "
            "take memory as it needs it.",
            signs.lines("allocator_failed", "no_convolution", "no_dnn"),
            cost=_FAILED,
            code="export TF_FORCE_GPU_ALLOW_GROWTH=true",
        )
    if not signs.has_any("out_of_memory", "host_out_of_memory"):
        return None
    allocator = signs.value("out_of_memory", "allocator") or ""
    on_host = "out_of_memory" not in signs or any(w in allocator.lower() for w in ("cpu", "host"))
    on_host = on_host or (not allocator and case.log.gpu_used is False)
    shape = (signs.value("out_of_memory", "shape") or "").replace(",", " ").split()
    evidence = (
        f"It could not make a tensor of shape [{', '.join(shape)}]."
        if shape
        else "An allocation failed."
    )
    if on_host:
        evidence += " That was in the host's memory, and not on a GPU."
    elif megabytes := signs.number("gpu_created", "megabytes"):
        evidence += f" TensorFlow had {units.size(megabytes * 2**20)} of the card."
    return finding(
        "gpu-out-of-memory",
        f"The {'machine' if on_host else 'GPU'} ran out of memory",
        evidence,
        _make_room(case, shape),
        signs.lines("out_of_memory", "host_out_of_memory", "allocator_failed"),
        cost=_FAILED,
    )


def _make_room(case: LogCase, shape: list[str]) -> str:
    last = case.log.trainings[-1] if case.log.trainings else None
    if last and last.timed_epochs > 1:
        return "Whole epochs had fitted, so look for something that grows, or a longer batch."
    if len(shape) > 2 and shape[0].isdecimal() and int(shape[0][:18]) > 1:
        return (
            f"The first number is usually the batch. If yours is {shape[0]}, try "
            f"{int(shape[0][:18]) // 2}, and halve it until it fits. If not, shrink that layer."
        )
    return (
        "Use a smaller batch or smaller inputs. A shape of two large numbers is often a layer's "
        "weights, such as a Dense after Flatten, and then the layer must shrink."
    )


def placement_forced(case: LogCase) -> Finding | None:
    signs = case.signs
    if "no_gpu_kernel" not in signs or "only_cpus" in signs or case.log.gpu_used is False:
        return None
    names = signs.values("cpu_only_operation", "name")
    return finding(
        "placement-forced",
        "An operation was forced onto the GPU, and runs only on the CPU",
        f"These have only a CPU kernel: {', '.join(names)}."
        if names
        else "An operation that was pinned to the GPU has no kernel for it.",
        "Remove the `with tf.device(...)`, or allow soft placement. In TensorFlow 1 that is "
        "ConfigProto(allow_soft_placement=True).",
        signs.lines("no_gpu_kernel", "cpu_only_operation"),
        cost=_FAILED,
        code="tf.config.set_soft_device_placement(True)",
    )


def out_of_data(case: LogCase) -> Finding | None:
    if "ran_out" not in case.signs:
        return None
    cut = next((each.cut_epochs for each in case.log.trainings if each.cut_epochs), [])
    evidence = "Keras found fewer batches than steps_per_epoch or validation_steps asks for."
    if cut:
        numbers = ", ".join(map(str, cut[:5])) + " and more" * (len(cut) > 5)
        evidence += f" Cut short, and so left out of the times: epoch {numbers}."
    return finding(
        "out-of-data",
        "The data ran out before the planned steps",
        evidence,
        "Leave those arguments out, or work them out from the batch size, or add .repeat() to "
        "the dataset.",
        case.signs.lines("ran_out"),
        cost="The model trained or validated on less than was planned",
    )
