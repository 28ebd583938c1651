"""Takes one sample of the host, a run's processes and its GPU."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from fitscope.hardware.cpu import Allowance, find_allowance
from fitscope.hardware.gpu import GpuReader, GpuReading
from fitscope.hardware.gpu_processes import GpuProcess
from fitscope.hardware.host import HostReader
from fitscope.hardware.metrics import GPU_METRICS, HOST_METRICS, PROCESS_METRICS
from fitscope.hardware.process_tree import ProcessTree
from fitscope.hardware.reading import Missing, Reading

__all__ = ["GpuProcess", "Sample", "Sampler"]

logger = logging.getLogger(__name__)

_SMALLEST_STEP_SECONDS = 1e-6  # Windows' monotonic clock can stand still for 16 ms.


@dataclass(frozen=True)
class Sample:
    time: float  # Unix seconds, strictly increasing for one Sampler.
    values: dict[str, float | None]
    unavailable: dict[str, str]  # Why a column is None. A rate with no interval yet is not here.
    other_processes: list[GpuProcess]
    gpu_lost: bool
    gpu_uuid: str | None = None  # The card that the GPU columns describe.


class Sampler:
    """Samples the host, plus the process tree under `pid` and a GPU if they are given.

    Rates cover the time since this sampler's last read. Read it from one thread at a time.

    >>> sample = Sampler().read()
    >>> sample.values["cpu_percent"] is None  # A rate needs two reads.
    True
    """

    def __init__(
        self,
        gpu_uuids: Sequence[str] = (),
        pid: int | None = None,
        allowance: Allowance | None = None,
    ) -> None:
        allowance = allowance or find_allowance()
        self._host = HostReader(allowance)
        self._tree = None if pid is None else ProcessTree(pid, allowance.cores)
        owns = self._tree.owns if self._tree else None
        self._gpu = GpuReader(gpu_uuids, owns) if gpu_uuids else None
        self._clock_offset = time.time() - time.monotonic()
        self._last_time = 0.0
        self._has_warned = False

    def read(self) -> Sample:
        """Never raises: whatever cannot be read is None, with its reason."""
        now = time.monotonic()
        timestamp = self._timestamp(now)
        readings = self._read_columns(self._host.read, HOST_METRICS, now)
        if self._tree:
            readings |= self._read_columns(self._tree.read, PROCESS_METRICS, now)
        gpu = self._read_gpu(now)
        readings |= gpu.columns
        return Sample(
            time=timestamp,
            values={
                column: None if value is None or isinstance(value, Missing) else float(value)
                for column, value in readings.items()
            },
            unavailable={
                column: value.reason
                for column, value in readings.items()
                if isinstance(value, Missing)
            },
            other_processes=gpu.other_processes,
            gpu_lost=gpu.lost,
            gpu_uuid=gpu.uuid,
        )

    def _timestamp(self, now: float) -> float:
        # The monotonic clock stops while the machine sleeps, so follow the wall clock forwards.
        # Following it backwards would pile samples on one instant until it caught up.
        self._clock_offset = max(self._clock_offset, time.time() - time.monotonic())
        self._last_time = max(now + self._clock_offset, self._last_time + _SMALLEST_STEP_SECONDS)
        return self._last_time

    def _read_columns(
        self, read: Callable[[float], dict[str, Reading]], columns: Iterable[str], now: float
    ) -> dict[str, Reading]:
        try:
            return read(now)
        except Exception as error:
            return self._failed(columns, error)

    def _read_gpu(self, now: float) -> GpuReading:
        try:
            return self._gpu.read(now) if self._gpu else GpuReading(None, {})
        except Exception as error:
            return GpuReading(None, self._failed(GPU_METRICS, error))

    def _failed(self, columns: Iterable[str], error: Exception) -> dict[str, Reading]:
        """A surprise in one reader must cost neither the other columns nor the run."""
        if not self._has_warned:  # Or the log would grow five times a second.
            self._has_warned = True
            logger.warning("Could not take a hardware reading", exc_info=error)
        return dict.fromkeys(columns, Missing(f"Reading it failed ({type(error).__name__})."))
