"""How the readers of users' files refuse one."""

from fitscope.errors import FitscopeError
from fitscope.recording.values import storable

_LONGEST_NAME = 120
_MOST_LISTED = 12


class UnusableError(FitscopeError):
    """The file cannot serve as it is. Trying again would not help."""


class SetupError(UnusableError):
    """A job's environment or data folder cannot be had, so none of its runs could start."""


def named(name: object) -> str:
    """A name from a user's file, short enough to repeat in a message."""
    text = storable(str(name))
    half = _LONGEST_NAME // 2
    return f"“{text}”" if len(text) <= _LONGEST_NAME else f"“{text[:half]}…{text[-half:]}”"


def listed(names: list[str]) -> str:
    shown = ", ".join(map(named, names[:_MOST_LISTED]))
    rest = len(names) - _MOST_LISTED
    return f"{shown} and {rest:,} more" if rest > 0 else shown
