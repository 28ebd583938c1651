"""Which processor this is, and whether other work is using it."""

from __future__ import annotations

import os
import platform
import time
from typing import Any

_BUSY_SHARE = 0.25
_SPIN_SECONDS = 0.05
_QUOTA_FILES = ("/sys/fs/cgroup/cpu.max", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us")


def describe_processor() -> dict[str, Any]:
    names = (
        line for line in _lines("/proc/cpuinfo") if line.startswith(("model name", "CPU part"))
    )
    # Elsewhere the model is not known without a subprocess, so the host stands for it.
    model = next(names, "").partition(":")[2].strip() or f"{platform.machine()} {platform.node()}"
    quota = [line for path in _QUOTA_FILES for line in _lines(path)]
    return {"cpu": model, "cores": len(_usable_cores()), "quota": quota}


class OtherWork:
    """Watches, from when it is made, what else runs on the cores that this process may use."""

    def __init__(self) -> None:
        self._cores = _usable_cores()
        self._ticks = self._read_ticks()
        self._own = time.process_time()

    def kept_machine_busy(self) -> bool:
        busy, total = (now - before for now, before in zip(self._read_ticks(), self._ticks))
        if total <= 0:
            return _loses_turns()
        own = (time.process_time() - self._own) * os.sysconf("SC_CLK_TCK")
        return (busy - own) / total > _BUSY_SHARE

    def _read_ticks(self) -> tuple[int, int]:
        names = {f"cpu{core}" for core in self._cores}
        busy = total = 0
        for fields in map(str.split, _lines("/proc/stat")):
            if fields and fields[0] in names:
                ticks = [int(field) for field in fields[1:9]]  # up to stolen time
                total += sum(ticks)
                busy += sum(ticks) - sum(ticks[3:5])  # idle, and waiting for a disk
        return busy, total


def _loses_turns() -> bool:
    """Without Linux's counters, a machine is busy if a spinning thread is kept waiting."""
    began, ran = time.perf_counter(), time.thread_time()
    while (elapsed := time.perf_counter() - began) < _SPIN_SECONDS:
        pass
    return time.thread_time() - ran < elapsed * (1 - _BUSY_SHARE)


def _usable_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def _lines(path: str) -> list[str]:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read().splitlines()
    except OSError:
        return []
