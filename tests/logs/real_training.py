"""Trains at each verbosity, and writes what a callback saw of each epoch to the file named."""

import json
import sys
import time

import keras
import numpy as np

seen = []


class Clock(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        self.began = time.monotonic()

    def on_train_batch_begin(self, batch, logs=None):
        time.sleep(0.02)

    def on_epoch_end(self, epoch, logs=None):
        seconds = time.monotonic() - self.began
        seen.append({"epoch": epoch + 1, "seconds": seconds, "val_loss": logs["val_loss"]})


x = np.random.default_rng(0).random((320, 4), dtype="float32")
y = x.sum(axis=1)
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
for verbose in (1, 2):
    model.fit(x, y, epochs=2, validation_split=0.2, verbose=verbose, callbacks=[Clock()])
    model.evaluate(x[:256], y[:256], verbose=verbose)
    model.predict(x[:256], verbose=verbose)
with open(sys.argv[1], "w") as file:
    json.dump(seen, file)
