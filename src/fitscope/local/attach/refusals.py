"""Says why py-spy cannot read a process, and what would let it."""

import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from fitscope import units
from fitscope.errors import FitscopeError
from fitscope.local.attach.target import Target, no_such_process

_PTRACE_SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
_NO_RIGHTS = re.compile(r"(?i)permission denied|not permitted|requires root")
_NO_PYTHON = re.compile(r"(?i)failed to (find python|get process executable)")
_INSTEAD = "To record a training from its start, use `fitscope run`."


def explain_refusal(target: Target, said: str) -> FitscopeError:
    """`said` is py-spy's message."""
    if not target.is_running:
        return no_such_process(target.pid)
    if _NO_RIGHTS.search(said) and target.is_python:
        return FitscopeError(f"You may not read process {target.pid}. {_how_to_get_rights()}")
    if not target.is_python and (_NO_PYTHON.search(said) or _NO_RIGHTS.search(said)):
        return FitscopeError(_describe_other_program(target))
    if version := re.search(r"Unsupported version of Python: (\S+)", said):
        return FitscopeError(
            f"Process {target.pid} runs Python {version[1]}, which the installed py-spy cannot "
            f"read. Try `pip install --upgrade py-spy`. {_INSTEAD}"
        )
    return FitscopeError(f"py-spy cannot read process {target.pid}: “{said}” {_INSTEAD}")


def _describe_other_program(target: Target) -> str:
    text = f"Process {target.pid} is {target.program}, and not Python."
    if children := target.python_children():
        return f"{text} Attach to a Python process that it started: {units.join(children)}."
    if target.program == "srun":
        return (
            f"{text} Slurm starts the job's processes on its nodes. There, "
            "`scontrol listpids JOB` lists them."
        )
    return f"{text} `pgrep -af python` lists Python's processes."


def _how_to_get_rights() -> str:
    scope = ""
    with suppress(OSError):
        scope = _PTRACE_SCOPE.read_text().strip()
    if scope == "3":
        return f"This machine's ptrace_scope is 3, which forbids that even to root. {_INSTEAD}"
    in_docker = "In Docker, the container must be started with --cap-add SYS_PTRACE."
    if os.geteuid() == 0:
        return f"Even root needs the capability SYS_PTRACE for that. {in_docker}"
    again = shlex.join(["sudo", "-E", sys.executable, "-m", "fitscope", *sys.argv[1:]])
    own = (
        " An admin can allow it for your own processes with `sysctl kernel.yama.ptrace_scope=0`."
        * (scope in ("1", "2"))
    )
    return f"Use sudo, and the run is still saved as yours:\n  {again}\n{in_docker}{own}"
