"""Samples a script from its first line to its exit, and reports its profile as it grows."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from time import perf_counter
from types import FrameType
from typing import Any

from fitscope.probe.lines.phases import Phases
from fitscope.probe.lines.prompt_turns import PromptTurns
from fitscope.probe.lines.sources import Sources
from fitscope.probe.lines.stacks import StackReader, waits_for_processes
from fitscope.probe.lines.tally import Tally
from fitscope.probe.lines.user_files import ImportedModules
from fitscope.probe.places import NAMED_FILES
from fitscope.probe.reporting.reporter import Reporter
from fitscope.probe.ticker import Tick, Ticker

_SHORTEST_INTERVAL_SECONDS, _LONGEST_INTERVAL_SECONDS = 0.01, 0.1
_SAMPLES_FOR_ITS_AGE = 500
_FIRST_REPORT_SECONDS, _RAREST_REPORT_SECONDS = 3.0, 3600.0
_REPORT_SHARE_OF_AGE = 0.1
_LINES_WITH_TEXT = 60
_NOTABLE_SHARE = 0.05
_FAILURE = "The script's lines were not timed to its end"
_TRACED = "A debugger or tracer was active. It slows Python lines, so their times are too high."
_IN_CHILDREN = (
    "The script waited for other processes, whose lines cannot be seen. Their time is given to the "
    "line that waited."
)


class ScriptSampler:
    """Make it on the script's own thread. Its methods never raise."""

    def __init__(self, reporter: Reporter) -> None:
        self.watch: Callable[[FrameType], None] | None = None
        """Shown the script's innermost frame at each sample."""
        self._reporter = reporter
        self.sources = Sources(reporter)
        self._thread = threading.get_ident()
        self._lock = threading.RLock()
        self._stacks, self._tally, self._phases = StackReader(), Tally(), Phases()
        self._turns, self._modules = PromptTurns(), ImportedModules()
        self._began = perf_counter()
        self._report_due = self._began + _FIRST_REPORT_SECONDS
        self._seconds_in_children = 0.0
        self._has_news = self._is_stopped = False
        NAMED_FILES.clear()  # a notebook makes many runs, and each keeps only the files that it ran
        reporter.listeners.append(self._follow)
        self._ticker = Ticker(self._sample, self._interval, self._give_up)

    def report(self) -> None:
        if self._reporter.in_own_process:  # the lock may have been held at the fork
            with self._reporter.guard(_FAILURE), self._lock:
                if self._has_news:
                    self._has_news = False
                    self._send(self._tally.fields(self._phases.current))

    def settle(self, *, as_warm_up: bool = False) -> None:
        """Outside a training, gives the recent samples their phase now.

        A hand-written loop is recognised only after its first step, which is its warm-up.
        """
        with self._lock:
            if (phase := self._phases.current) in ("preparation", "after"):
                self._tally.assign_recent("warmup" if as_warm_up else phase)

    def stop(self) -> None:
        if self._reporter.in_own_process:
            with self._lock:
                self._is_stopped = True
                self._ticker.stop()
                self._turns.restore()
            self.report()

    def _interval(self) -> float:
        wanted = (perf_counter() - self._began) / _SAMPLES_FOR_ITS_AGE
        return min(max(wanted, _SHORTEST_INTERVAL_SECONDS), _LONGEST_INTERVAL_SECONDS)

    def _sample(self, tick: Tick) -> None:
        own = tick.frames.pop(self._thread, None)
        stack = own and self._stacks.read(own, in_background=False)
        others = [self._stacks.read(frame, in_background=True) for frame in tick.frames.values()]
        now = perf_counter()
        with self._lock:
            if self._is_stopped:
                return
            self._turns.adjust(tick.frames, now, wanted=not self._phases.is_in_fit)
            if stack is None:
                return
            self._has_news = True
            self._tally.add(stack, tick.seconds, tick.idle_seconds)
            self._seconds_in_children += tick.idle_seconds * waits_for_processes(stack)
            for other in others:
                if other is not None and other.places:
                    self._tally.add(other, tick.seconds, 0.0)
        if own is not None and (watch := self.watch) is not None:
            watch(own)
        for path in list(NAMED_FILES.values()):  # now, before the file can change
            self.sources.text_of(path)
        if now >= self._report_due:
            pause = max(_FIRST_REPORT_SECONDS, _REPORT_SHARE_OF_AGE * (now - self._began))
            self._report_due = now + min(pause, _RAREST_REPORT_SECONDS)
            self.report()

    def _follow(self, event_type: str, fields: Mapping[str, Any]) -> None:
        if event_type in ("fit", "epoch", "fit_end"):
            with self._lock:
                if ended := self._phases.follow(event_type, fields):
                    self._tally.assign_recent(ended)
                if self._phases.is_in_fit:
                    self._turns.restore()

    def _send(self, fields: dict[str, Any]) -> None:
        # Also the modules that no sample met, since a comparison shows what changed in them.
        paths = dict(NAMED_FILES)
        paths |= {each.name: each.path for each in self._modules if each.name not in paths}
        for name, path in paths.items():
            self.sources.send(name, path)
        self.sources.add_texts(fields["lines"][:_LINES_WITH_TEXT], paths)
        in_children = self._seconds_in_children > _NOTABLE_SHARE * fields["seconds"]
        unseen = [_TRACED] * self._stacks.is_traced + [_IN_CHILDREN] * in_children
        self._reporter.write("script_profile", **fields, unseen=unseen)

    def _give_up(self, error: Exception) -> None:
        self._turns.restore()
        self._reporter.broke(_FAILURE, error)
