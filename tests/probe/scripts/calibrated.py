"""Trains under unusual global settings, and prints what calibrating could alter."""

import hashlib
import random

import keras
import numpy as np
import tensorflow as tf

tf.config.run_functions_eagerly(True)
scope = tf.distribute.OneDeviceStrategy("CPU:0").scope()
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
weights = b"".join(weight.tobytes() for weight in model.get_weights() + later.get_weights())
print(hashlib.sha256(weights).hexdigest())
named = [later, *later.layers, keras.Input((1,)), keras.optimizers.Adam(), keras.metrics.Mean()]
inputs = keras.Input((1,))
print([item.name for item in [*named, keras.Model(inputs, keras.layers.Dense(1)(inputs))]])
print(random.random(), np.random.rand(), keras.mixed_precision.global_policy().name)
print(float(tf.random.uniform(())), tf.config.functions_run_eagerly())
