"""Trains each model named in the arguments for an epoch. `NAME:grouped` hides its batches' size."""

import sys

import keras
import numpy as np
import tensorflow as tf

from fitscope.probe.capacity import counting_meter

counting_meter._MOST_COUNTS = 100
layers = keras.layers


class Products(layers.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def build(self, shape):
        self.kernel = self.add_weight(name="kernel", shape=(shape[-1], shape[-1]))

    def call(self, x):
        return self.function(x, self.kernel)

    def compute_output_shape(self, shape):
        return shape


def until_small(x, kernel):
    return tf.while_loop(lambda x: tf.reduce_max(x) > 9, lambda x: [x @ kernel / 9], [x])[0]


def some_rows(x, kernel):
    return x + tf.reduce_sum(tf.boolean_mask(x, x[:, 0] > 0) @ kernel)


def doubled(x, kernel):
    return x + tf.reduce_sum(tf.concat([x, x], 0) @ kernel)


def attention(x):
    return layers.MultiHeadAttention(2, 3)(x, x)


MODELS = {
    "dense": ((3,), lambda: [layers.Dense(5), layers.Dropout(0.1), layers.Dense(2)]),
    "convolutions": (
        (9, 9, 2),
        lambda: [
            layers.Conv2D(4, 3, strides=2),
            layers.DepthwiseConv2D(3, padding="same", depth_multiplier=2),
            layers.Conv2D(3, 2, dilation_rate=2),
            layers.Flatten(),
        ],
    ),
    "recurrent": (
        (7, 3),
        lambda: [
            layers.Bidirectional(layers.LSTM(5, return_sequences=True)),
            layers.TimeDistributed(layers.Dense(2)),
        ],
    ),
    "attention": ((7, 4), lambda: [layers.Dense(4), attention]),
    "doubled": ((3,), lambda: [Products(doubled)]),
    "until_small": ((3,), lambda: [Products(until_small)]),
    "some_rows": ((3,), lambda: [Products(some_rows)]),
}

for argument in sys.argv[1:]:
    name, _, way = argument.partition(":")
    shape, make_layers = MODELS[name]
    outputs = inputs = keras.Input(shape)
    for layer in make_layers():
        outputs = layer(outputs)
    model = keras.Model(inputs, outputs)
    model.compile("sgd", "mse", steps_per_execution=2 if way else 1)
    rows = 20 if way else 16
    model.fit(np.ones((rows, *shape)), np.ones((rows, *outputs.shape[1:])), 8, verbose=0)
