"""Counts a training step's work from the graph that Keras has traced. None of its Python is run."""

from __future__ import annotations

import sys
from typing import Any

from fitscope.probe.backends import Backend
from fitscope.probe.capacity.graph_cost import GraphCounter
from fitscope.probe.capacity.subgraphs import LOOPS, Subgraphs, UncountableError
from fitscope.probe.capacity.tensor_facts import Facts, dimensions
from fitscope.probe.capacity.weight_traffic import WeightTraffic
from fitscope.probe.collector import collector_paused

_NO_GRAPH = "The training step is not a graph that Keras traced."
_SHAPES_VARY = "The batches differ in shape, so the steps differ in work."


def count_step(model: Any, backend: Backend, batch_size: int | None) -> dict[str, Any]:
    """The fields of a `StepCost`, but for `fit`."""
    try:
        # Freeing the script's old iterators can take longer than counting is allowed.
        with collector_paused:
            return {"batch_size": batch_size, **_count(model, backend, batch_size)}
    except UncountableError as error:
        return {"batch_size": batch_size, "reason": str(error)}


def traced_functions(train_function: Any) -> list[Any]:
    """Oldest first. Asking TensorFlow for a concrete function could trace another."""
    names = getattr(getattr(train_function, "__code__", None), "co_freevars", ())
    step = train_function
    if "one_step_on_data" in names:  # Keras 3
        step = train_function.__closure__[names.index("one_step_on_data")].cell_contents
    for candidate in (step, getattr(step, "__wrapped__", None)):
        if hasattr(candidate, "_function_cache"):
            return list(vars(candidate)["_function_cache"].values())
    return []


def _count(model: Any, backend: Backend, batch_size: int | None) -> dict[str, Any]:
    if backend.name != "tensorflow":
        raise UncountableError(f"FLOPs are counted on TensorFlow, and not on {backend.name}.")
    if backend.runs_eagerly(model):
        raise UncountableError("An eager step has no graph to count.")
    replicas = model.distribute_strategy.num_replicas_in_sync
    rows = batch_size // replicas if batch_size and batch_size % replicas == 0 else None
    function = _function_for(traced_functions(model.train_function), rows)
    subgraphs, graph, batch = Subgraphs(), function.graph, Facts(rows, per_sample=True)
    if _takes_iterator(function):  # Keras 2
        graph, inputs = _graph_that_fetches(graph, subgraphs), []
    else:
        inputs = [batch] * (len(graph.inputs) - len(graph.internal_captures))
    fused = bool(model.jit_compile)
    traffic = WeightTraffic((weight.shape for weight in model.weights), fused=fused)
    outputs = frozenset(range(len(graph.outputs)))
    cost = GraphCounter(subgraphs, traffic, batch).count(graph, inputs, outputs)[0]
    # On a GPU, Keras 2 swaps a recurrent layer's loop for cuDNN only after tracing.
    rewritten = _takes_iterator(function) and backend.gpus() and _has_cudnn_twin(function)
    is_whole = cost.is_whole and not rewritten
    return {
        "flops": None if cost.reason else cost.flops,
        "operations": cost.operations if is_whole and not fused else None,
        "weight_bytes": cost.weight_bytes if is_whole else None,
        "reason": cost.reason,
    }


def _function_for(functions: list[Any], rows: int | None) -> Any:
    """The one that TensorFlow runs for a batch of that size: the most specific that fits."""
    if not functions:
        raise UncountableError(_NO_GRAPH)
    shapes = [_batch_shapes(function) for function in functions]
    per_sample = {tuple(tuple(shape[1:]) for shape in each) for each in shapes}
    if len(per_sample) > 1 or any(None in shape for each in per_sample for shape in each):
        raise UncountableError(_SHAPES_VARY)
    leading = [{shape[0] for shape in each if shape} for each in shapes]
    if rows is None:
        if all(each == shapes[0] for each in shapes) and None not in leading[0]:
            return functions[-1]
        raise UncountableError("The size of the batches is not known.")
    for allowed in ({rows}, {rows, None}):
        for function, sizes in reversed(list(zip(functions, leading))):
            if sizes <= allowed:
                return function
    raise UncountableError(_SHAPES_VARY)


def _batch_shapes(function: Any) -> list[list[int | None]]:
    nest = sys.modules["tensorflow"].nest
    specs = function.structured_input_signature
    if _takes_iterator(function):
        specs = specs[0][0]._element_spec
    flat = nest.flatten(specs, expand_composites=True)
    shapes = [dimensions(spec) for spec in flat if hasattr(spec, "shape")]
    return [[None, None] if shape is None else shape for shape in shapes]


def _takes_iterator(function: Any) -> bool:
    return any("Iterator" in type(spec).__name__ for spec in function.structured_input_signature[0])


def _graph_that_fetches(graph: Any, subgraphs: Subgraphs) -> Any:
    """With several steps for each call, one step is the body of a loop."""
    loops = (operation for operation in graph.get_operations() if operation.type in LOOPS)
    if _fetches(graph):
        return graph
    for loop in loops:
        if _fetches(body := subgraphs.named(loop, "body")):
            return body
    raise UncountableError("The batches cannot be followed through this distribution strategy.")


def _fetches(graph: Any) -> bool:
    return any(operation.type == "IteratorGetNext" for operation in graph.get_operations())


def _has_cudnn_twin(function: Any) -> bool:
    return any(
        "api_implements" in each.definition.attr for each in function.graph._functions.values()
    )
