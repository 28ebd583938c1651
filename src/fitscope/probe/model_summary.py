"""Describes a model and the settings that Keras resolved for it. It builds and runs nothing."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

LAYER_LIMIT = 500

_SPEED_SETTINGS = (
    "activation",
    "dropout",
    "filters",
    "kernel_size",
    "mask_zero",
    "recurrent_activation",
    "recurrent_dropout",
    "reset_after",
    "return_sequences",
    "units",
    "unroll",
    "use_bias",
    "use_cudnn",
)


def summarise_model(model: Any) -> dict[str, Any]:
    layers = list(_layers_within(model, set()))
    # An unbuilt model has no weights yet, which is not the same as having none.
    known = model.built or model.weights
    return {
        "name": str(model.name),
        "class_name": type(model).__name__,
        "parameters": _count(model.weights) if known else None,
        "trainable_parameters": _count(model.trainable_weights) if known else None,
        "layers": [_summarise_layer(layer) for layer in layers[:LAYER_LIMIT]],
        "layers_omitted": max(0, len(layers) - LAYER_LIMIT),
    }


def summarise_torch_module(module: Any) -> dict[str, Any]:
    weights = list(module.parameters())
    known = not any(type(weight).__name__.startswith("Uninitialized") for weight in weights)
    trainable = [weight for weight in weights if weight.requires_grad]
    return {
        "name": type(module).__name__,
        "class_name": type(module).__name__,
        "parameters": _count(weights) if known else None,
        "trainable_parameters": _count(trainable) if known else None,
    }


def compiled_settings(model: Any) -> dict[str, Any]:
    optimizer = getattr(model, "optimizer", None)
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)  # inside the loss scaler
    return {
        "steps_per_execution": steps_per_execution(model),
        "jit_compile": bool(model.jit_compile),
        "run_eagerly": bool(model.run_eagerly),
        "dtype_policy": _policy_name(model),
        "optimizer": None if optimizer is None else type(optimizer).__name__,
        "learning_rate": _learning_rate(optimizer),
    }


def steps_per_execution(model: Any) -> int:
    count = getattr(model, "steps_per_execution", None)
    if count is None:
        count = getattr(model, "_steps_per_execution", None)
    if count is None:
        return 1
    return int(count.numpy() if hasattr(count, "numpy") else count)  # a variable in Keras 2


def _layers_within(model: Any, seen: set[int]) -> Iterator[Any]:
    """Nested models are replaced by their layers, so that parameters are counted once."""
    for layer in model.layers:
        if id(layer) not in seen:
            seen.add(id(layer))
            if hasattr(layer, "fit") and getattr(layer, "layers", None):
                yield from _layers_within(layer, seen)
            else:
                yield layer


def _summarise_layer(layer: Any) -> dict[str, Any]:
    return {
        "name": str(layer.name),
        "class_name": type(layer).__name__,
        "output_shape": _output_shape(layer),
        "parameters": _count(layer.weights) if layer.built else None,
        "settings": _speed_settings(layer),
    }


def _speed_settings(layer: Any) -> dict[str, Any]:
    settings: dict[str, Any] = {"dtype_policy": _policy_name(layer)}
    # Bidirectional and TimeDistributed keep the settings on the layer that they wrap.
    for attribute in ("forward_layer", "layer"):
        inner = getattr(layer, attribute, None)
        if hasattr(inner, "weights"):
            settings["wraps"], layer = type(inner).__name__, inner
            break
    for name in _SPEED_SETTINGS:
        value = getattr(layer, name, None)
        if callable(value):
            settings[name] = str(getattr(value, "__name__", type(value).__name__))
        elif isinstance(value, (int, str)) or (isinstance(value, float) and math.isfinite(value)):
            settings[name] = value
        elif isinstance(value, tuple) and all(isinstance(item, int) for item in value):
            settings[name] = list(value)
    return settings


def _output_shape(layer: Any) -> str | None:
    try:
        output = layer.output
        outputs = output if isinstance(output, (list, tuple)) else [output]
        return ", ".join(str(tuple(tensor.shape)) for tensor in outputs)
    except (AttributeError, ValueError, RuntimeError):  # only a functional model records shapes
        return None


def _policy_name(layer: Any) -> str | None:
    name = getattr(layer.dtype_policy, "name", None)
    return None if name is None else str(name)


def _count(weights: list[Any]) -> int:
    distinct = {id(weight): weight for weight in weights}.values()
    return sum(math.prod(int(size or 0) for size in weight.shape) for weight in distinct)


def _learning_rate(optimizer: Any) -> float | None:
    # A schedule is the script's code and may keep state, so it is never called.
    variable = getattr(optimizer, "_learning_rate", None)
    if variable is None or not hasattr(variable, "numpy"):
        return None
    rate = float(f"{float(variable.numpy()):.7g}")  # 0.001, not float32's 0.0010000000474974513
    return rate if math.isfinite(rate) else None
