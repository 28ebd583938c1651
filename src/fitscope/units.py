"""Formats figures for people, the same way in pages, charts and the terminal."""

import math
from collections.abc import Sequence

UNKNOWN = "–"

_MOST_LISTED = 6


def number(value: float | None, digits: int = 3) -> str:
    """About that many significant digits, and every digit before the point."""
    if value is None:
        return UNKNOWN
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def as_logged(value: float | None) -> str:
    """A figure of the user's own, whose later digits may matter."""
    if value is None:
        return "not finite"
    return f"{value:,.0f}" if value % 1 == 0 and abs(value) < 1e15 else f"{value:.6g}"


def count(value: int | None) -> str:
    return UNKNOWN if value is None else f"{value:,}"


def plural(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def duration(seconds: float | None) -> str:
    """A measured time."""
    if seconds is None:
        return UNKNOWN
    if seconds >= 120:
        return rough_duration(seconds)
    if 0 < seconds < 0.0009995:
        return f"{number(seconds * 1e6)} µs"
    if 0 < seconds < 0.9995:
        return f"{number(seconds * 1e3)} ms"
    return f"{number(seconds)} s"


def rough_duration(seconds: float | None) -> str:
    """A waiting time, in its two largest units."""
    if seconds is None:
        return UNKNOWN
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days} d {hours} h"
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {whole_seconds} s" if minutes else f"{whole_seconds} s"


def flops(amount: float) -> str:
    for power, prefix in ((15, "P"), (12, "T"), (9, "G"), (6, "M"), (3, "k")):
        if amount >= 10**power:
            return f"{number(amount / 10**power)} {prefix}FLOP"
    return f"{amount:.0f} FLOP"


def size(byte_count: float | None) -> str:
    if byte_count is None:
        return UNKNOWN
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if byte_count >= 2**power:
            scaled = byte_count / 2**power
            return f"{int(scaled) if scaled == int(scaled) else number(scaled)} {unit}"
    return plural(int(byte_count), "byte")


def join(items: Sequence[str], separator: str = ", ") -> str:
    """`a, b and c`, cut short when there are many."""
    if len(items) > _MOST_LISTED:
        items = [*items[: _MOST_LISTED - 1], f"{len(items) - _MOST_LISTED + 1:,} more"]
    if separator != ", ":  # The items have commas of their own.
        return separator.join(items)
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
