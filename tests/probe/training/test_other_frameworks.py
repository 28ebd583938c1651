"""Overrides, trials and marked loops in environments that have nothing of fitscope installed."""

import pytest

from tests.probe.harness import BOOT, PRELUDE, Process, runs_in, write_spec
from tests.probe.overrides.test_settings import ALL_SETTINGS, environment, resolved
from tests.probe.overrides.test_trials import users_files
from tests.probe.quick.test_quick import LONG_EPOCHS, assert_long_epochs_were_projected
from tests.support.environments import other_python

KERAS_2_OVERRIDDEN = """
import fitscope
images = keras.preprocessing.image.ImageDataGenerator().flow(x.reshape(-1, 2, 2, 1), y, 8)
flat = keras.Sequential([keras.Input((2, 2, 1)), keras.layers.Flatten(), keras.layers.Dense(1)])
flat.compile("sgd", "mse")
model.fit(x, y, 8, callbacks=[fitscope.Callback()])
model.fit(rows.batch(8).prefetch(1))
flat.fit(images)
model.fit((x[i : i + 10], y[i : i + 10]) for i in range(0, 100, 10))
"""
KERAS_2_TRIAL = """
model.fit(x, y, epochs=2, callbacks=[keras.callbacks.BackupAndRestore("backup")])
open("after", "w")
"""
WANTS_TORCH = """
import os
os.environ["KERAS_BACKEND"] = "torch"
import keras, numpy as np, time
x, y = np.ones((10, 4), "float32"), np.ones((10, 1), "float32")
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
model.compile("sgd", "mse", jit_compile=False)
"""
INTERRUPTED = """
import fitscope, keras, numpy as np
model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
class Stop(keras.callbacks.Callback):
    def on_train_batch_begin(self, batch, logs=None):
        raise KeyboardInterrupt
callback = fitscope.Callback()
try:
    model.fit(np.ones((4, 1)), np.ones((4, 1)), verbose=0, callbacks=[callback, Stop()])
except KeyboardInterrupt:
    print(isinstance(callback, keras.callbacks.Callback), "evaluate" in vars(model))
"""
JAX_LOOP = """
import fitscope, jax, numpy as np, time
step = jax.jit(lambda weights, batch: weights + batch.sum())
weights = jax.numpy.zeros(())
with fitscope.record() as run:
    for epoch in run.epochs(2):
        for batch in epoch.steps(np.ones((5, 8, 2))):
            weights = step(weights, batch)
        epoch.log(total=weights)
    with run.epoch() as epoch:
        for _ in range(3):
            with epoch.step():
                weights = step(weights, batch)
            time.sleep(0.2)
"""


def run_in(name, folder, source, **spec):
    spec = write_spec(folder, source, **spec)
    return Process(folder, [BOOT, "spec.json"], spec["journal"], other_python(name)).outcome()


def test_overrides_take_effect_in_keras_2_or_fail(tmp_path):
    overrides = {"batch_size": 15, "epochs": 2}
    outcome = run_in("keras2", tmp_path, PRELUDE + KERAS_2_OVERRIDDEN, overrides=overrides)
    seen = [(epoch.fit, epoch.batch_size, epoch.samples) for epoch in outcome.of("epoch")]
    assert seen == [(fit, 15, 100) for fit in (1, 1, 2, 2, 3, 3)], outcome.stderr
    assert (outcome.code, outcome.failure.kind) == (1, "override_failed")
    assert "batches of 10 (generator)" in outcome.failure.message
    assert "is not recorded" not in outcome.stderr


def test_a_trial_in_keras_2_leaves_a_backup_alone(tmp_path, tmp_path_factory):
    before, scratch = users_files(tmp_path), tmp_path_factory.mktemp("scratch")
    outcome = run_in("keras2", tmp_path, PRELUDE + KERAS_2_TRIAL, trial=True, scratch=str(scratch))
    assert (outcome.code, len(outcome.of("epoch"))) == (0, 2), outcome.stderr
    assert users_files(tmp_path) == before
    assert list(scratch.glob("backup-*"))


@pytest.mark.parametrize(("name", "backend"), [("keras2", "tensorflow"), ("jax", "jax")])
def test_settings_and_quick_trials_work_there_too(tmp_path, name, backend):
    overrides = {**ALL_SETTINGS, "backend": backend, "quick": True}
    outcome = run_in(name, tmp_path, WANTS_TORCH + LONG_EPOCHS, overrides=overrides)
    assert_long_epochs_were_projected(outcome)
    assert set(outcome.applied) == set(overrides)
    assert resolved(outcome) == ("mixed_float16", True, 2)
    assert "with loss scaling" in outcome.applied["precision"]
    found = environment(outcome)
    assert (found["backend"], found["threads"]["intra_op"]) == (backend, 3)


@pytest.mark.parametrize(("name", "backend"), [("keras2", "tensorflow"), ("jax", "jax")])
def test_the_callback_sees_an_interrupt_at_once(tmp_path, name, backend):
    variables = {"KERAS_BACKEND": backend, "PYTHONPATH": str(BOOT.parents[2])}
    variables |= {"python": other_python(name), "FITSCOPE_HOME": str(tmp_path)}
    outcome = Process(tmp_path, ["-c", INTERRUPTED], **variables).outcome()
    (run,) = runs_in(tmp_path)
    assert (outcome.stdout, run.events[-1].message) == ("True False\n", "KeyboardInterrupt")


def test_a_jax_loop_is_recorded_without_keras(tmp_path):
    outcome = run_in("jax", tmp_path, JAX_LOOP)
    seen = [(epoch.samples, epoch.metrics) for epoch in outcome.epochs_of(1)]
    assert seen == [(40, {"total": 80}), (40, {"total": 160})], outcome.stderr
    assert outcome.notices == []
    # The queued steps may have run, or been waited for, outside their marks.
    (unclear,) = outcome.epochs_of(2)
    assert (unclear.step_median_seconds, unclear.breakdown.step_seconds) == (None, None)
