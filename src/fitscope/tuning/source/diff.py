"""Unified diffs that `git apply` and `patch -p1` accept."""

import difflib
import io
import os
import re

from fitscope.masking.recognition import find_secrets
from fitscope.probe.lines.user_files import CONFIG_SUFFIXES

_NEEDS_ESCAPE = re.compile(rb'["\\\x00-\x1f\x7f]')
_NO_NEWLINE = b"\n\\ No newline at end of file\n"


def unified_diff(before: bytes, after: bytes, path: str) -> bytes:
    """Empty when nothing changed. It stays in bytes, so every encoding and line end survives."""
    old, new = io.BytesIO(before).readlines(), io.BytesIO(after).readlines()
    names = _header_name(f"a/{path}"), _header_name(f"b/{path}")
    for context in _contexts(path):
        lines = difflib.diff_bytes(difflib.unified_diff, old, new, *names, n=context)
        diff = b"".join(line if line.endswith(b"\n") else line + _NO_NEWLINE for line in lines)
        if not shows_a_secret(diff, path):
            break
    return diff


def shows_a_secret(diff: bytes, path: str) -> bool:
    return bool(find_secrets(diff.decode("latin-1"), is_setting=_is_config(path)))


def _contexts(path: str) -> tuple[int, ...]:
    """A diff is shared, so it shows fewer lines rather than a secret. `git apply` needs one."""
    return (1,) if _is_config(path) else (3, 2, 1)


def _is_config(path: str) -> bool:
    return path.lower().endswith(CONFIG_SUFFIXES)


def _header_name(path: str) -> bytes:
    name = os.fsencode(path)
    if _NEEDS_ESCAPE.search(name) or name.endswith(b" "):
        return b'"%s"' % _NEEDS_ESCAPE.sub(lambda found: b"\\%03o" % ord(found[0]), name)
    # Without the tab, `patch` ends the name at its first space.
    return name + b"\t" if b" " in name else name
