"""Reads the CPU and memory of a run's process and all its descendants."""

import sys

from fitscope.hardware.metrics import PROCESS_METRICS
from fitscope.hardware.process_table import ProcessStat, ProcessTable, ProcTable, PsutilTable
from fitscope.hardware.reading import SHORTEST_INTERVAL_SECONDS, Missing, Reading, percent

_ENDED = Missing("The run's process has ended or cannot be read.")
_DEEPEST_ANCESTRY = 64  # Windows keeps stale parent ids, which can form a loop.


class ProcessTree:
    def __init__(self, pid: int, cores: float, table: ProcessTable | None = None) -> None:
        self._root = pid
        self._cores = cores
        self._table = table or (ProcTable() if sys.platform == "linux" else PsutilTable(pid))
        root = self._table.stat(pid)
        self._members = {pid: root} if root else {}  # Parents always come before their children.
        self._baseline: tuple[float, dict[int, ProcessStat]] | None = None

    def read(self, now: float) -> dict[str, Reading]:
        if self._root in self._members:
            self._refresh(now)
        root = self._members.get(self._root)
        if root is None or root.zombie:
            return dict.fromkeys(PROCESS_METRICS, _ENDED)
        return {
            "process_cpu_percent": self._cpu_percent(now),
            "process_memory_bytes": sum(stat.memory_bytes for stat in self._members.values()),
        }

    def owns(self, pid: int) -> bool:
        """Whether a process belongs to the run, even one too new to have been listed."""
        for _ in range(_DEEPEST_ANCESTRY):
            if pid == self._root or pid in self._members:
                return True
            stat = self._table.stat(pid)
            if stat is None:
                break
            pid = stat.parent
        return False

    def _refresh(self, now: float) -> None:
        pids = [*self._members, *self._table.newcomers(self._members, now)]
        while True:
            found = {pid: stat for pid in pids if (stat := self._stat(pid))}
            if len(found) == len(pids):
                break
            # A child may have been reaped after its parent was read. Read again, or its time
            # would reach the parent one sample later and be counted twice.
            pids = list(found)
        self._members = found

    def _stat(self, pid: int) -> ProcessStat | None:
        stat, known = self._table.stat(pid), self._members.get(pid)
        return None if stat and known and stat.started != known.started else stat

    def _cpu_percent(self, now: float) -> float | None:
        if self._baseline is None:
            self._baseline = (now, self._members)
        then, before = self._baseline
        if now - then < SHORTEST_INTERVAL_SECONDS:
            return None
        self._baseline = (now, self._members)
        return percent(_seconds_between(before, self._members), (now - then) * self._cores)


def _seconds_between(before: dict[int, ProcessStat], after: dict[int, ProcessStat]) -> float:
    own = sum(stat.own_seconds for stat in after.values())
    reaped = sum(stat.reaped_seconds for stat in after.values())
    for pid, stat in before.items():
        reaped -= stat.reaped_seconds
        if pid in after:
            own -= stat.own_seconds
        else:  # Its whole life moved to its parent's total, and this much was counted already.
            reaped -= stat.own_seconds
    # An orphan's time moves outside the tree; that must not cancel the others' work.
    return own + max(0.0, reaped)
