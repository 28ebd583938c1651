"""What every case starts with. It is run as source, and never imported."""

import time

import keras
import numpy as np
import tensorflow as tf
from keras import layers

rng = np.random.default_rng(0)


def table(rows, columns=256):
    x = rng.normal(size=(rows, columns)).astype("float32")
    return x, np.tanh(x[:, :8].sum(1, keepdims=True))


def images(count, side=32):
    x = rng.random((count, side, side, 3), dtype="float32")
    return x, x.mean((1, 2, 3))[:, None]


def sequences(count, length=30):
    x = rng.normal(size=(count, length, 8)).astype("float32")
    return x, x[:, -1, :1]


def stack(shape, *hidden, **compiling):
    model = keras.Sequential([keras.Input(shape), *hidden, layers.Dense(1, dtype="float32")])
    model.compile("adam", "mse", **compiling)
    return model


def mlp(width=512, depth=3, columns=256, **compiling):
    hidden = [layers.Dense(width, activation="relu") for _ in range(depth)]
    return stack((columns,), *hidden, **compiling)


def convnet(side=32, **compiling):
    hidden = [
        layers.Conv2D(filters, 3, strides=n, activation="relu") for filters, n in ((32, 1), (64, 2))
    ]
    return stack((side, side, 3), *hidden, layers.GlobalAveragePooling2D(), **compiling)


class Batches(keras.utils.PyDataset):
    def __init__(self, data, size, delay=0.0, **options):
        super().__init__(**options)
        self.data, self.size, self.delay = data, size, delay

    def __len__(self):
        return len(self.data[0]) // self.size

    def __getitem__(self, index):
        time.sleep(self.delay)
        return tuple(each[index * self.size : (index + 1) * self.size] for each in self.data)


def forever(data, size):
    while True:
        yield from (Batches(data, size)[index] for index in range(len(data[0]) // size))


def dataset(data):
    return tf.data.Dataset.from_tensor_slices(data)
