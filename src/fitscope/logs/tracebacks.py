"""Finds the error that a log ends on."""

import re
from collections import deque

from fitscope.logs.lines import Line

_MOST_LINES = 60
_ERROR = re.compile(
    r"(?:[\w.]{0,120}\.)?(?:[A-Z]\w{0,60})?(?:Error|Exception|KeyboardInterrupt)(?::|$)"
)
_CRASH = re.compile(
    r"(?:^|: line \d+: +\d+ +|\] +\d+ )(?:Killed|Segmentation fault|Aborted|Illegal instruction)"
    r"(?:$| +\(core dumped\)| {2})|Detected \d+ oom.kill|CANCELLED AT .{0,40} DUE TO TIME LIMIT"
)
_CRASH_WORDS = re.compile("Killed|Segm|Aborted|Illegal|oom.kill|CANCELLED")


class Tracebacks:
    def __init__(self) -> None:
        self.error: Line | None = None
        """The last of a chain. It is forgotten when training goes on after it."""
        self.is_crash = False
        self.traceback: str | None = None
        self._lines: deque[str] | None = None
        self._is_ignored = False

    def take(self, line: Line) -> bool:
        """Returns whether the line ends a script, or a notebook's cell."""
        text = line.text
        if text.startswith("Exception ignored in"):
            self._is_ignored = True
        elif "Traceback (most recent call last)" in text:
            self._lines = deque(maxlen=_MOST_LINES)
        elif self._lines is not None:
            self._lines.append(text if text.startswith("File ") else f"  {text}")
        if ("Error" in text or "Exception" in text or "Interrupt" in text) and _ERROR.match(text):
            return self._end(line)
        if not self.error and _CRASH_WORDS.search(text) and _CRASH.search(text):
            self.error, self.is_crash, self.traceback = line, True, None
            return True
        return False

    def forget(self) -> None:
        self.error = self.traceback = None

    def _end(self, line: Line) -> bool:
        lines, is_ignored = self._lines, self._is_ignored
        self._lines, self._is_ignored = None, False
        # A bare name is the heading of a notebook's traceback, unless one is open.
        if is_ignored or (lines is None and ":" not in line.text and "Interrupt" not in line.text):
            return False
        self.error, self.is_crash = line, False
        if lines:
            frames = (f"  {text}" for text in list(lines)[:-1])
            self.traceback = "\n".join(["Traceback (most recent call last):", *frames, line.text])
        return True
