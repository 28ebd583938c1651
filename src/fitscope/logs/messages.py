"""Gathers the known messages of a log, with the waits that their time stamps show."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from fitscope.logs.lines import Line
from fitscope.logs.phrases import PHRASES, Phrase
from fitscope.recording.log_evidence import Quote, Sighting, Sign

_MOST_SIGHTINGS = 12
_MOST_FILLS = 200
_MOST_LOOP_LINES = 100_000
# tf.data first reports on a shuffle buffer after this long.
_SHUFFLE_SILENCE_SECONDS = 10
_LEAST_JIT_GAP_SECONDS = 90

_DATE = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d{1,6})?", re.ASCII)
_UNIX = re.compile(r"[IWEF]0000 00:00:(\d{10}\.\d{1,6})")
_AFTER_START = ("Device interconnect", "Created TensorFlow device", "Successfully opened")
_TIMED_KEYS = ("huffle buffer", "Adding visible gpu devices", "sec/batch", "sec/step")
_LOOP = re.compile(
    r"\((?:(\d{1,9}(?:\.\d{1,9})?) (?:examples|images|samples)/sec; *)?"
    r"(\d{1,9}(?:\.\d{1,9})?) +sec/(?:batch|step)\)"
)


class Messages:
    def __init__(self) -> None:
        self.signs: dict[str, Sign] = {}
        self.shuffle_seconds: list[float] = []
        self.loop_steps: list[tuple[float | None, float]] = []
        """Samples a second and seconds a step, as a hand-written loop printed them."""
        self._filling_since: float | None = None
        self._adding: tuple[float, Line] | None = None

    def take(self, lines: Sequence[Line]) -> None:
        """Few phrases occur in any one batch, so each line is searched only for those."""
        lines = [line for line in lines if not line.is_plain_bar]
        text = "\n".join(line.text for line in lines)
        for phrase in PHRASES:
            if phrase.key in text:
                for line in lines:
                    if phrase.key in line.text:
                        self._match(phrase, line)
        if self._adding or any(key in text for key in _TIMED_KEYS):
            for line in lines:
                self._take_timed(line)

    def add(self, kind: str, quote: Quote, **values: str) -> None:
        sign = self.signs.setdefault(kind, Sign())
        sign.count += 1
        if len(sign.sightings) < _MOST_SIGHTINGS:
            sign.sightings.append(Sighting(line=quote, values=values))

    def _match(self, phrase: Phrase, line: Line) -> None:
        found = phrase.pattern.search(line.text) if phrase.pattern else None
        if phrase.pattern and not found:
            return
        named = found.groupdict().items() if found else ()
        values = {name: value.strip() for name, value in named if value is not None}
        sign = self.signs.get(phrase.kind)
        if sign and sum(each.values == values for each in sign.sightings) >= (1 if values else 3):
            sign.count += 1
        elif not sign or all(each.line != line.quote() for each in sign.sightings):
            self.add(phrase.kind, line.quote(line.text.index(phrase.key)), **values)

    def _take_timed(self, line: Line) -> None:
        text = line.text
        if self._adding:
            (since, first), self._adding = self._adding, None
            gap = (_time_of(text) or 0) - since
            if gap >= _LEAST_JIT_GAP_SECONDS and any(words in text for words in _AFTER_START):
                self.add("start_gap", first.quote(), seconds=f"{gap:.0f}")
                self.add("start_gap", line.quote())
        if "Adding visible gpu devices" in text and (now := _time_of(text)):
            self._adding = now, line
        elif "Filling up shuffle buffer" in text:
            self._filling_since = self._filling_since or _time_of(text)
        elif "Shuffle buffer filled" in text:
            self._end_filling(line)
        elif (step := _LOOP.search(text)) and len(self.loop_steps) < _MOST_LOOP_LINES:
            self.loop_steps.append((float(step[1]) if step[1] else None, float(step[2])))
            self.add("loop_step", line.quote())

    def _end_filling(self, line: Line) -> None:
        since, now, self._filling_since = self._filling_since, _time_of(line.text), None
        self.add("shuffled", line.quote())
        if since and now and now >= since and len(self.shuffle_seconds) < _MOST_FILLS:
            self.shuffle_seconds.append(round(now - since + _SHUFFLE_SILENCE_SECONDS, 3))


def _time_of(text: str) -> float | None:
    """Good only for differences, since a date comes with no zone."""
    if found := _UNIX.search(text):
        return float(found[1])
    found = _DATE.search(text)
    try:
        return datetime.fromisoformat(found[0]).replace(tzinfo=UTC).timestamp() if found else None
    except ValueError:
        return None
