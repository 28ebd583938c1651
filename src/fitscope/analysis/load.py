"""A run's load in a few figures, gathered as its samples arrive."""

from collections.abc import Mapping

from fitscope.recording.values import Record

_PEAKS = ("process_memory_bytes", "gpu_memory_used_bytes")


class Load(Record):
    """Means while it trained, or over the whole run if it never did. Memory is at its peak."""

    gpu_percent: float | None = None
    gpu_power_watts: float | None = None
    cpu_percent: float | None = None
    process_cpu_percent: float | None = None
    steal_percent: float | None = None
    gpu_throttled: float | None = None
    """The share of the time, from 0 to 1."""
    gpu_other_processes: float | None = None
    process_memory_bytes: float | None = None
    gpu_memory_used_bytes: float | None = None
    framework_peak_bytes: float | None = None
    samples: int = 0
    """How many samples the means are of."""


class LoadTally(Record):
    sums: dict[str, tuple[float, int]] = {}
    peaks: dict[str, float] = {}
    has_trained: bool = False

    def add(self, values: Mapping[str, float | None], *, is_training: bool) -> None:
        if is_training and not self.has_trained:
            self.sums, self.has_trained = {}, True
        for name in Load.model_fields:
            if (value := values.get(name)) is None:
                continue
            if name in _PEAKS:
                self.peaks[name] = max(value, self.peaks.get(name, 0))
            elif is_training == self.has_trained:
                total, count = self.sums.get(name, (0, 0))
                self.sums[name] = total + value, count + 1

    def to_load(self) -> Load:
        means = {name: total / count for name, (total, count) in self.sums.items()}
        samples = max((count for _, count in self.sums.values()), default=0)
        return Load.model_validate(means | self.peaks | {"samples": samples})
