"""The cases. Their answers are known from how each was written, and are model-labelled."""

from typing import NamedTuple


class Case(NamedTuple):
    first: str | None
    """The finding that must come first. None: there may be no problem."""
    source: str
    note: str | None = None
    """A note that it must have."""
    rivals: int = 0
    """Busy processes to run beside it."""


_FIT = "mlp(%s).fit(*table(20480), batch_size=1024, epochs=4, verbose=2%s)"

CASES = {
    "healthy-mlp": Case(None, _FIT % ("", "")),
    "healthy-mlp-at-a-modest-batch": Case(
        None, "mlp().fit(*table(20480), batch_size=256, epochs=4, verbose=2)"
    ),
    "healthy-small-batch-of-images": Case(
        None, "convnet(128).fit(*images(160, 128), batch_size=8, epochs=4, verbose=2)"
    ),
    "healthy-hidden-loader": Case(
        None, "convnet().fit(Batches(images(3072), 256, 0.02), epochs=4, verbose=2)"
    ),
    "healthy-loader-with-workers": Case(
        None, "convnet().fit(Batches(images(4096), 128, 0.04, workers=8), epochs=4, verbose=2)"
    ),
    "healthy-usual-validation": Case(None, _FIT % ("", ", validation_split=0.2")),
    "healthy-one-compilation": Case(None, _FIT % ("jit_compile=True", "")),
    "healthy-float64-arrays": Case(
        None,
        "x, y = table(20480)\n"
        "mlp().fit(x.astype(float), y.astype(float), batch_size=1024, epochs=4)",
    ),
    "healthy-shuffled-pipeline": Case(
        None,
        "rows = dataset(images(2048)).shuffle(2048).map(lambda x, y: (x * 2, y)).batch(128)\n"
        "convnet().fit(rows, epochs=4, verbose=2)",
    ),
    "healthy-few-predictions": Case(
        None,
        "model, (x, y) = mlp(), table(20480)\nmodel.fit(x, y, batch_size=1024, epochs=4)\n"
        "for _ in range(12): model.predict(x, batch_size=2048, verbose=0)",
    ),
    "healthy-lstm-with-dropout": Case(
        None,
        "model = stack((30, 8), layers.LSTM(128, dropout=0.2))\n"
        "model.fit(*sequences(2048), batch_size=256, epochs=4)",
    ),
    "input-python-loop": Case(
        "input-bound",
        """
def augment(x):
    for image in x:
        for row in [*range(32)] * 3:
            image[row] = np.roll(image[row], 1, 0) * np.float32(rng.random())
    return x
data = ((augment(x.copy()), y) for x, y in forever(images(1024), 128))
convnet().fit(data, steps_per_epoch=12, epochs=4, verbose=2)""",
    ),
    "input-py-function": Case(
        "input-bound",
        """
def read(x):
    time.sleep(0.001)
    return x
load = lambda x, y: (tf.ensure_shape(tf.numpy_function(read, [x], tf.float32), x.shape), y)
convnet().fit(dataset(images(1024)).map(load).batch(64), epochs=4, verbose=2)""",
    ),
    "input-heavy-map": Case(
        "input-bound",
        """
def blur(x, y):
    large = tf.image.resize(x, (256, 256), "bicubic")
    return tf.image.resize(large, (32, 32), antialias=True), y
convnet().fit(dataset(images(768)).map(blur).batch(64), epochs=4, verbose=2)""",
    ),
    "input-inside-the-graph": Case(
        "input-bound",
        "mlp(steps_per_execution=4).fit(Batches(table(6144), 256, 0.1), epochs=4, verbose=2)",
    ),
    "input-in-a-long-first-epoch": Case(
        "input-bound", "convnet().fit(Batches(images(4096), 64, 0.1), epochs=1, verbose=2)"
    ),
    "shuffle-after-decoding": Case(
        "shuffle-buffer",
        """
def decode(x, y):
    return tf.image.resize(tf.image.resize(x, (160, 160), "bicubic"), (32, 32)), y
convnet().fit(dataset(images(1536)).map(decode).shuffle(5000).batch(128), epochs=4, verbose=2)""",
    ),
    "small-batch-of-32": Case(
        "small-batch", "mlp(16, 2, 12).fit(*table(16000, 12), batch_size=32, epochs=4)"
    ),
    "small-batch-recurrent": Case(
        "small-batch",
        "stack((30, 8), layers.GRU(16)).fit(*sequences(600), batch_size=4, epochs=4, verbose=2)",
    ),
    "small-batch-large-weights": Case(
        "small-batch", "mlp(1024).fit(*table(160), batch_size=2, epochs=4, verbose=2)"
    ),
    "out-of-data": Case(
        "out-of-data",
        "mlp().fit(dataset(table(20480)).batch(1024), steps_per_epoch=15, epochs=6, verbose=2)",
    ),
    "out-of-a-generator": Case(
        "out-of-data",
        "data = (each for _, each in zip(range(30), forever(table(20480), 1024)))\n"
        "mlp().fit(data, steps_per_epoch=12, epochs=5, verbose=2)",
    ),
    "cudnn-relu": Case(
        None,
        "model = stack((30, 8), layers.Bidirectional(layers.LSTM(96, activation='relu')))\n"
        "model.fit(*sequences(2048), batch_size=256, epochs=3, verbose=2)",
        "cudnn-fallback",
    ),
    "cudnn-recurrent-dropout": Case(
        None,
        "model = stack((30, 8), layers.GRU(128, recurrent_dropout=0.2))\n"
        "model.fit(*sequences(2048), batch_size=256, epochs=3, verbose=2)",
        "cudnn-fallback",
    ),
    "eager-everywhere": Case(
        "eager-mode",
        "tf.config.run_functions_eagerly(True)\n"
        "mlp(64, 6).fit(*table(2560), batch_size=128, epochs=3, verbose=2)",
    ),
    "eager-recurrent": Case(
        "eager-mode",
        "model = stack((30, 8), layers.LSTM(32), run_eagerly=True)\n"
        "model.fit(*sequences(512), batch_size=64, epochs=3, verbose=2)",
    ),
    "retracing-compile-in-a-loop": Case(
        "retracing",
        """
model, data = mlp(), table(8192)
for rate in np.geomspace(1e-2, 1e-4, 7):
    model.compile(keras.optimizers.Adam(float(rate)), "mse")
    model.fit(*data, batch_size=1024, verbose=0)""",
    ),
    "retracing-batch-sizes": Case(
        "retracing",
        "data = (table(int(size)) for size in rng.integers(200, 600, 10_000))\n"
        "mlp(128, jit_compile=True).fit(data, steps_per_epoch=8, epochs=3, verbose=2)",
    ),
    "float64-floatx": Case("float64", "keras.config.set_floatx('float64')\n" + _FIT % ("", "")),
    "float64-layers": Case(
        "float64",
        "model = stack((256,), *(layers.Dense(512, 'relu', dtype='float64') for _ in range(3)))\n"
        "model.fit(*table(20480), batch_size=1024, epochs=3, verbose=2)",
    ),
    "precision-float16": Case(
        "precision-mismatch",
        "keras.config.set_dtype_policy('mixed_float16')\n"
        "mlp(256).fit(*table(4096), batch_size=512, epochs=3, verbose=2)",
    ),
    "precision-with-a-float32-head": Case(
        "precision-mismatch",
        "keras.config.set_dtype_policy('mixed_float16')\n"
        "model = stack((32, 32, 3), layers.Conv2D(16, 3), layers.Conv2D(16, 3), layers.Flatten())\n"
        "model.fit(*images(2048), batch_size=128, epochs=3, verbose=2)",
    ),
    "placement-without-a-gpu": Case(
        "placement-forced",
        "tf.config.set_soft_device_placement(False)\n"
        "with tf.device('/GPU:0'):\n    mlp().fit(*table(64))",
    ),
    "callback-at-epoch-end": Case(
        "slow-callback",
        "class Upload(keras.callbacks.Callback):\n"
        "    def on_epoch_end(self, *_, **__): time.sleep(1.2)\n"
        + _FIT
        % ("", ", callbacks=[Upload()]"),
    ),
    "callback-copies-weights": Case(
        "slow-callback",
        "model = mlp()\n"
        "sort = lambda *_, **__: [np.sort(w, None, 'stable') for w in model.get_weights()]\n"
        "watch = keras.callbacks.LambdaCallback(on_train_batch_end=sort)\n"
        "model.fit(*table(6144), batch_size=512, epochs=4, callbacks=[watch], verbose=2)",
    ),
    "validation-larger-than-training": Case(
        "validation-heavy",
        "convnet().fit(*images(768), batch_size=128, validation_data=images(8000), epochs=4)",
    ),
    "predict-without-fit": Case(
        "predict-in-loop",
        "model = mlp(64)\nfor row in table(60)[0]: model.predict(row[None], verbose=0)",
    ),
    "predict-in-a-callback": Case(
        "predict-in-loop",
        "model, (x, y) = mlp(), table(8192)\n"
        "score = lambda *_: [model.predict(x[n : n + 1], verbose=0) for n in range(20)]\n"
        "scoring = keras.callbacks.LambdaCallback(on_epoch_end=score)\n"
        "model.fit(x, y, batch_size=512, epochs=4, callbacks=[scoring], verbose=2)",
    ),
    "steps-as-samples": Case(
        "too-many-steps",
        "rows = dataset(images(96, 96)).repeat().batch(16)\n"
        "convnet(96).fit(rows, steps_per_epoch=96, epochs=2, verbose=2)",
    ),
    "slowing-callback": Case(
        "epochs-slowing",
        "review = keras.callbacks.LambdaCallback(on_epoch_end=lambda n, _: time.sleep(0.25 * n))\n"
        "mlp().fit(*table(10240), batch_size=1024, epochs=8, callbacks=[review], verbose=2)",
    ),
    "memory-kept": Case(
        None,
        "kept = []\nkeep = lambda *_: kept.append(bytearray(b'1') * 2**25)\n"
        "keeping = keras.callbacks.LambdaCallback(on_epoch_end=keep)\n"
        "mlp().fit(*table(20480), batch_size=1024, epochs=8, callbacks=[keeping], verbose=2)",
        "memory-growth",
    ),
    "one-thread": Case(
        "thread-count",
        "tf.config.threading.set_intra_op_parallelism_threads(1)\n"
        "tf.config.threading.set_inter_op_parallelism_threads(1)\n" + _FIT % ("", ""),
    ),
    "too-many-threads": Case(
        "thread-count",
        "import os\ntf.config.threading.set_intra_op_parallelism_threads(64 * os.cpu_count())\n"
        + _FIT % ("", ""),
    ),
    "busy-neighbours": Case("cpu-contention", _FIT % ("", ""), rivals=2),
    "out-of-memory": Case(
        "gpu-out-of-memory",
        "model = stack((32, 32, 3), layers.UpSampling2D(64), layers.GlobalAveragePooling2D())\n"
        "model.fit(*images(20000), batch_size=20000)",
    ),
}
