"""`fitscope.log`: figures that belong to a whole run, and to none of its epochs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from fitscope.probe.outbox.labels import LONGEST_NAME
from fitscope.probe.reporting.reporter import say
from fitscope.probe.session import Session
from fitscope.probe.unsupervised_run import UnsupervisedRun

_NO_RUN = (
    "fitscope.log keeps nothing here, because no run is recorded in this process. Use "
    "`fitscope run`, fitscope.Callback or fitscope.record."
)
_MOST_MESSAGES = 1000

_said: set[str] = set()


def log(figures: Mapping[str, Any] | None = None, /, **named: Any) -> None:
    """Keep numbers with the current run, or else the latest, as in `log(test_accuracy=0.93)`.

    A value is a number or a scalar tensor, and replaces an earlier one of that name. It never
    raises: what cannot be kept gets a warning.
    """
    try:
        if figures is not None and not isinstance(figures, Mapping):
            _say_once(
                f"fitscope.log takes names or a dict, and left out a {type(figures).__name__}. "
                "Write it as in log(test_accuracy=0.93), or give evaluate return_dict=True."
            )
            figures = None
        if values := _numbers_in({**(figures or {}), **named}):
            _write(values)
    except Exception as error:
        _say_once(f"A logged figure was not kept: {error}")


def _write(values: dict[str, float | None]) -> None:
    session, run = Session.current, UnsupervisedRun.latest()
    if session is not None and session.reporter.in_own_process:
        session.reporter.write("logged", values=values)
    elif run is None or run.id is None or not run.reporter.in_own_process:
        _say_once(_NO_RUN)
    else:
        run.write_at_any_time("logged", values=values)
        if run.has_ended:  # Its summary has been shown without them.
            shown = (
                f"{name} {'unknown' if x is None else f'{x:.6g}'}" for name, x in values.items()
            )
            message = f"Added to run {run.id}: {', '.join(shown)}."
            _say_once(message, key=f"{run.id} {list(values)}")


def _numbers_in(figures: Mapping[Any, Any]) -> dict[str, float | None]:
    numbers = {}
    for key, value in figures.items():
        name, number = str(key)[:LONGEST_NAME], _as_number(value)
        if number is None:
            _say_once(
                f"fitscope.log left out {name}: its value, of type {type(value).__name__}, is not "
                "a single number."
            )
        else:
            numbers[name] = number if math.isfinite(number) else None
    return numbers


def _as_number(value: Any) -> float | None:
    try:
        if isinstance(value, (str, bytes)) or len(getattr(value, "shape", ())):
            return None
        return float(value.detach() if getattr(value, "requires_grad", False) is True else value)
    except Exception:  # each library refuses in its own way, as for a symbolic tensor
        return None


def _say_once(message: str, key: str | None = None) -> None:
    """The call may be in a loop, and the output belongs to the script."""
    if (key or message) not in _said and len(_said) < _MOST_MESSAGES:
        _said.add(key or message)
        say(message)
