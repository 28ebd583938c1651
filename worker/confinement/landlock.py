"""Has Linux refuse a process the files that are not its own. This needs no privilege or namespace.

Landlock also keeps it from the memory and the environment of every process outside its own tree.
"""

import errno
import os
import struct
from contextlib import suppress

from fitscope.worker.confinement import syscalls
from fitscope.worker.confinement.rules import KERNEL_FOLDERS, Rules, lies_above

_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_OLDEST_VERSION = 3
"""Before it, any file could be truncated."""
_WRITE_FILE, _READ, _TRUNCATE = 1 << 1, 1 << 2, 1 << 14
_CHANGE_FOLDER = sum(1 << bit for bit in range(4, 14))
_OF_A_FILE = _READ | _WRITE_FILE | _TRUNCATE
_ALL = _OF_A_FILE | _CHANGE_FOLDER


def enter(rules: Rules) -> None:
    if syscalls.call("syscall", _CREATE, None, 0, _ASK_VERSION) < _OLDEST_VERSION:
        raise OSError(errno.ENOSYS, "It needs Linux 6.2 or later")
    ruleset = syscalls.call("syscall", _CREATE, struct.pack("Q", _ALL), 8, 0)
    try:
        for path in ("/", *rules.readable):
            _allow(ruleset, path, _READ, rules.hidden)
        for path in (*KERNEL_FOLDERS, rules.temp_folder, *rules.kept):
            _allow(ruleset, path, _ALL, rules.hidden)
        syscalls.give_up_privileges()
        syscalls.call("syscall", _RESTRICT, ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int, hidden: list[str]) -> None:
    """A rule covers all that is beneath it, so one above a hidden path is given to its siblings."""
    if path in hidden or os.path.islink(path):
        return
    with suppress(OSError):  # It has gone, is closed to this user, or is a dead mount.
        if lies_above(path, hidden):
            for name in os.listdir(path):
                _allow(ruleset, os.path.join(path, name), rights, hidden)
            return
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            rule = struct.pack(
                "=Qi", rights & (_ALL if os.path.isdir(path) else _OF_A_FILE), descriptor
            )
            syscalls.call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
        finally:
            os.close(descriptor)
