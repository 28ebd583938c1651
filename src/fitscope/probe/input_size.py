"""How much a fit's input holds, found without a pass over it. None is unknown."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

from fitscope.probe.batches import count_rows
from fitscope.probe.fit_call import FitCall

KEEP_SAMPLES = {"Cache", "Map", "Options", "ParallelMap", "Prefetch", "Shuffle"}
BATCHING_STAGES = {"Batch", "PaddedBatch", "ParallelBatch"}


def stage_name(dataset: Any) -> str:
    return type(dataset).__name__.lstrip("_").removesuffix("Dataset")


def stages_of(dataset: Any) -> Iterator[Any]:
    """Every stage of a tf.data pipeline, from the last. Without recursion: one can be long."""
    pending, seen = [dataset], set()
    while pending:
        stage = pending.pop()
        if id(stage) not in seen:
            seen.add(id(stage))
            yield stage
            pending.extend(sources_of(stage))


def sources_of(stage: Any) -> list[Any]:
    if hasattr(stage, "_original_dataset"):  # distributed by a strategy
        return [stage._original_dataset]
    return list(stage._inputs()) if hasattr(stage, "_inputs") else []


def count_batches(data: Any) -> int | None:
    """Of an input that does its own batching."""
    if isinstance(data, (list, tuple, Mapping)) or hasattr(data, "shape"):
        return None
    try:
        return len(data)
    except (TypeError, NotImplementedError):  # it is endless, or of unknown length
        return None


def count_samples(call: FitCall, batch_size: int) -> int | None:
    """In one pass over the training data. It may fetch a batch, so training must be over."""
    data, batches = call["x"], count_batches(call["x"])
    if call.input_kind == "arrays":
        rows = count_rows(data)
        held_out = call["validation_split"] if call["validation_data"] is None else 0
        return None if rows is None else math.floor(rows * (1.0 - (held_out or 0)))
    if not batches:
        return None
    if call.input_kind == "PyDataset":
        last = count_rows(data[batches - 1])
        return None if last is None else (batches - 1) * batch_size + last
    if call.input_kind == "tf.data":
        while stage_name(data) in KEEP_SAMPLES:
            data = data._inputs()[0]
        unbatched = data._inputs()[0] if stage_name(data) in BATCHING_STAGES else None
    else:
        unbatched = getattr(data, "dataset", None)  # a DataLoader's
    rows = count_batches(unbatched)
    if rows is None or batches not in (rows // batch_size, math.ceil(rows / batch_size)):
        return None
    return min(rows, batches * batch_size)  # the remainder may be dropped
