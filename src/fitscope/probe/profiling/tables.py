"""Sums a capture by operation type and by layer."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from fitscope.probe.profiling.capture import Track
from fitscope.probe.profiling.executions import (
    Execution,
    is_gradient,
    left_on_cpu,
    on_gpu,
    on_host,
)

_MOST_ROWS = 15
_NUMBER = re.compile(r"_\d+$")
_ONEDNN = re.compile(r"^_(Mkl(Native)?|OneDnn)?")


def tabulate(tracks: list[Track], model: Any, steps: int, *, uses_gpu: bool) -> dict[str, Any]:
    """The tables of a `Profile`, or the reason why there are none."""
    work = host = on_host(tracks)
    strays: list[Execution] = []
    if not host:
        return {"reason": "The profiler saw no operation of a training step."}
    if uses_gpu:
        kernels = on_gpu(tracks, host)
        if not kernels:
            return {"reason": "The profiler saw no GPU kernel. It needs NVIDIA's CUPTI library."}
        strays = left_on_cpu(host, kernels)
        work = kernels + strays
    total = max(1, sum(execution.own_ps for execution in work))

    def table(executions: list[Execution], row_of: Callable[[Execution], str]) -> list[Any]:
        times: Counter[str] = Counter()
        for execution in executions:
            times[row_of(execution)] += max(0, execution.own_ps)
        # From the host, since one operation may launch several kernels.
        names = {execution.name for execution in executions}
        counts = Counter(row_of(execution) for execution in host if execution.name in names)
        return [
            {
                "name": row,
                "seconds": picoseconds / 1e12 / steps,
                "share": picoseconds / total,
                "count": round(counts[row] / steps) or None,
            }
            for row, picoseconds in times.most_common(_MOST_ROWS)
        ]

    owners = _owners(model, {execution.name for execution in host})
    tables = {"operations": table(work, _type_of), "on_cpu": table(strays, _type_of)}
    # Keras 2 moves an LSTM's or a GRU's loop out of the layer's scope, which would then look idle.
    if any("while/" in name and owner == "(other gradients)" for name, owner in owners.items()):
        return {**tables, "reason": "A loop does not name its layer, so layers are not listed."}
    return {**tables, "layers": table(work, lambda execution: owners[execution.name])}


def _type_of(execution: Execution) -> str:
    return _ONEDNN.sub("", execution.kind)


def _owners(model: Any, names: set[str]) -> dict[str, str]:
    """An operation's name is a path through the scopes of the layers that made it."""
    layers = set(_layer_names(model))
    optimizer = getattr(model, "optimizer", None)
    optimizers = {
        str(getattr(each, "name", "")).lower()
        for each in (optimizer, getattr(optimizer, "inner_optimizer", None))
    }
    scopes = {scope for name in names for scope in name.split("/")[:-1]}
    # Some versions of Keras 3 add a number to every scope, so `dense_1` is then the layer `dense`.
    all_numbered = model.name not in scopes and model.name in (_NUMBER.sub("", s) for s in scopes)

    def owner(name: str) -> str:
        path = name.split("/")[:-1]
        for scope in path:
            bare = _NUMBER.sub("", scope)
            for candidate in (bare, scope) if all_numbered else (scope, bare):
                if candidate in layers:
                    return candidate
        if "compile_loss" in path:
            return "(loss)"
        if is_gradient(name):
            return "(other gradients)"
        updates = any(_NUMBER.sub("", scope).lower() in optimizers for scope in path)
        return "(optimizer)" if updates else "(other)"

    return {name: owner(name) for name in names}


def _layer_names(model: Any) -> Iterator[str]:
    for layer in model.layers:
        if hasattr(layer, "fit") and layer.layers:
            yield from _layer_names(layer)
        else:
            yield layer.name
