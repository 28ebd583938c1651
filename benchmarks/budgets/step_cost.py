"""What timing every step costs a tiny model, in the process's CPU time over many short epochs."""

import itertools
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.budgets.dashboards.dashboard import NO_TELEMETRY, PEERS
from benchmarks.budgets.figures import Estimate, in_turns, judge
from fitscope.probe.journal import JournalWriter
from fitscope.probe.reporter import Reporter
from fitscope.probe.session import Session

_STEPS = 200
_ROUNDS = 200
_ROUNDS_FOR_PEERS = 8
_PLANTED = 0.02
_MOST_MICROSECONDS = 20


class _Trainer:
    def __init__(self, folder: Path) -> None:
        import keras

        self.keras, self._plain_fit = keras, keras.Model.fit
        self.journal = folder / "journal"
        Session(Reporter(JournalWriter(self.journal)), None).instrument(keras)
        layers = [keras.Input((11,)), keras.layers.Dense(16, "relu"), keras.layers.Dense(1)]
        self._model = keras.Sequential(layers)
        self._model.compile("adam", "mse")
        self._x = np.random.default_rng(0).random((10 * _STEPS, 11), "float32")

    def probed(self) -> float:
        return self._step_seconds(self.keras.Model.fit, [])

    def plain(self, *callbacks: Any) -> float:
        return self._step_seconds(self._plain_fit, [*callbacks])

    def slowed(self, seconds: float) -> float:
        step = self._model.train_function

        def slow_step(iterator: Any) -> Any:
            until = time.perf_counter() + seconds
            while time.perf_counter() < until:
                pass
            return step(iterator)

        vars(self._model)["train_function"] = slow_step
        try:
            return self.plain()
        finally:
            vars(self._model)["train_function"] = step

    def _step_seconds(self, fit: Callable[..., Any], callbacks: list[Any]) -> float:
        marks: list[float] = []

        def mark(*_: object) -> None:
            marks.append(time.process_time())

        # Not LambdaCallback, whose hooks for each step would make Keras wait for the device.
        hooks = {"on_epoch_begin": mark, "on_epoch_end": mark}
        clock = type("Clock", (self.keras.callbacks.Callback,), hooks)()
        fit(self._model, self._x, self._x[:, :1], 10, verbose=0, callbacks=[*callbacks, clock])
        return (marks[1] - marks[0]) / _STEPS


@contextmanager
def _peer_callbacks(keras: Any, folder: Path) -> Iterator[dict[str, Any]]:
    """Each logs a step's time and loss, in the process that trains."""
    os.environ.update(NO_TELEMETRY, TRACKIO_DIR=str(folder), MLFLOW_MODEL_CATALOG_URI="")
    for peer in ("trackio", "mlflow"):
        sys.path.extend(map(str, (PEERS / peer).glob("lib/*/site-packages")))
    import mlflow
    import tensorflow as tf
    import trackio

    trackio.init("benchmark", auto_log_gpu=False, auto_log_cpu=False, embed=False)
    mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
    mlflow.start_run()
    writer = tf.summary.create_file_writer(str(folder), max_queue=1000)

    def to_tensorboard(values: dict[str, float], step: int) -> None:
        with writer.as_default():
            for name, value in values.items():
                tf.summary.scalar(name, value, step)

    def callback(log: Callable[[dict[str, float], int], object]) -> Any:
        steps = itertools.count()

        def on_train_batch_end(_self: object, _batch: int, logs: dict[str, float]) -> None:
            log({"time": time.perf_counter(), "loss": float(logs["loss"])}, next(steps))

        return type(
            "Log", (keras.callbacks.Callback,), {"on_train_batch_end": on_train_batch_end}
        )()

    yield {
        "Trackio": callback(trackio.log),
        "TensorBoard": callback(to_tensorboard),
        "MLflow": callback(lambda values, step: mlflow.log_metrics(values, step)),
    }
    mlflow.end_run()  # Or each would write at exit, when the folder is gone.
    trackio.finish()


def _extra_microseconds(slower: list[float], plain: list[float]) -> Estimate:
    """A trimmed mean, since a disturbed epoch is slow by far more than any cost here."""
    gaps, mean = 1e6 * np.subtract(slower, plain), partial(stats.trim_mean, proportiontocut=0.2)
    interval = stats.bootstrap([gaps], mean, method="percentile", rng=0).confidence_interval
    return Estimate(float(mean(gaps)), *interval)


def measure(folder: Path) -> list[str]:
    trainer = _Trainer(folder)
    trainer.probed()
    planted = _PLANTED * median(trainer.plain() for _ in range(9))
    ways = {"probed": trainer.probed, "plain": trainer.plain}
    seconds = in_turns(ways | {"planted": partial(trainer.slowed, planted)}, _ROUNDS)
    if (epochs := trainer.journal.read_text().count('"type":"epoch"')) != 1 + _ROUNDS:
        raise RuntimeError(f"The probe recorded {epochs} epochs.")
    print(f"A plain step takes {median(seconds['plain']) * 1e6:.0f} µs of CPU")
    seen = _extra_microseconds(seconds["planted"], seconds["plain"])
    misses = judge(f"a planted 2%, {planted * 1e6:.0f} µs, is seen", seen, seen.low > 0)
    cost = _extra_microseconds(seconds["probed"], seconds["plain"])
    misses += judge("at most 20 µs a step", cost, cost.value <= _MOST_MICROSECONDS)
    with _peer_callbacks(trainer.keras, folder) as callbacks:
        for name, callback in callbacks.items():
            ways = {"logged": partial(trainer.plain, callback), "plain": trainer.plain}
            extra = _extra_microseconds(*in_turns(ways, _ROUNDS_FOR_PEERS).values())
            print(f"{name} adds {extra} µs a step", flush=True)
    return misses
