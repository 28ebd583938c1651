"""The CPU quota that a container or systemd slice puts on this process."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath


@dataclass(frozen=True)
class Quota:
    cores: float
    usage_file: Path
    stat_file: Path

    def periods(self) -> tuple[int, int] | None:
        """How many scheduling periods there have been, and in how many the quota ran out."""
        try:
            words = self.stat_file.read_text().split()
            return int(words[words.index("nr_periods") + 1]), int(
                words[words.index("nr_throttled") + 1]
            )
        except (OSError, ValueError, IndexError):
            return None

    def used_seconds(self) -> float | None:
        """CPU time used so far by everything that shares the quota."""
        try:
            words = self.usage_file.read_text().split()
            if self.usage_file.name == "cpuacct.usage":
                return int(words[0]) / 1e9
            return int(words[words.index("usage_usec") + 1]) / 1e6
        except (OSError, ValueError, IndexError):
            return None


def find_quota(root: Path = Path("/"), pid: int | None = None) -> Quota | None:
    """The tightest quota on a process's group or any above it, in cgroup v1 or v2."""
    try:
        lines = (root / f"proc/{pid or 'self'}/cgroup").read_text().splitlines()
    except (OSError, ValueError):
        return None
    groups = {
        controller: fields[2]
        for fields in (line.split(":", 2) for line in lines)
        if len(fields) == 3
        for controller in fields[1].split(",")
    }
    mount = root / "sys/fs/cgroup"
    if "cpu" in groups:
        quotas = [_v1_quota(mount, group) for group in _lineage(groups["cpu"])]
    else:
        quotas = [_v2_quota(mount, group) for group in _lineage(groups.get("", "/"))]
    return min((q for q in quotas if q and q.cores > 0), key=lambda q: q.cores, default=None)


def _lineage(group: str) -> Iterator[PurePosixPath]:
    # A container may be told its path on the host yet have its own group mounted at the top.
    path = PurePosixPath(group.lstrip("/"))
    yield path
    yield from path.parents


def _v1_quota(mount: Path, group: PurePosixPath) -> Quota | None:
    try:
        allowed = int((mount / "cpu" / group / "cpu.cfs_quota_us").read_text())
        period = int((mount / "cpu" / group / "cpu.cfs_period_us").read_text())
        usage = mount / "cpuacct" / group / "cpuacct.usage"
        return Quota(allowed / period, usage, mount / "cpu" / group / "cpu.stat")
    except (OSError, ValueError, ZeroDivisionError):
        return None


def _v2_quota(mount: Path, group: PurePosixPath) -> Quota | None:
    try:
        allowed, period = (mount / group / "cpu.max").read_text().split()
        stat = mount / group / "cpu.stat"
        return Quota(int(allowed) / int(period), stat, stat)
    except (OSError, ValueError, ZeroDivisionError):  # "max" means no quota.
        return None
