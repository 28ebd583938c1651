"""The frames, variables and iterators of a running `fit`."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import FrameType
from typing import Any, NamedTuple

from fitscope.probe.frames import is_keras, is_probe, outwards_from

AFTER_LAST_STEP = (
    "state_sync",
    "jax_state_sync",  # until Keras 3.15
    "_get_metrics_result_or_logs",
    "_validate_and_get_metrics_result",  # Keras 2
)
"""The first method that `fit` calls on the model after an epoch's last step is one of these."""

AROUND_STEPS = "catch_stop_iteration"
"""Every backend runs an epoch's steps inside this context manager of its epoch iterator."""

_EPOCH_ITERATORS = ("epoch_iterator", "data_handler")  # in Keras 3, and in Keras 2


class FitVariables(NamedTuple):
    model: Any
    callback_list: Any
    epoch_iterator: Any
    by_name: dict[str, Any]
    """All of them, and so also the arguments of `fit`."""


def is_keras_fit(frame: FrameType) -> bool:
    return frame.f_code.co_name == "fit" and is_keras(frame)


def variables_of(fit_frame: FrameType) -> FitVariables:
    found = dict(fit_frame.f_locals)
    return FitVariables(found["self"], found["callbacks"], _epoch_iterator_among(found), found)


def is_validation(evaluate_arguments: Mapping[str, Any]) -> bool:
    """Whether the call of `evaluate` that this thread is beginning comes from `fit`."""
    if evaluate_arguments.get("_use_cached_eval_dataset"):
        return True
    # A model's own `evaluate` may stand between, and drop that argument.
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (is_probe(frame) or frame.f_code.co_name == "evaluate"):
        frame = frame.f_back
    return frame is not None and is_keras_fit(frame)


def validation_steps(model: Any) -> int | None:
    if hasattr(model, "_eval_data_handler"):  # Keras 2
        steps = model._eval_data_handler.inferred_steps
    else:
        steps = model._eval_epoch_iterator.num_batches
    return None if steps is None else int(steps)


def stop_validation(model: Any) -> None:
    model.stop_evaluating = True
    if hasattr(model, "_eval_data_handler"):  # Keras 2 has no way to ask
        model._eval_data_handler._insufficient_data = True


def allow_validation(model: Any) -> None:
    """After `stop_validation`, which Keras 3 forgets by itself."""
    if hasattr(model, "_eval_data_handler"):
        model._eval_data_handler._insufficient_data = False


class LiveInput:
    """The batches that the innermost `fit` or `evaluate` on this thread is reading."""

    def __init__(self) -> None:
        frames = (each.f_locals for each in outwards_from(sys._getframe()) if is_keras(each))
        variables = next(each for each in frames if _epoch_iterator_among(each) is not None)
        self._epochs = _epoch_iterator_among(variables)
        self._iterator = variables.get("iterator", variables.get("dataset_or_iterator"))

    @property
    def steps_per_item(self) -> int:
        """On JAX, Keras stacks the batches of one call from version 3.16 on."""
        if type(self._epochs).__name__ != "JAXEpochIterator":
            return 1
        asked = inspect.signature(self._epochs.data_adapter.get_jax_iterator).parameters
        return int(self._epochs.steps_per_execution) if "super_batch" in asked else 1

    def rest(self) -> Iterator[Any]:
        found = self._iterator
        if found is None:  # On PyTorch the epoch iterator fetches, in a generator of its own.
            frame = self._epochs._epoch_iterator.gi_frame
            found = (frame.f_locals if frame else {}).get(
                "iterator", self._epochs._current_iterator
            )
        return iter(() if found is None else found)

    def anew(self) -> Iterator[Any]:
        """From the start, as the next epoch would read it."""
        if not hasattr(self._epochs, "data_adapter"):  # Keras 2
            data: Iterable[Any] = self._epochs._dataset
        else:
            if hasattr(self._epochs, "reset"):  # from Keras 3.7 on
                self._epochs.reset()
            self._epochs.data_adapter.on_epoch_begin()
            data = self._epochs._get_iterator()
        return iter(data)


def _epoch_iterator_among(variables: Mapping[str, Any]) -> Any:
    return next((variables[name] for name in _EPOCH_ITERATORS if name in variables), None)
