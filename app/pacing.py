"""Asks for fewer, larger batches of events as more runs go on, so that the load stays level."""

_BATCHES_A_SECOND = 40
_UNPACED_RUNS = 8


class Pacing:
    def __init__(self) -> None:
        self.pause_seconds = 0.0
        """What each run is asked to wait between two batches."""

    def update(self, running: int, lease_seconds: float) -> None:
        pause = running / _BATCHES_A_SECOND if running > _UNPACED_RUNS else 0
        self.pause_seconds = min(pause, lease_seconds / 4)
