"""The part of a log that is kept as the run's console: its start and its end."""

import re
from collections import deque
from collections.abc import Sequence

from fitscope.logs.lines import Line

_KEPT_AT_EACH_END = 150_000
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Transcript:
    def __init__(self) -> None:
        self._start: list[Line] = []
        self._end: deque[Line] = deque()
        self._start_size = self._end_size = 0
        self._has_gap = False

    def take(self, lines: Sequence[Line]) -> None:
        for line in lines:
            if self._start_size < _KEPT_AT_EACH_END:
                self._start.append(line)
                self._start_size += len(line.text)
            else:
                self._end.append(line)
                self._end_size += len(line.text)
        while self._end_size > _KEPT_AT_EACH_END:
            self._end_size -= len(self._end.popleft().text)
            self._has_gap = True

    def text(self, *, with_workers: bool) -> str:
        gap = [Line(0, "[the middle of the log was read, and is not kept]")] * self._has_gap
        return "".join(
            f"[worker {line.worker}] " * (with_workers and line.worker > 0)
            + f"{_UNPRINTABLE.sub('', line.text)}\n"
            for line in (*self._start, *gap, *self._end)
        )
