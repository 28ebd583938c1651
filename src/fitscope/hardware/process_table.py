"""Asks the operating system about processes: /proc on Linux, for speed, and psutil elsewhere."""

import math
import os
from collections.abc import Collection
from typing import NamedTuple, Protocol

import psutil


class ProcessStat(NamedTuple):
    parent: int
    started: float  # Tells a process from a later one with the same pid.
    own_seconds: float
    reaped_seconds: float  # CPU time of the children that it has waited for.
    memory_bytes: int
    zombie: bool


class ProcessTable(Protocol):
    def stat(self, pid: int) -> ProcessStat | None:
        """None when there is no such process, or it may not be read."""

    def newcomers(self, members: Collection[int], now: float) -> list[int]:
        """Descendants of `members` that are not yet among them, parents first."""


class ProcTable:
    """Lists /proc, and opens only the entries that it has not seen before.

    The kernel's own `children` files are per thread, and TensorFlow starts hundreds of threads.
    """

    # Listing costs about a microsecond an entry, so crowded machines are listed less often.
    _REST_SECONDS_PER_ENTRY = 0.0003

    def __init__(self) -> None:
        self._ticks_per_second = os.sysconf("SC_CLK_TCK")
        self._page_bytes = os.sysconf("SC_PAGE_SIZE")
        self._seen: set[str] = set()
        self._due = -math.inf

    def stat(self, pid: int) -> ProcessStat | None:
        try:
            with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
                # The name comes first, and may itself hold spaces and brackets.
                fields = file.read(4096).rpartition(b")")[2].split()
        except OSError:
            return None
        if len(fields) < 22 or fields[0] == b"X":
            return None
        return ProcessStat(
            parent=int(fields[1]),
            started=int(fields[19]),
            own_seconds=(int(fields[11]) + int(fields[12])) / self._ticks_per_second,
            reaped_seconds=(int(fields[13]) + int(fields[14])) / self._ticks_per_second,
            memory_bytes=int(fields[21]) * self._page_bytes,
            zombie=fields[0] == b"Z",
        )

    def newcomers(self, members: Collection[int], now: float) -> list[int]:
        if now < self._due:
            return []
        entries = set(os.listdir("/proc"))
        self._due = now + len(entries) * self._REST_SECONDS_PER_ENTRY
        children: dict[int, list[int]] = {}
        for pid in (int(entry) for entry in entries - self._seen if entry.isdigit()):
            if pid not in members and (stat := self.stat(pid)):
                children.setdefault(stat.parent, []).append(pid)
        self._seen = entries
        family = list(members)
        for pid in family:  # Grows as it goes, one generation after another.
            family.extend(children.pop(pid, ()))
        return family[len(members) :]


class PsutilTable:
    _REST_SECONDS = 1.0  # Finding children reads every process on the machine.

    def __init__(self, root: int) -> None:
        self._root = root
        self._due = -math.inf
        self._processes: dict[int, psutil.Process] = {}

    def stat(self, pid: int) -> ProcessStat | None:
        try:
            # Kept between calls because psutil caches the parent, which is slow on Windows.
            process = self._processes.get(pid)
            if process is None or not process.is_running():
                process = self._processes[pid] = psutil.Process(pid)
            with process.oneshot():
                times = process.cpu_times()
                return ProcessStat(
                    parent=process.ppid(),
                    started=process.create_time(),
                    own_seconds=times.user + times.system,
                    reaped_seconds=times.children_user + times.children_system,
                    memory_bytes=process.memory_info().rss,
                    zombie=process.status() == psutil.STATUS_ZOMBIE,
                )
        except (psutil.Error, OSError, ValueError):
            self._processes.pop(pid, None)
            return None

    def newcomers(self, members: Collection[int], now: float) -> list[int]:
        if now < self._due:
            return []
        self._due = now + self._REST_SECONDS
        try:
            descendants = psutil.Process(self._root).children(recursive=True)
        except (psutil.Error, OSError, ValueError):
            return []
        return [child.pid for child in descendants if child.pid not in members]
