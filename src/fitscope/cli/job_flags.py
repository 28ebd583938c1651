"""Turns flags into a job's request, and a request's faults back into flags."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from fitscope.errors import FitscopeError
from fitscope.recording.axes import AXES

AXES_PANEL = "Settings to compare"

# The fields whose flag is not simply their name with dashes.
_FLAGS = {
    "parameters": "--set",
    "args": "ARGS",
    "tags": "--tag",
    "time_limit_seconds": "--time-limit",
    "budget_seconds": "--budget",
    "fail_slower_percent": "--fail-slower",
    "deadline_seconds": "--deadline",
    "rollout_steps": "--rollout",
    "sequence_length": "--length",
    "seconds_per_way": "--seconds",
    "auto_range": "--batch-sizes",
    "workload": "SCRIPT",
}


def with_axis_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command a flag for each axis, before `--vary`. Their texts arrive in its `**axes`."""
    *own, _axes = inspect.signature(command).parameters.values()
    place = [each.name for each in own].index("vary")
    own[place:place] = [
        own[place].replace(
            name=axis.field,
            annotation=Annotated[
                str | None,
                typer.Option(axis.flag, help=axis.help, metavar="LIST", rich_help_panel=AXES_PANEL),
            ],
        )
        for axis in AXES
    ]
    # Typer reads a command's flags from these.
    vars(command)["__signature__"] = inspect.Signature(own)
    command.__annotations__ = {each.name: each.annotation for each in own}
    return command


@contextmanager
def errors_by_flag(**own_flags: str) -> Iterator[None]:
    """Names what was typed, and not the request's field. `own_flags` are this command's alone."""
    from fitscope.connection import ServerError
    from fitscope.schemas.field_errors import InvalidError

    def flag(field: str) -> str:
        name, _, constant = field.partition(".")
        spelled = (_FLAGS | own_flags).get(name, f"--{name.replace('_', '-')}")
        return f"{spelled} {constant}".strip()

    try:
        yield
    except InvalidError as error:
        faults = (f"{flag(fault.field)}: {fault.message}" for fault in error.faults)
        raise FitscopeError(" ".join(faults)) from None
    except ServerError as error:
        faults = (f"{flag(field)}: {message}" for field, message in error.faults.items())
        raise FitscopeError(" ".join(faults) or str(error)) from None


def read_constants(given: list[str] | None) -> dict[str, str]:
    if bad := [text for text in given or [] if "=" not in text]:
        raise FitscopeError(f"--set takes NAME=VALUE, not “{bad[0]}”.")
    return dict(text.split("=", 1) for text in given or [])
