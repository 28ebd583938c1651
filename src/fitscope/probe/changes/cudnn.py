"""The arguments with which an LSTM or a GRU can use the cuDNN kernel."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fitscope.probe.changes.change import Change, Proposal, Situation
from fitscope.probe.overrides.override import Override

if TYPE_CHECKING:
    from fitscope.patching.editor import Editor
    from fitscope.recording.measurements import Layer
    from fitscope.recording.tuning import Original

_NEEDED: dict[str, Any] = {
    "activation": "tanh",
    "recurrent_activation": "sigmoid",
    "recurrent_dropout": 0,
    "unroll": False,
    "use_bias": True,
    "reset_after": True,
}
_LAYERS = ("LSTM", "GRU")
_SAME_MATHEMATICS = {"unroll", "use_cudnn"}


def obstacles(layer: Layer, backend: object) -> list[tuple[str, object, object]]:
    """Each argument, with the value that it has and the one that it needs."""
    if recurrent_kind(layer) not in (("LSTM",) if backend == "jax" else _LAYERS):
        return []
    found: list[tuple[str, object, object]] = [
        (name, value, needed)
        for name, needed in _NEEDED.items()
        if (value := layer.settings.get(name, needed)) != needed
    ]
    return found + ([("use_cudnn", False, "auto")] * (layer.settings.get("use_cudnn") is False))


def recurrent_kind(layer: Layer) -> str:
    return str(layer.settings.get("recurrent") or layer.settings.get("wraps") or layer.class_name)


class _FusedArguments(Override[dict[str, Any]]):
    name = "cudnn"
    label = "arguments of the recurrent layers"

    def keras_imported(self, keras: Any) -> None:
        for name in _LAYERS:
            self._wrap(getattr(keras.layers, name))

    def _wrap(self, layer_class: Any) -> None:
        original = layer_class.__init__
        signature = inspect.signature(original)
        values = {name: value for name, value in self.value.items() if name in signature.parameters}

        @functools.wraps(original)
        def make_layer(*args: Any, **kwargs: Any) -> None:
            bound = signature.bind(*args, **kwargs)
            bound.arguments.update(values)
            original(*bound.args, **bound.kwargs)
            self.record(f"made each {layer_class.__name__} with {_as_arguments(values)}")

        vars(make_layer)["__signature__"] = signature  # Keras reads it, and does not unwrap
        layer_class.__init__ = make_layer


class SuitCudnn(Change):
    name = "cudnn"
    override = _FusedArguments
    mends = ("cudnn-fallback",)
    rounds_differently = True
    where = "In each LSTM and GRU."

    def propose(self, seen: Situation) -> Iterator[Proposal]:
        found = [each for layer in seen.layers for each in obstacles(layer, seen.backend)]
        wanted = {name: needed for name, _, needed in found}
        if wanted and seen.on_gpu:
            yield Proposal({self.name: wanted}, wanted.keys() <= _SAME_MATHEMATICS)

    def describe(self, value: Any) -> str:
        return f"recurrent layers with {_as_arguments(value)}"

    def write(self, editor: Editor, value: Any, original: Original) -> None:
        for name, needed in value.items():
            editor.set_call_argument(_LAYERS, name, needed, only_if_given=True)

    def snippet(self, value: Any) -> str:
        return f"keras.layers.LSTM(..., {_as_arguments(value)})"


def _as_arguments(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())
