"""Adds up py-spy's samples by line and by activity, in memory that does not grow."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from fitscope.local.attach import activities
from fitscope.local.attach.activities import Call, Named
from fitscope.local.attach.code_files import CodeFiles
from fitscope.local.attach.spy import Frames, Window
from fitscope.local.attach.target import Target
from fitscope.probe.lines.stacks import DEEPEST, Stack, name_library, waits_for_processes
from fitscope.probe.lines.tally import Tally
from fitscope.probe.places import Place

_MOST_ACTIVITIES = 200
_MOST_PLACES = 500
_MOST_FILES = 200
_MOST_REMEMBERED = 2000
_MOST_MEMORY_POINTS = 64
_NOTABLE_SHARE = 0.05
_ROOTS = ("<module>", "_run_module_as_main")
_HELPERS = ("loader", "mapped")
_IN_CHILDREN = (
    "It waited for other processes, whose lines cannot be seen. Their time is given to the line "
    "that waited."
)


class _Reading(NamedTuple):
    stack: Stack
    activities: list[Named]
    is_whole: bool
    """False where the process overtook the reading, and the outer frames were lost."""
    is_training: bool


@dataclass
class _Total:
    seconds: float = 0
    times: int = 0
    places: defaultdict[Place, float] = field(default_factory=lambda: defaultdict(float))


class Account:
    def __init__(self, target: Target) -> None:
        self.seconds = 0.0
        self.paths: dict[str, str] = {}
        """Of the user's files that were seen to run, by the names that places give them."""
        self.standing: tuple[Stack, ...] = ()
        """Where the script, and then any loader, stood throughout the latest window."""
        self._target, self._files = target, CodeFiles(target)
        self._read = lru_cache(_MOST_REMEMBERED)(self._reading_of)
        self._tally = Tally()
        self._totals: defaultdict[Named, _Total] = defaultdict(_Total)
        self._has_stepped = False
        self._latest: list[Named] = []
        self._unread_seconds = self._seconds_in_children = 0.0
        self._memory: list[tuple[float, int]] = []
        self._memory_interval = 1.0

    @property
    def has_trained(self) -> bool:
        return ("model", None) in self._totals

    def add(self, window: Window) -> None:
        threads = {
            name: [self._read(each) for each in stacks] for name, stacks in window.threads.items()
        }
        if not threads:
            return
        main = max(threads, key=lambda name: _likeness_to_main(name, threads[name]))
        # A failed sample is not shared out among the others, since those are of slower code.
        each = window.seconds / (max(len(taken) for taken in threads.values()) + window.unread)
        self.seconds += window.seconds
        own = threads.pop(main)
        self.standing = _find_standing(own, chain.from_iterable(threads.values()))
        for reading in own:
            self._add_own(reading, each)
        for reading in chain.from_iterable(threads.values()):
            if reading.stack.places:
                self._tally.add(reading.stack._replace(in_background=True), each, 0)
            if not reading.is_training:
                self._charge([e for e in reading.activities if e[0] in _HELPERS], reading, each)
        self._unread_seconds += each * window.unread

    def note_memory(self, seconds: float) -> None:
        """Keeps every other point when there are too many."""
        is_due = not self._memory or seconds >= self._memory[-1][0] + self._memory_interval
        if is_due and self.has_trained and (size := self._target.memory_bytes()):
            self._memory.append((round(seconds, 1), size))
            if len(self._memory) > _MOST_MEMORY_POINTS:
                del self._memory[1::2]
                self._memory_interval *= 2

    def profile_fields(self) -> dict[str, Any]:
        """Those of a `ScriptProfile`. The phases of the script, and its waiting, are unknown."""
        fields = self._tally.fields("unknown")
        for line in fields["lines"]:
            del line["phases"], line["waiting_seconds"]
        unseen = [_IN_CHILDREN] * (self._seconds_in_children > _NOTABLE_SHARE * self.seconds)
        if self._unread_seconds > _NOTABLE_SHARE * self.seconds:
            unseen.append(
                f"{self._unread_seconds / self.seconds:.0%} of the samples could not be read, "
                "because the process was not paused for them. That time is mostly in quick "
                "calls of Python functions, and is given to no line."
            )
        return fields | {"seconds": self.seconds, "phases": {}, "unseen": unseen}

    def watch_fields(self) -> dict[str, Any]:
        """Those of a `Watch`."""
        listed = []
        for (kind, name), total in sorted(self._totals.items(), key=lambda item: -item[1].seconds):
            place = max(total.places, key=total.places.__getitem__, default=None)
            figures = {"seconds": round(total.seconds, 3), "times": total.times}
            listed.append(
                {"kind": kind, "name": name, **figures, "place": place and place._asdict()}
            )
        return {"seconds": self.seconds, "activities": listed, "memory": self._memory}

    def _add_own(self, reading: _Reading, seconds: float) -> None:
        if not reading.is_whole:
            self._unread_seconds += seconds
            return
        self._tally.add(reading.stack, seconds, 0)
        self._seconds_in_children += seconds * waits_for_processes(reading.stack)
        doing = reading.activities
        self._has_stepped |= ("step", None) in doing and ("eager", None) not in doing
        if not self._has_stepped:  # A training's start traces many small functions.
            doing = [(kind, "first" if kind == "tracing" else name) for kind, name in doing]
        self._charge(doing, reading, seconds)
        # A stack that shows nothing may have lost its inner frames, so it ends no activity.
        if {kind for kind, _ in doing} - {"fit"}:
            for named in {*doing}.difference(self._latest) & self._totals.keys():
                self._totals[named].times += 1
            self._latest = doing

    def _charge(self, charged: list[Named], reading: _Reading, seconds: float) -> None:
        for named in charged:
            if named in self._totals or len(self._totals) < _MOST_ACTIVITIES:
                total = self._totals[named]
                total.seconds += seconds
                for place in reading.stack.places[-1:]:
                    if place in total.places or len(total.places) < _MOST_PLACES:
                        total.places[place] += seconds

    def _reading_of(self, frames: Frames) -> _Reading:
        places: list[Place] = []
        calls: list[Call] = []
        called: list[tuple[str, str]] = []
        for frame in frames:
            name, module = self._files.describe(frame.file)
            calls.append(Call(None if name else module, frame.name))
            if name:
                places.append(Place(name, frame.line, frame.function))
                called.clear()
                if len(self.paths) < _MOST_FILES:
                    self.paths.setdefault(name, str(self._target.seen_from_here(frame.file)))
            elif module:
                called.append((module, frame.name))
        del places[1:-DEEPEST]
        stack = Stack(tuple(places), name_library(called) if places else None, False)
        is_training = activities.is_training_thread(calls)
        found = activities.of_helper_thread(calls) or activities.of_training_thread(calls)
        is_whole = is_training or (bool(frames) and frames[0].function in _ROOTS)
        return _Reading(stack, found, is_whole, is_training)


def _find_standing(own: list[_Reading], others: Iterable[_Reading]) -> tuple[Stack, ...]:
    if not own or not own[0].stack.places or any(each != own[0] for each in own):
        return ()
    loaders = {e.stack for e in others if any(kind in _HELPERS for kind, _ in e.activities)}
    return () if len(loaders) > 1 else (own[0].stack, *(each for each in loaders if each.places))


def _likeness_to_main(name: str, readings: list[_Reading]) -> tuple[int, bool, int]:
    """The thread that trains counts as the script's own."""
    counts = Counter((each.is_training, each.is_whole) for each in readings)
    return counts[True, True], "MainThread" in name, counts[False, True]
