"""Cuts console text into lines that each say one thing, without their collectors' prefixes."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from fitscope.logs.repair import repair
from fitscope.recording.log_evidence import Quote

_BLOCK = 2**20
_LONGEST = 3000
_LONGEST_QUOTE = 400
_MOST_WORKERS = 256

_CLOCK = r"\d\d:\d\d:\d\d(?>(?:[.,]\d{1,9})?)"
_STAMP = (
    # TensorFlow's own stamp is followed by a level letter, and is a part of its message.
    rf"\[?(?:\d{{4}}[-/]\d\d[-/]\d\d[T ])?{_CLOCK}(?!: [IWEF] |, )(?:Z| ?[-+]\d\d:?\d\d| UTC)?\]?:?"
    r"(?:\s+std(?:out|err) [FP])?(?:\s++|$)"
)
_ROLE = r"(?:worker|chief|master|replica|rank|node|trainer|ps)"
_PREFIX = re.compile(
    rf"""[\s>]*+
    (?:(?P<kaggle>\d{{1,7}}\.\ds)\s+\d{{1,7}}(?:\s++|$))?
    (?:[A-Z][a-z]{{2}}\ +\d\d?\ {_CLOCK}\ (?P<syslog>\S{{1,80}})\ \S{{1,80}}:\ )?
    (?:(?:INFO|ERROR)\s+(?=\d{{4}}-))?(?-x:{_STAMP})?
    (?P<worker>[A-Za-z][\w.-]{{0,80}}+\s*+\|(?=\s|$)
        |\[\d+,\d+\](?=<std)|\d{{1,4}}:(?=\s|$)
        |\((?:[\w.]{{1,60}}\ )?pid=\d+[^)]{{0,40}}\)
        |\[(?:pod/|[\w./-]{{0,60}}?{_ROLE})[\w./: -]{{0,120}}\]:?
        |(?:[\w.-]{{0,40}}?[-_])?{_ROLE}[-_]?\d{{1,4}}:?(?=\s)
    )?(?:<std(?:out|err)>:)?\s*+(?-x:{_STAMP})?""",
    re.VERBOSE | re.ASCII,
)
# Most lines start with a count or a word that no prefix does, and need no more than this.
_UNPREFIXED = re.compile(r"[\s>]*+(?=\d++/(?:\d++|Unknown) |Epoch )")
_PLAIN_BAR = re.compile(
    r"(\d++)/(\d++|Unknown) (?:\[[=>.]*+\] - (?:ETA: )?|━++ |- )?[\d:]++s?(?: \d++[mu]?s/\w++)?"
    r"(?>(?: - \w++: [-+.\dnaife]++){0,1000})",
    re.ASCII,
)
_TQDM_STEPS = re.compile(
    r"(?!Epochs?:)[^|]{0,80}+\|[^|]*+\| *+(\d++)/(\d++) \[[^,\]]*+, *[\d.]++(?:s/)?(?:it|batch)"
    r"[^\]]*+\]"
)
_BAR_MIDDLE = re.compile(r"/(?:\d{1,12} +(?:\[[=.>]|[^\x00-\x7f]{3}|- \d{1,9}s )|Unknown )")
# A metric has four decimals, so any digits after those belong to the next bar.
_COUNT_BEFORE = re.compile(r"(?:\.\d{4}(?:e[-+]\d\d)?|(?<![\d.]))(\d{1,12})\Z")
_STARTS = (
    (re.compile(r"Epoch \d{1,9}/\d"), 0),
    (re.compile(r"WARNING:"), 0),
    (re.compile(r"-\d\d-\d\d \d\d:\d\d:\d\d"), 4),
    (re.compile(r"0000 00:00:\d{10}"), 1),
    (re.compile(r"Traceback \(most"), 0),
)


class Line(NamedTuple):
    number: int
    text: str
    worker: int = 0
    """From 1, in order of appearance. 0 is for lines that name none."""
    is_plain_bar: bool = False
    """True when it holds nothing but a progress bar."""

    def quote(self, around: int = 0) -> Quote:
        start = around - 100 if around > _LONGEST_QUOTE - 150 else 0
        end = start + _LONGEST_QUOTE
        text = "…" * (start > 0) + self.text[start:end] + "…" * (len(self.text) > end)
        return Quote(number=self.number, text=text)


@dataclass
class _Updates:
    """A bar's run of updates, of which the 1st, 2nd, 4th, 8th... and the last are passed on."""

    total: str
    seen: int = 0
    held: tuple[int, str] | None = None


class LineReader:
    def __init__(self) -> None:
        self.line_count = 0
        self.workers: dict[str, int] = {}
        self._updates: dict[int, _Updates] = {}
        self._kaggle_lines: deque[tuple[str, str]] = deque(maxlen=4)
        self._lines: list[Line] = []

    def read(self, text: str) -> Iterator[list[Line]]:
        """In batches, each from about a megabyte of the text."""
        for block in _blocks(text):
            for physical in repair(block).split("\n"):
                self.line_count += 1
                if physical:
                    self._take(physical)
            yield self._lines
            self._lines = []
        for worker in list(self._updates):
            self._release(worker)
        yield self._lines

    def _take(self, physical: str) -> None:
        worker = 0
        if not _UNPREFIXED.match(physical) and (prefix := _PREFIX.match(physical)):
            physical = physical[prefix.end() :]
            if prefix["kaggle"] and self._is_doubled(prefix["kaggle"], physical):
                return
            if name := prefix["worker"] or prefix["syslog"]:
                name = name.rstrip(" \t|:")
                worker = self.workers.get(name) or self._add_worker(name)
        for piece in physical.split("\r"):
            if (piece := piece.lstrip(" \t>").rstrip()) and not self._take_bar(piece, worker):
                for part in _unglue(piece):
                    if (part := part.strip()) and not self._take_bar(part, worker):
                        self._release(worker)
                        self._lines.append(Line(self.line_count, _shorten(part), worker))

    def _add_worker(self, name: str) -> int:
        if len(self.workers) >= _MOST_WORKERS:
            return 0
        self.workers[name] = len(self.workers) + 1
        return len(self.workers)

    def _is_doubled(self, stamp: str, text: str) -> bool:
        recent = self._kaggle_lines
        is_doubled = (stamp, text) in recent or bool(recent and recent[-1][1] == text)
        recent.append((stamp, text))
        return is_doubled

    def _take_bar(self, text: str, worker: int) -> bool:
        bar = _PLAIN_BAR.fullmatch(text) or (text[-1] == "]" and _TQDM_STEPS.fullmatch(text))
        if not bar or len(text) > _LONGEST:
            return False
        position, total = bar.groups()
        updates = self._updates.get(worker)
        if position == total:
            self._release(worker)
            self._lines.append(Line(self.line_count, text, worker, True))
            return True
        if updates is None or updates.total != total:
            self._release(worker)
            updates = self._updates[worker] = _Updates(total)
        updates.seen += 1
        if updates.seen & (updates.seen - 1):
            updates.held = self.line_count, text
        else:
            updates.held = None
            self._lines.append(Line(self.line_count, text, worker, True))
        return True

    def _release(self, worker: int) -> None:
        if (updates := self._updates.pop(worker, None)) and updates.held:
            self._lines.append(Line(*updates.held, worker, True))


def _blocks(text: str) -> Iterator[str]:
    """Cut before an epoch where there is one, so as not to part a wrapped line."""
    start, length = 0, len(text) - text.endswith("\n")
    while start < length:
        end = text.find("\nEpoch ", start + _BLOCK, start + 2 * _BLOCK)
        end = text.find("\n", start + _BLOCK) if end < 0 else end
        end = length if end < 0 else end
        yield text[start:end]
        start = end + 1


def _unglue(text: str) -> Iterator[str]:
    """Parts bars and messages that were written with no line break between them."""
    if len(text) <= _LONGEST and "/" not in text and "s - " not in text:
        yield text
        return
    cuts = {0, len(text)}
    for pattern, before in _STARTS:
        cuts.update(max(0, found.start() - before) for found in pattern.finditer(text))
    for middle in _BAR_MIDDLE.finditer(text):
        count = _COUNT_BEFORE.search(text, max(0, middle.start() - 22), middle.start())
        if count and not text.endswith("Epoch ", 0, count.start(1)):
            cuts.add(count.start(1))
    for start, end in pairwise(sorted(cuts)):
        yield text[start:end]


def _shorten(text: str) -> str:
    """A chain of updates has its count at the start, and its closing piece at the end."""
    half = _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[:half]} … {text[-half:]}"
