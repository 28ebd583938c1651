"""Which processor this is, and how much of it this process may use."""

import os
import platform
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from fitscope.hardware.cgroup import Quota, find_quota


@dataclass(frozen=True)
class Allowance:
    cpus: frozenset[int]
    quota: Quota | None  # Only when it is tighter than the affinity.

    @property
    def cores(self) -> float:
        return self.quota.cores if self.quota else len(self.cpus)


def find_allowance(pid: int | None = None) -> Allowance:
    """By default, this process's."""
    cpus = frozenset(range(os.cpu_count() or 1))
    with suppress(AttributeError, OSError, psutil.Error):  # macOS has no affinity.
        cpus = frozenset(psutil.Process(pid).cpu_affinity() or cpus)
    quota = find_quota(pid=pid)
    return Allowance(cpus, quota if quota and quota.cores < len(cpus) else None)


def cpu_name() -> str:
    name = ""
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        name = _brand_string()
    return " ".join(name.split()) or f"{platform.machine()} CPU".strip()


def _brand_string() -> str:
    if sys.platform == "win32":
        import winreg

        path = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
            return str(winreg.QueryValueEx(key, "ProcessorNameString")[0])
    elif sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.check_output(command, text=True, timeout=5)
    else:
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            label, _, value = line.partition(":")
            if label.strip() in ("model name", "Model", "Hardware"):  # The last two are ARM's.
                return value
        return ""
