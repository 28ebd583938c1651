"""Trains under the global settings in the arguments, and prints what calibrating could alter."""

import contextlib
import hashlib
import random
import sys

import keras
import numpy as np

scope = contextlib.nullcontext()
if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    tf.config.run_functions_eagerly("eager" in sys.argv)
    if "strategy" in sys.argv:
        scope = tf.distribute.OneDeviceStrategy("CPU:0").scope()
if "mixed" in sys.argv:
    keras.mixed_precision.set_global_policy("mixed_float16")
keras.utils.set_random_seed(0)
x = np.random.rand(16, 4).astype("float32")


def build():
    layers = [keras.layers.Dense(4), keras.layers.Dropout(0.5), keras.layers.Dense(4)]
    model = keras.Sequential([keras.Input((4,)), *layers])
    model.compile(keras.optimizers.SGD(), "mse", metrics=[keras.metrics.MeanAbsoluteError()])
    return model


with scope:
    model = build()
    model.fit(x, x, 8, verbose=0)
    later = build()
print(
    hashlib.sha256(
        b"".join(w.tobytes() for w in model.get_weights() + later.get_weights())
    ).hexdigest()
)
named = [later, *later.layers, keras.Input((1,)), keras.optimizers.Adam(), keras.metrics.Mean()]
inputs = keras.Input((1,))
print([item.name for item in [*named, keras.Model(inputs, keras.layers.Dense(1)(inputs))]])
print(random.random(), np.random.rand(), keras.mixed_precision.global_policy().name)
if keras.backend.backend() == "tensorflow":
    print(float(tf.random.uniform(())), tf.config.functions_run_eagerly())
