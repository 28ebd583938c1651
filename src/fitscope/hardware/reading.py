"""What the readers hand to the sampler."""

from dataclasses import dataclass

# CPU clocks tick every 10 ms or so; over less than this a rate is mostly rounding.
SHORTEST_INTERVAL_SECONDS = 0.05


@dataclass(frozen=True)
class Missing:
    """A value that could not be read, and why, in words for users."""

    reason: str


# A plain None is a rate that has no interval yet, which needs no explanation.
Reading = float | Missing | None


def percent(part: float, whole: float) -> float:
    """Clamped, because the kernel's counters are rounded and not read at one instant."""
    return min(100.0, max(0.0, 100 * part / whole))
