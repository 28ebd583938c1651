"""Fashion-MNIST convnet

A small convnet sorts photographs of clothes into ten classes. It has no planted problem, which
makes it a good first run and a baseline for comparing devices and batch sizes.

Data: the real Fashion-MNIST (Zalando Research), from Debian's dataset-fashion-mnist package if
that is installed, and otherwise downloaded once by Keras (30 MB).
"""

import gzip
import math
import zlib
from pathlib import Path

import keras
import numpy as np
from numpy.typing import NDArray

BATCH_SIZE = 64  # images per training step
EPOCHS = 4  # the first is warm-up
FULL_SIZE = False  # train on all 60,000 images, whatever TRAIN_IMAGES says
TRAIN_IMAGES = 10_000  # images per epoch, up to 60,000

_ALL_IMAGES = 60_000
_SIDE = 28
_DEBIAN_FOLDER = "/usr/share/datasets/fashion-mnist"

RawSplit = tuple[NDArray[np.uint8], NDArray[np.uint8]]


def read_idx(path: Path, header_bytes: int) -> NDArray[np.uint8]:
    try:
        content = gzip.decompress(path.read_bytes())
    except (OSError, EOFError, zlib.error) as error:
        raise SystemExit(
            f"Could not read {path}: {error}\n"
            "Restore it with `sudo apt install --reinstall dataset-fashion-mnist`."
        ) from error
    return np.frombuffer(content, np.uint8, offset=header_bytes)


def read_split(folder: Path, name: str) -> RawSplit:
    images = read_idx(folder / f"{name}-images-idx3-ubyte.gz", header_bytes=16)
    labels = read_idx(folder / f"{name}-labels-idx1-ubyte.gz", header_bytes=8)
    return images.reshape(-1, _SIDE, _SIDE), labels


def load() -> tuple[RawSplit, RawSplit]:
    folder = Path(_DEBIAN_FOLDER)
    if any(folder.glob("*-ubyte.gz")):
        return read_split(folder, "train"), read_split(folder, "t10k")
    try:
        train, test = keras.datasets.fashion_mnist.load_data()
    except Exception as error:  # Keras reports a failed download as a plain Exception.
        # A killed download leaves a partial file, which Keras reuses unless it checks the hash.
        raise SystemExit(
            f"Could not download Fashion-MNIST: {error}\n"
            "On Debian or Ubuntu, run `sudo apt install dataset-fashion-mnist`. Otherwise delete "
            "any partial files in ~/.keras/datasets/fashion-mnist and run again with a network "
            "connection, or put the four *-ubyte.gz files of "
            "https://github.com/zalandoresearch/fashion-mnist in that folder "
            "(KERAS_HOME, if set, replaces ~/.keras)."
        ) from error
    return train, test


def prepare(split: RawSplit, count: int) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    images, labels = split
    scaled = np.divide(images[:count, ..., None], 255, dtype=np.float32)
    return scaled, labels[:count].astype(np.int32)


def build_model() -> keras.Model:
    model = keras.Sequential(
        [
            keras.Input((_SIDE, _SIDE, 1)),
            keras.layers.Conv2D(16, 3, activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Conv2D(32, 3, activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Flatten(),
            keras.layers.Dense(128, activation="relu"),
            keras.layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def main() -> None:
    keras.utils.set_random_seed(0)
    count = _ALL_IMAGES if FULL_SIZE else TRAIN_IMAGES
    if not 1 <= count <= _ALL_IMAGES:
        raise SystemExit(f"TRAIN_IMAGES must be from 1 to {_ALL_IMAGES:,}, not {count:,}.")
    train, test = load()
    x, y = prepare(train, count)
    print(f"Data: {count:,} images of Fashion-MNIST.")

    model = build_model()
    model.fit(
        x,
        y,
        batch_size=BATCH_SIZE,
        epochs=EPOCHS,
        validation_data=prepare(test, math.ceil(count / 6)),  # the data set's own proportion
        verbose=2,
    )


if __name__ == "__main__":
    main()
