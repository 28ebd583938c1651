"""The process that is watched, as the system describes it."""

import os
import re
import shlex
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from fitscope.errors import FitscopeError
from fitscope.masking.secrets import Secrets

_PYTHON = re.compile(r"(?i)i?python[\d.]*[a-z]?")
_TAKES_A_VALUE = ("-W", "-X", "--check-hash-based-pycs")
# CUDA on Linux and under WSL2, and ROCm. A process maps one when it begins to use a card.
_GPU_FILES = ("/nvidia-uvm", "/dxg", "/kfd")
_MOST_NAMED_CHILDREN = 8


class Target:
    def __init__(self, pid: int) -> None:
        """Raises FitscopeError if there is no such process."""
        self.pid = pid
        try:
            self._process = psutil.Process(pid)
            self.program = self._process.name()
            self.started_at = _started_at(self._process)
            self._words = _words_of(self._process)
        except (psutil.NoSuchProcess, OverflowError):
            raise no_such_process(pid) from None
        if not self.is_running:
            raise no_such_process(pid)
        self.variables: dict[str, str] = {}
        self._folder = Path("/")
        with suppress(psutil.Error, OSError):  # py-spy needs more rights, and says so.
            self.variables, self._folder = self._process.environ(), Path(self._process.cwd())
        self.root = _root_of(pid)
        """Where its files are found from here, which is not / if it is in a container."""
        self._option, self._script, self._arguments = _parse(self._words)

    @property
    def is_running(self) -> bool:
        """False also once its id belongs to another process."""
        with suppress(psutil.NoSuchProcess):
            return self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE
        return False

    @property
    def name(self) -> str:
        return self.program if self._option == "-c" else Path(self._script).name or self.program

    @property
    def script(self) -> Path | None:
        """As it sees that file. None for a module, or for code that is in no file."""
        path = self._folder / self._script
        is_file = not self._option and os.path.isfile(self.seen_from_here(path))
        return path if is_file else None

    @property
    def folder(self) -> Path:
        """The script's, or else the working folder."""
        return self.script.parent if self.script else self._folder

    def seen_from_here(self, path: str | Path) -> Path:
        return self.root / os.path.normpath(self._folder / path).lstrip("/")

    def command(self, secrets: Secrets) -> str:
        """Without the interpreter, as `fitscope run` records it."""
        code = "…" if self._option == "-c" else self._script
        words = [*filter(None, (self._option, code)), *secrets.hide_arguments(self._arguments)]
        return secrets.hide_text(shlex.join(words))[:2000]

    def memory_bytes(self) -> int | None:
        with suppress(psutil.Error):
            return int(self._process.memory_info().rss)
        return None

    def cpu_seconds(self) -> float:
        """With its children's."""
        total = 0.0
        with suppress(psutil.Error):
            for each in (self._process, *self._process.children(recursive=True)):
                total += sum(each.cpu_times()[:4])
        return total

    def uses_gpu(self) -> bool | None:
        """None where its memory map cannot be read, or leaves that open."""
        with suppress(OSError):
            lines = os.fsdecode(Path(f"/proc/{self.pid}/maps").read_bytes()).splitlines()
            if any(line.endswith(_GPU_FILES) for line in lines):
                return True
            return None if not lines or any("/dev/nvidia" in line for line in lines) else False
        return None

    def python_children(self) -> list[str]:
        """The id and name of each, at any depth."""
        found = []
        with suppress(psutil.Error):
            for child in self._process.children(recursive=True):
                with suppress(psutil.Error, FitscopeError):
                    if child.pid != os.getpid() and (each := Target(child.pid)).is_python:
                        found.append(f"{each.pid} ({each.name})")
        return found[:_MOST_NAMED_CHILDREN]

    @property
    def is_python(self) -> bool:
        """By its name. py-spy also finds a Python that is embedded in another program."""
        programs = [self.program, *self._words[:1]]
        with suppress(psutil.Error):
            programs.append(self._process.exe())
        return any(_PYTHON.fullmatch(Path(each).name) for each in programs)


def no_such_process(pid: int) -> FitscopeError:
    return FitscopeError(
        f"No process with the id {pid} is running on this machine. `pgrep -af python` lists "
        "Python's, and on a cluster it must run on the job's node."
    )


def _words_of(process: psutil.Process) -> list[str]:
    try:
        return list(process.cmdline())
    except psutil.AccessDenied:
        return []


def _started_at(process: psutil.Process) -> float:
    if sys.platform != "linux":
        return float(process.create_time())
    # psutil's time of boot is in whole seconds, and a script is often saved just before it starts.
    since_boot = process.create_time() - psutil.boot_time() + 1 / os.sysconf("SC_CLK_TCK")
    return float(time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + since_boot)


def _root_of(pid: int) -> Path:
    with suppress(OSError):
        if os.readlink(f"/proc/{pid}/ns/mnt") != os.readlink("/proc/self/ns/mnt"):
            return Path(f"/proc/{pid}/root")
    return Path("/")


def _parse(words: list[str]) -> tuple[str, str, list[str]]:
    """`-m`, `-c` or nothing, then the module, code or script, and its arguments."""
    rest = words[1:]
    if not _PYTHON.fullmatch(Path("".join(words[:1])).name):  # It embeds Python, or renamed itself.
        return "", "", rest
    while rest and rest[0].startswith("-") and rest[0] != "-":
        option = rest.pop(0)
        if found := re.fullmatch(r"-[bBdEiIOPqsSuvx]*([cm])(.*)", option, re.DOTALL):
            rest = [found[2], *rest] if found[2] else rest
            return f"-{found[1]}", "".join(rest[:1]), rest[1:]
        if option in _TAKES_A_VALUE:
            del rest[:1]
    return "", "".join(rest[:1]), rest[1:]
