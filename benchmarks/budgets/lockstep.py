"""Trains tiny models a few steps each in turn, so that a machine's drift meets them all alike."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

STEPS = 200
_STEPS_A_TURN = 4

Way = Callable[["Trainer"], object]


class Trainer:
    def __init__(self, keras: Any) -> None:
        self.after_step: Callable[[], object] = lambda: None
        self._marks: list[float] = []

        def is_stopped(_model: object) -> bool:
            self.after_step()
            return False

        # Keras reads this after each step. A callback's hook would change what is measured.
        attributes = {"stop_training": property(is_stopped, lambda *_: None)}
        layers = [keras.Input((11,)), keras.layers.Dense(16, "relu"), keras.layers.Dense(1)]
        self.model = type("Tiny", (keras.Sequential,), attributes)(layers)
        self.model.compile("adam", "mse")
        hooks = dict.fromkeys(("on_epoch_begin", "on_epoch_end"), self._mark)
        self._clock = type("Clock", (keras.callbacks.Callback,), hooks)()
        self._x = np.random.default_rng(0).random((10 * STEPS, 11), "float32")

    def train(self, fit: Callable[..., Any], callback: Any = None) -> None:
        self._marks.clear()
        x, listed = self._x, [callback, self._clock] if callback else [self._clock]
        fit(self.model, x, x[:, :1], 10, verbose=0, callbacks=listed)

    @property
    def step_seconds(self) -> float:
        """Of the training thread's CPU time, over the last epoch."""
        return (self._marks[1] - self._marks[0]) / STEPS

    def _mark(self, *_: object) -> None:
        self._marks.append(time.thread_time())


def in_lockstep(ways: Sequence[Way], trainers: Sequence[Trainer]) -> list[float]:
    """One epoch of each. Only one thread runs at a time."""
    turns = [threading.Semaphore(number == 0) for number in range(len(ways))]

    def take_part(number: int) -> float:
        trainer, steps = trainers[number], iter(range(1, STEPS + 1))
        own, following = turns[number], turns[(number + 1) % len(turns)]

        def pass_on() -> None:
            if next(steps, 1) % _STEPS_A_TURN == 0:
                following.release()
                own.acquire()

        trainer.after_step = pass_on
        own.acquire()
        try:
            ways[number](trainer)
        finally:
            following.release(STEPS)  # Enough to finish on, should this one have failed.
        return trainer.step_seconds

    with ThreadPoolExecutor(len(ways)) as pool:
        return list(pool.map(take_part, range(len(ways))))
