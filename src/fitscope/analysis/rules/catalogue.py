"""Every rule, by group."""

from fitscope.analysis.rules import (
    cpu_contention,
    cpu_throttled,
    cudnn_fallback,
    eager_mode,
    epochs_slowing,
    float64,
    gpu_idle,
    gpu_out_of_memory,
    gpu_shared,
    gpu_throttled,
    input_bound,
    memory_growth,
    out_of_data,
    placement_forced,
    precision_mismatch,
    predict_in_loop,
    retracing,
    shuffle_buffer,
    slow_callback,
    small_batch,
    thread_count,
    too_many_steps,
    validation_heavy,
    warmup_dominates,
)

GROUPS = {
    "Feeding the device": (
        input_bound.check,
        small_batch.check,
        gpu_idle.check,
        shuffle_buffer.check,
        out_of_data.check,
    ),
    "The step": (
        cudnn_fallback.check,
        eager_mode.check,
        retracing.check,
        float64.check,
        precision_mismatch.check,
        placement_forced.check,
    ),
    "Around the step": (
        slow_callback.check,
        validation_heavy.check,
        predict_in_loop.check,
        warmup_dominates.check,
        too_many_steps.check,
    ),
    "Over time": (epochs_slowing.check, memory_growth.check),
    "The machine": (
        thread_count.check,
        cpu_contention.check,
        cpu_throttled.check,
        gpu_throttled.check,
        gpu_shared.check,
        gpu_out_of_memory.check,
    ),
}
RULES = tuple(rule for group in GROUPS.values() for rule in group)
