"""Keeps a loop of runs from flooding anyone: past an allowance, messages wait and go as one."""

from collections.abc import Sequence
from typing import NamedTuple

from fitscope.notifications.message import Message

WINDOW_SECONDS = 300
MOST_LISTED = 8


class Turn(NamedTuple):
    at: float
    """When the next message may go."""
    covers: int
    """How many of those that wait it is to cover."""


def allowance(source: str) -> int:
    """In a window. `Callback` makes a run of each fit, which nobody started by hand."""
    return 3 if source == "callback" else 10


def next_turn(sent_at: Sequence[float], waiting: int, allowed: int, now: float) -> Turn:
    """For messages of one kind, about one person's runs, to one destination."""
    recent = sorted(each for each in sent_at if now - WINDOW_SECONDS < each <= now)
    room = allowed - len(recent)
    at = now if room > 0 else recent[-allowed] + WINDOW_SECONDS
    return Turn(at, 1 if waiting <= room else waiting)


def gather(latest: Sequence[Message], count: int) -> Message:
    """One message in place of `count`, of which only the latest need be given."""
    if count == 1:
        return latest[0]
    listed = latest[-MOST_LISTED:]
    lines = [" ".join(filter(None, [each.title, each.link])) for each in listed]
    if count > len(listed):
        lines.insert(0, f"The latest {len(listed)}:")
    title = f"{listed[-1].title}, and {count - 1:,} more like it"
    return Message(title, tuple(lines), None, listed[-1].level)
