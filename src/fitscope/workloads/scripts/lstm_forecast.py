"""LSTM motion forecast

Stacked LSTMs predict motion one step ahead, then forecast ten steps with one predict call each.
Training can be slower on a GPU than on a CPU, and the calls cost more than the model does.

Data: generated tracks of a point that swings along 3 axes, in windows of 20 steps.
"""

import statistics
import time
from typing import Literal

import keras
import numpy as np
from numpy.typing import NDArray

BATCH_SIZE = 32  # windows per training step
EPOCHS = 5  # the first is warm-up
FULL_SIZE = False  # 100,000 windows and 256 units a layer, instead of 4,000 and 64
ACTIVATION: Literal["tanh", "relu"] = "tanh"  # of the LSTMs; relu keeps them off the cuDNN kernel

_WINDOWS = 4_000
_FULL_WINDOWS = 100_000
_UNITS = 64
_FULL_UNITS = 256
_STEPS = 20
_AXES = 3
_HORIZON = 10
_TIMED_ROLLOUTS = 3


def generate(count: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return windows of noisy positions, and the position that follows each."""
    per_axis = (count, 1, _AXES)
    amplitude = np.random.uniform(0.5, 1.0, per_axis)
    frequency = np.random.uniform(0.1, 0.4, per_axis)
    phase = np.random.uniform(0.0, 2 * np.pi, per_axis)
    tracks = amplitude * np.sin(frequency * np.arange(_STEPS + 1)[:, None] + phase)
    tracks += np.random.normal(scale=0.01, size=tracks.shape)
    return tracks[:, :-1].astype(np.float32), tracks[:, -1].astype(np.float32)


def build_model() -> keras.Model:
    units = _FULL_UNITS if FULL_SIZE else _UNITS
    model = keras.Sequential(
        [
            keras.Input((_STEPS, _AXES)),
            keras.layers.Dense(units, activation="relu"),
            keras.layers.LSTM(units, activation=ACTIVATION, return_sequences=True),
            keras.layers.LSTM(units, activation=ACTIVATION),
            keras.layers.Dense(_AXES),
        ]
    )
    model.compile(optimizer="adam", loss="mse", metrics=["mae"])
    return model


def roll_out(model: keras.Model, window: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the positions that follow a window, feeding each prediction back in."""
    track = window
    for _ in range(_HORIZON):
        position = model.predict(track[None, -_STEPS:], verbose=0)
        track = np.concatenate([track, position])
    return track[-_HORIZON:]


def report_latency(model: keras.Model, window: NDArray[np.float32]) -> None:
    # The first call traces the graph, which a running application pays for only once.
    model.predict(window[None], verbose=0)
    durations = []
    for _ in range(_TIMED_ROLLOUTS):
        start = time.perf_counter()
        roll_out(model, window)
        durations.append(time.perf_counter() - start)
    milliseconds = 1000 * statistics.median(durations)
    print(
        f"Rollout of {_HORIZON} steps: {milliseconds:.0f} ms, "
        f"{milliseconds / _HORIZON:.1f} ms per predict call (median of {_TIMED_ROLLOUTS} rollouts)."
    )


def main() -> None:
    keras.utils.set_random_seed(0)
    count = _FULL_WINDOWS if FULL_SIZE else _WINDOWS
    x, y = generate(count + count // 10)
    print(f"Data: {count:,} generated windows of motion.")

    model = build_model()
    model.fit(
        x[:count],
        y[:count],
        batch_size=BATCH_SIZE,
        epochs=EPOCHS,
        validation_data=(x[count:], y[count:]),
        verbose=2,
    )
    report_latency(model, x[-1])


if __name__ == "__main__":
    main()
