"""`fitscope.Callback`: one line in `fit`, for notebooks and scripts that `python` starts."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fitscope.probe.session import Session
from fitscope.probe.training.callback_fit import record_calling_fit


class Callback:
    """Records each `fit` that it is given to as a run, and shows a summary when the fit ends.

    Its instances also derive from the `Callback` of the Keras in use, so a subclass has every hook.
    """

    name: str | None = None
    tags: Iterable[str] | str = ()
    note: str | None = None
    run_id: str | None = None
    """The id of the latest fit's run."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        # Not a base class: naming this class must not import Keras, nor choose between two.
        declared = vars(cls).get("_declared_class", cls)
        return object.__new__(_joined(declared, _keras_in_use().callbacks.Callback))

    def __init__(
        self, name: str | None = None, *, tags: Iterable[str] | str = (), note: str | None = None
    ) -> None:
        super().__init__()
        self.name, self.tags, self.note = name, tags, note

    def __reduce__(self) -> tuple[Any, ...]:
        get_state = getattr(self, "__getstate__", None)
        state = vars(self) if get_state is None else get_state()
        return _blank, (vars(type(self))["_declared_class"],), state

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def _blank(declared: type[Callback]) -> Any:
    return declared.__new__(declared)


def _keras_in_use() -> Any:
    # Where both are loaded, tf_keras wins: Keras 3 accepts its callbacks, but not vice versa.
    if "tf_keras" in sys.modules or os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True"):
        try:
            return import_module("tf_keras")
        except ImportError:  # TensorFlow before 2.16 needs no such package
            pass
    return import_module("keras")


@functools.cache
def _joined(declared: type[Callback], keras_callback: type) -> type:
    # Defined below any subclass, which may then replace the hook without calling `super`.
    def on_train_begin(callback: Callback, *args: Any, **kwargs: Any) -> Any:
        session = Session.current  # it records every fit already
        labels = callback.name, callback.tags, callback.note
        callback.run_id = record_calling_fit(*labels) if session is None else session.join(*labels)
        return inherited(callback, *args, **kwargs)

    bases = (declared,) if issubclass(declared, keras_callback) else (declared, keras_callback)
    namespace = {
        "__module__": declared.__module__,
        "__qualname__": declared.__qualname__,
        "_declared_class": declared,
        "on_train_begin": on_train_begin,
    }
    joined = type(declared.__name__, bases, namespace)
    hooks = (vars(parent).get("on_train_begin") for parent in joined.__mro__[1:])
    inherited: Any = next(hook for hook in hooks if hook is not None)
    return joined
