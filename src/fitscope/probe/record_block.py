"""`fitscope.record`: one run for a block of code, with its fits, calls and hand-written loops."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Generator, Iterable, Iterator
from typing import Any

from fitscope.probe.frames import KERAS_PACKAGES
from fitscope.probe.import_hook import when_imported
from fitscope.probe.loops.loop_meter import LoopMeter
from fitscope.probe.loops.marked_epoch import MarkedEpoch, SizedIterable
from fitscope.probe.session import Session
from fitscope.probe.training.callback_fit import end_abandoned_fits
from fitscope.probe.unmarked.step_hooks import FRAMEWORKS
from fitscope.probe.unsupervised_run import UnsupervisedRun


@contextlib.contextmanager
def record(
    name: str | None = None,
    model: Any = None,
    *,
    tags: Iterable[str] | str = (),
    note: str | None = None,
) -> Iterator[Recording]:
    """Record the block as one run, or as part of the run that is already being recorded.

    `model` is the Keras model or PyTorch module that hand-written loops in the block train.
    """
    with _session(name, tags, note) as session:
        recording = Recording(session, model)
        try:
            yield recording
        finally:
            recording._end_loop()
        session.course.go_on()


class Recording:
    """Marks the epochs of hand-written loops. Keras' `fit` needs no marks."""

    def __init__(self, session: Session, model: Any) -> None:
        self.run_id = session.run_id
        self._session = session
        self._model = model
        self._loop: LoopMeter | None = None

    def epochs(self, count: int) -> SizedIterable[MarkedEpoch]:
        """Stands in for `range(count)`. Each loop over it is recorded as a fit of its own."""
        planned = len(range(count))
        return SizedIterable(lambda: self._epochs(planned), lambda: planned)

    @contextlib.contextmanager
    def epoch(self) -> Iterator[MarkedEpoch]:
        """Marks one epoch. Successive ones are recorded as one fit."""
        loop = self._loop
        if loop is None or loop.planned_epochs is not None:
            loop = self._begin_loop(None)
        meter = loop.begin_epoch()
        try:
            yield MarkedEpoch(meter)
        except BaseException:
            loop.end_epoch(meter, cut_short=True)
            raise
        loop.end_epoch(meter, cut_short=False)

    def _epochs(self, count: int) -> Generator[MarkedEpoch, None, None]:
        loop = self._begin_loop(count)
        try:
            for _ in range(count):
                meter = loop.begin_epoch()
                try:
                    yield MarkedEpoch(meter)
                except GeneratorExit:  # a `break` or an exception: nothing tells which
                    loop.end_epoch(meter, cut_short=not meter.finished_a_pass, may_be_raising=True)
                    raise
                loop.end_epoch(meter, cut_short=False)
                if loop.is_over:
                    break
        finally:
            loop.end()
        self._session.course.go_on()

    def _begin_loop(self, planned_epochs: int | None) -> LoopMeter:
        self._end_loop()
        self._loop = LoopMeter(self._session, self._model, planned_epochs)
        return self._loop

    def _end_loop(self) -> None:
        if self._loop is not None:
            self._loop.end()


@contextlib.contextmanager
def _session(name: Any, tags: Any, note: Any) -> Iterator[Session]:
    if Session.current is not None:
        Session.current.join(name, tags, note)
        yield Session.current
        return
    end_abandoned_fits()
    run = UnsupervisedRun(name, tags, note)
    session = Session.current = Session(
        run.reporter, run.id, calibration_folder=run.calibration_folder, sampler=run.sampler
    )
    failure = None
    try:
        _watch_for_keras()
        for package in KERAS_PACKAGES:
            session.instrument(sys.modules.get(package))
        for name in FRAMEWORKS:
            session.instrument_framework(sys.modules.get(name))
        yield session
        session.notice_if_untimed()
    except BaseException as error:
        failure = error
        raise
    finally:
        Session.current = None
        session.restore_keras()
        session.end()
        session.recorder.describe_environment(None)
        run.finish(failure)


@functools.cache
def _watch_for_keras() -> None:
    """For a block that imports Keras itself. Once, because a watcher stays for good."""

    def instrument(keras: Any) -> None:
        if Session.current is not None:
            Session.current.instrument(keras)

    def instrument_framework(library: Any) -> None:
        if Session.current is not None:
            Session.current.instrument_framework(library)

    for package in KERAS_PACKAGES:
        when_imported(package, instrument)
    for name in FRAMEWORKS:
        when_imported(name, instrument_framework)
