"""Private parts of Keras' models, layers, optimizers and callbacks."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any


def all_layers(layer: Any) -> list[Any]:
    """The layer itself first, and then those inside it at any depth."""
    return list(layer._flatten_layers())


def child_layers(layer: Any) -> list[Any]:
    return list(layer._flatten_layers(include_self=False, recursive=False))


def keep_in_float32(layer: Any) -> None:
    """Whatever the global dtype policy is."""
    if hasattr(layer, "_set_dtype_policy"):  # Keras 2
        layer._set_dtype_policy("float32")
    else:
        layer.dtype_policy = sys.modules["keras"].mixed_precision.Policy("float32")


def resumed_epoch(model: Any) -> int | None:
    """Where BackupAndRestore has told a Keras 3 model to go on."""
    return getattr(model, "_initial_epoch", None)


def counted_samples(model: Any) -> float | None:
    """Since the metrics were reset, as the mean of the loss has counted them."""
    tracker = getattr(model, "_loss_tracker", None)
    if tracker is None:  # Keras 2
        tracker = getattr(getattr(model, "compiled_loss", None), "_total_loss_mean", None)
    return None if tracker is None else _number_in(tracker.count)


def counted_steps(optimizer: Any) -> int | None:
    """The public `iterations` leaves out the steps that only accumulate gradients."""
    count = _number_in(getattr(optimizer, "_iterations", None))
    return None if count is None else int(count)


def fixed_learning_rate(optimizer: Any) -> float | None:
    """None for a schedule, which the public attribute would call, and which may keep state."""
    variable: Any = getattr(optimizer, "_learning_rate", None)
    return float(variable.numpy()) if hasattr(variable, "numpy") else None


def held_array(weight: Any) -> Any:
    """During an epoch on JAX, Keras empties its variables, and `value` would initialise one."""
    return weight._value


def is_empty_hook(hook: Any) -> bool:
    """Keras marks the hooks of its base callback, and `functools.wraps` copies the mark."""
    return getattr(hook, "_is_default", False) is True and not hasattr(hook, "__wrapped__")


def is_saved_operation(config: dict[str, Any]) -> bool:
    """Whether an entry among a saved model's layers is an operation, such as `a + b`."""
    return str(config.get("module")).startswith("keras.src.ops")


def name_scope_class() -> Any:
    """What Keras 3 enters around each layer, loss and optimizer."""
    return sys.modules["keras.src.backend"].name_scope


def methods_that_run_metrics(keras: Any) -> list[tuple[type, str]]:
    """Each goes through its object's `metrics`. Keras 2 has none."""
    module = sys.modules.get(f"{keras.__name__}.src.trainers.compile_utils")
    if module is None:
        return []
    return [(module.MetricsList, "update_state"), (module.CompileMetrics, "result")]


def function_in(loss_or_metric: Any) -> Any:
    """The function that Keras has wrapped, or else the object itself."""
    for name in ("fn", "_fn"):
        if "Wrapper" in type(loss_or_metric).__name__ and hasattr(loss_or_metric, name):
            return getattr(loss_or_metric, name)
    return loss_or_metric


def methods_given_masks(layers: Any) -> list[tuple[type, str]]:
    """Those of `keras.layers` through which a recurrent layer is given its `mask`."""
    if not hasattr(layers.RNN, "inner_loop"):  # Keras 2 passes `call` through AutoGraph
        return [(layers.RNN, "compute_mask")]
    # Without a mask, Bidirectional may run both directions itself.
    loops = [(each, "inner_loop") for each in (layers.LSTM, layers.GRU, layers.SimpleRNN)]
    own = [(each, name) for each, name in loops if name in vars(each)]
    return [*own, (layers.RNN, "inner_loop"), (layers.Bidirectional, "call")]


@contextlib.contextmanager
def automatic_names_kept(keras: Any) -> Iterator[None]:
    """Keras 2 numbers its layers' names for the whole process, and Keras 3 for each thread."""
    backend = sys.modules[keras.backend.get_uid.__module__]
    kept: list[tuple[Any, Any]] = []
    if hasattr(backend, "OBSERVED_NAMES"):
        counts = backend.get_default_graph_uid_map()
        kept = [(counts, dict(counts)), (backend.OBSERVED_NAMES, set(backend.OBSERVED_NAMES))]
    try:
        yield
    finally:
        for names, before in kept:
            names.clear()
            names.update(before)


def _number_in(variable: Any) -> float | None:
    """None also during an epoch on JAX, when Keras has emptied the variable."""
    is_missing = variable is None or getattr(variable, "_value", variable) is None
    return None if is_missing else float(variable.numpy())
