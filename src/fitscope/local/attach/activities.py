"""Reads from a stack what a training is doing, by the names of Keras' and the frameworks' code.

Nothing here calls those names. One that a release changes only goes unrecognised.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fitscope.recording.script_profile import Doing, Sign

_KERAS = r"(tf_)?keras\."
_TRAINER = _KERAS + r"(src\.)?(backend\.\w+\.trainer|engine\.training)"
_METHOD = re.compile(_TRAINER + r":(fit|evaluate|predict)")
_JAX_METHOD = re.compile(r"keras\.src\.backend\.jax\.trainer:(fit|evaluate|predict)")
_ON_BATCH = re.compile(_TRAINER + r":(train|test|predict)_on_batch")
_CALLBACK_LIST = re.compile(_KERAS + r"(src\.)?callbacks(\.callback_list)?:.*")
_TRACING = re.compile(
    r"tensorflow\..*:func_graph_from_py_func|jax\..*:(trace_to_jaxpr\w*|backend_compile\w*)"
)
_COMPILED = re.compile(r"tensorflow\.python\.eager\.(polymorphic_function\.\w+|def_function):.*")
_STEP = re.compile(_TRAINER + r":(\w*step\w*|function|wrapper|\w+_function)")
_TF_FETCH = re.compile(
    r"tensorflow\.python\.(data\.ops\.iterator_ops|distribute\.input_lib):(__next__|get_next\w*)"
    r"|tensorflow\.python\.ops\.gen_dataset_ops:iterator_get_next\w*"
)
_FETCH = re.compile(
    rf"{_TF_FETCH.pattern}|torch\.utils\.data\.dataloader:__next__"
    rf"|{_KERAS}src\.trainers\.data_adapters\.\w+:(_\w*generator|_\w*iterator|get_\w*iterator)"
    rf"|{_KERAS}src\.backend\.(jax|torch)\.trainer:(__next__|_prefetch_numpy_iterator)"
    rf"|{_KERAS}src\.trainers\.epoch_iterator:(__next__|_enumerate_iterator)"
)
_STARTING = re.compile(
    rf"{_KERAS}src\.(trainers\.epoch_iterator|backend\.\w+\.trainer):__init__"
    rf"|{_KERAS}(src\.)?engine\.data_adapter:get_data_handler"
    r"|tensorflow\.python\.data\.ops\.(dataset_ops:__iter__|iterator_ops:__del__)"
    rf"|{_KERAS}.*:reset_metrics"
)
_GENERATOR = re.compile(r"tensorflow\.python\.data\.ops\.\w+:generator_py_func")
_PY_FUNCTION = re.compile(r"tensorflow\.python\.ops\.script_ops:__call__")
_EAGER = re.compile(
    r"tensorflow\.python\.eager\.backprop:gradient"
    rf"|{_KERAS}(src\.)?(backend\.(tensorflow|jax)\.trainer|engine\.training):train_step"
)
_LAYER_OR_OPTIMIZER = re.compile(
    _KERAS + r"(src\.)?(layers\.layer|engine\.base_layer|losses\.loss|optimizers\..*)"
    r":(__call__|apply\w*)"
)
_OPERATION = re.compile(r"tensorflow\.python\.(ops\.gen_\w+|eager\.execute):.*|(jax|torch)\..*")
# Reading a step's result waits for the step.
_RESULT = re.compile(r".*:(_?numpy|__array__|__float__|_value|_?pythonify_logs|sync_to_numpy\w*)")
_BACKLOG = re.compile(_KERAS + r"src\.callbacks\.callback_list:_flush_futures")
_FRAMEWORK = re.compile(r"(tensorflow|keras|tf_keras|jax|jaxlib|torch)\b.*")
_CLASS_NAMES = {"tensorboard": "TensorBoard", "csv_logger": "CSVLogger"}


class Call(NamedTuple):
    """A frame of a stack."""

    module: str | None
    """None for the user's own code."""
    name: str

    @property
    def key(self) -> str:
        return f"{self.module or ''}:{self.name.rpartition('.')[2]}"


Named = tuple[Doing | Sign, str | None]


def is_training_thread(calls: Sequence[Call]) -> bool:
    return any(_method(each) == "fit" for each in calls)


def of_helper_thread(calls: Sequence[Call]) -> list[Named]:
    if _has(calls, _GENERATOR):
        return [("loader", None)]
    return [("mapped", None)] if _has(calls, _PY_FUNCTION) else []


def of_training_thread(calls: Sequence[Call]) -> list[Named]:
    """`calls` are outermost first."""
    methods = [(at, name) for at, each in enumerate(calls) if (name := _method(each))]
    doing = _doing(calls, methods)
    return [*([doing] if doing else []), *_signs(calls, methods)]


def _doing(calls: Sequence[Call], methods: list[tuple[int, str]]) -> Named | None:
    names = [name for _, name in methods]
    if names and (callback := _callback(calls[methods[0][0] :])):
        return "callback", callback
    if _has(calls, _TRACING) and not (names and _has(calls, _STARTING)):
        return "tracing", None
    if names[:2] == ["fit", "evaluate"]:
        return "validation", None
    if names and names[0] != "fit":
        return "predict", names[0]
    if _has(calls, _STARTING):
        return None
    if _has(calls, _FETCH):
        return "input", ("tf.data" if _has(calls, _TF_FETCH) else None)
    if _runs_model(calls):
        return "step", None
    is_own = any(each.module is None for each in calls) and not _has(calls, _FRAMEWORK)
    return ("own_code", None) if is_own else None


def _signs(calls: Sequence[Call], methods: list[tuple[int, str]]) -> Iterator[Named]:
    at, method = methods[-1] if methods else (0, None)
    if is_training_thread(calls):
        yield "fit", None
    if _has(inner := calls[at:], _STARTING):
        if method:
            yield "set_up", method
    elif not _has(calls, _TRACING):
        if _runs_model(inner) or _has(inner, _FETCH):
            yield "model", None
        if _has(inner, _BACKLOG):
            yield "backlog", None
        if _has(inner, _EAGER):
            yield "gradient", None
        is_eager = _has(inner, _EAGER) or (not methods and _has(inner, _LAYER_OR_OPTIMIZER))
        if is_eager and not _has(inner, _COMPILED):
            yield "eager", None
            if not _OPERATION.fullmatch(calls[-1].key):
                yield "eager_overhead", None


def _runs_model(calls: Sequence[Call]) -> bool:
    signs = (_COMPILED, _STEP, _BACKLOG, _ON_BATCH, _EAGER, _LAYER_OR_OPTIMIZER)
    is_waiting = _has(calls, _CALLBACK_LIST) and _has(calls, _RESULT)
    # JAX's compiled functions have no Python frame of their own.
    caller = next((e for e in reversed(calls) if not (e.module or "").startswith("jax.")), None)
    is_in_jax = caller is not None and bool(_JAX_METHOD.fullmatch(caller.key))
    return is_waiting or is_in_jax or any(_has(calls, each) for each in signs)


def _callback(calls: Sequence[Call]) -> str | None:
    """Its class, or before Python 3.11 what can be told of it."""
    start = next((at for at, e in enumerate(calls) if _CALLBACK_LIST.fullmatch(e.key)), len(calls))
    for call in calls[start + 1 :]:
        owner, _, method = call.name.rpartition(".")
        module = (call.module or "").rpartition(".")[2]
        is_list = module == "callback_list" or owner == "CallbackList"
        if is_list or (call.module == "keras.src.callbacks" and not owner):
            continue
        if method.startswith("on_") or call.module is None:
            built_in = _CLASS_NAMES.get(module) or module.title().replace("_", "")
            name = owner.rpartition("<locals>")[2].strip(".") or built_in or method
            return None if name == "ProgbarLogger" and _has(calls, _RESULT) else name
    return None


def _method(call: Call) -> str | None:
    return call.key.rpartition(":")[2] if _METHOD.fullmatch(call.key) else None


def _has(calls: Sequence[Call], pattern: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(each.key) for each in calls)
