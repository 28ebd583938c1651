"""Trains once for each case named in the arguments, and prints what came of it, exactly."""

import copy
import hashlib
import json
import os
import pickle
import sys
import threading

import keras
import numpy as np

if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

KERAS_2 = keras.__version__.startswith("2.")
EXTRA_CALLBACKS = []
if os.environ.get("THROUGH_CALLBACK"):
    import fitscope

    EXTRA_CALLBACKS = [fitscope.Callback()]

ROWS, BATCH = 100, 16
X = np.random.default_rng(0).random((ROWS, 4), dtype="float32")
Y = (X.sum(axis=1, keepdims=True) > 2).astype("float32")


def build(model_class=keras.Model, **options):
    inputs = keras.Input((4,), name="features")
    model = model_class(inputs, keras.layers.Dense(1)(keras.layers.Dropout(0.1)(inputs)))
    model.compile("sgd", "mse", **options)
    return model


def fit(model, *data, callbacks=(), **options):
    callbacks = [*EXTRA_CALLBACKS, *callbacks, NoteDispatch()]
    model.fit(*data, callbacks=callbacks, **{"epochs": 2, "verbose": 0, **options})
    return model


def fit_sequence(**workers):
    if KERAS_2:
        return fit(build(), Batches(), shuffle=False, **workers)
    return fit(build(), Batches(**workers), shuffle=False)


def rows():
    return tf.data.Dataset.from_tensor_slices((X, Y))


def batches():
    for start in range(0, ROWS, BATCH):
        yield X[start : start + BATCH], Y[start : start + BATCH]


def endless():
    while True:
        yield from batches()


class Batches(keras.utils.Sequence):
    def __len__(self):
        return 7

    def __getitem__(self, index):
        return list(batches())[index]


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(1)

    def call(self, inputs):
        return self.dense(inputs["a"] + inputs["b"])


class OwnStep(keras.Model):
    def compile(self, optimizer, loss, **options):
        super().compile(**options)
        self.own_optimizer = keras.optimizers.SGD()

    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((self(data[0], training=True) - data[1]) ** 2)
        weights = self.trainable_weights
        self.own_optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return {"loss": loss}


class OwnCompile(keras.Model):
    def compile(self, *_, rate=0.05):
        super().compile(optimizer=keras.optimizers.Adam(rate), loss="mae")


class NoteDispatch(keras.callbacks.Callback):
    """Keras calls the hooks of batches on other threads, unless a callback prevents that."""

    async_safe = True
    asynchronous = None
    calls = 0

    def on_train_batch_end(self, batch, logs=None):
        NoteDispatch.asynchronous = threading.current_thread() is not threading.main_thread()
        NoteDispatch.calls += 1


class StopInSecondEpoch(keras.callbacks.Callback):
    steps = 0

    def on_train_batch_end(self, batch, logs=None):
        self.steps += 1
        self.model.stop_training = self.steps == 10


class Meddler(keras.callbacks.Callback):
    """Does with the model, in the middle of its fit, everything that callbacks do."""

    def on_epoch_end(self, epoch, logs=None):
        self.model.train_on_batch(X[:BATCH], Y[:BATCH])
        logs["extra"] = self.model.evaluate(X, Y, batch_size=ROWS, verbose=0)
        copy.deepcopy(self.model)
        pickle.dumps([self, *EXTRA_CALLBACKS])


def arrays():
    options = {"validation_split": 0.2, "validation_freq": 2, "class_weight": {0: 1.0, 1: 3.0}}
    return fit(build(), X, Y, batch_size=BATCH, **options)


def subclassed_with_dicts():
    model = Subclassed()
    model.compile("sgd", "mse")
    return fit(model, {"a": X, "b": X}, Y, BATCH, sample_weight=X[:, 0])


def data_frames():
    import pandas as pd

    return fit(build(), pd.DataFrame(X), pd.Series(Y[:, 0]), BATCH)


def images():
    augment = tf.keras.preprocessing.image.ImageDataGenerator(horizontal_flip=True)
    layers = [keras.Input((2, 2, 1)), keras.layers.Flatten(), keras.layers.Dense(1)]
    model = keras.Sequential(layers)
    model.compile("sgd", "mse")
    flow = augment.flow(X.reshape(-1, 2, 2, 1), Y, BATCH, seed=0)
    return fit(model, flow, shuffle=False, **({"workers": 0} if KERAS_2 else {}))


def data_loader():
    import torch

    data = torch.utils.data.TensorDataset(torch.from_numpy(X), torch.from_numpy(Y))
    return fit(build(), torch.utils.data.DataLoader(data, BATCH, shuffle=True))


def own_compile():
    return fit(build(OwnCompile), X, Y, BATCH)


def two_fits():
    return fit(fit(build(), X, Y, BATCH, epochs=1), X, Y, BATCH, initial_epoch=1)


def early_stopping():
    stop = keras.callbacks.EarlyStopping("loss", min_delta=100, restore_best_weights=True)
    return fit(build(), X, Y, BATCH, epochs=5, callbacks=[stop])


def finite_generator():
    return fit(build(), batches(), epochs=1)


def dataset():
    return fit(build(), rows().shuffle(ROWS).batch(BATCH), validation_data=rows().batch(50))


def unknown_length():
    return fit(build(), rows().filter(lambda x, y: True).batch(BATCH))


def py_dataset_with_workers():
    return fit_sequence(workers=2)


def py_dataset_with_processes():
    return fit_sequence(workers=2, use_multiprocessing=True)


def generator():
    return fit(build(), endless(), steps_per_epoch=7)


def runs_out():
    return fit(build(), batches(), steps_per_epoch=5)


def grouped_steps():
    return fit(build(steps_per_execution=4), X, Y, BATCH, validation_data=(X, Y))


def grouped_unknown_length():
    return fit(build(steps_per_execution=4), rows().filter(lambda x, y: True).batch(BATCH))


def own_step():
    return fit(build(OwnStep), X, Y, BATCH)


def grouped_own_step():
    return fit(build(OwnStep, steps_per_execution=4), X, Y, BATCH)


def eager():
    return fit(build(run_eagerly=True), X, Y, BATCH)


def xla():
    return fit(build(jit_compile=True), X, Y, BATCH)


def mirrored():
    with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
        model = build()
    return fit(model, X, Y, BATCH)


def stopped():
    return fit(build(), X, Y, BATCH, epochs=5, callbacks=[StopInSecondEpoch()])


def meddled():
    return fit(build(), X, Y, BATCH, callbacks=[Meddler()])


if __name__ == "__main__":
    for case in sys.argv[1:]:
        keras.utils.set_random_seed(0)
        NoteDispatch.calls = 0
        trained = globals()[case]()
        weights = b"".join(weight.tobytes() for weight in trained.get_weights())
        optimizer = getattr(trained, "own_optimizer", trained.optimizer)
        updates = int(optimizer.iterations.numpy())
        if KERAS_2 and case in ("unknown_length", "finite_generator", "runs_out"):
            updates = NoteDispatch.calls  # its optimizer also counts the step that found no data
        result = {
            "weights": hashlib.sha256(weights).hexdigest(),
            "updates": updates,
            "history": trained.history.history,
            "attributes": sorted(vars(trained)),
            "train_function": trained.train_function.__module__,
            "asynchronous": NoteDispatch.asynchronous,
        }
        print(json.dumps({case: result}))
