"""fitscope measures Keras training: where it runs, how fast, and under what load."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["Callback", "Client", "FitscopeError", "__version__", "log", "record"]

# Loaded on first use: a training script imports this package, perhaps with no dependency installed.
_HOMES = {
    "Callback": "fitscope.probe.callback",
    "Client": "fitscope.client",
    "FitscopeError": "fitscope.errors",
    "log": "fitscope.probe.logged_figures",
    "record": "fitscope.probe.record_block",
}

if TYPE_CHECKING:
    from fitscope.client import Client
    from fitscope.errors import FitscopeError
    from fitscope.probe.callback import Callback
    from fitscope.probe.logged_figures import log
    from fitscope.probe.record_block import record
else:  # hidden from type checkers, which would take it to mean that every name exists

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
