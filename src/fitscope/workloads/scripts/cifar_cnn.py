"""CIFAR-10 convnet with augmentation

The classic Keras convnet of 1,250,858 parameters trains on images that the CPU shifts and flips
one by one. The faster the device, the more of each epoch it spends waiting for them.

Data: generated 32 x 32 colour images in 10 classes, or the real CIFAR-10 (Krizhevsky), which is
downloaded only if you pick it.
"""

import math
from typing import Literal

import keras
import numpy as np
from numpy.typing import NDArray

BATCH_SIZE = 32  # images per training step
EPOCHS = 3  # the first is warm-up
FULL_SIZE = False  # train on 50,000 images instead of 1,280
AUGMENT = True  # shift and flip each image on the CPU, in every epoch
DTYPE: Literal["float32", "float64"] = "float32"  # of the input images; the model stays float32
DATA: Literal["generated", "real"] = "generated"  # real downloads CIFAR-10 (170 MB) once

_IMAGES = 1_280
_FULL_IMAGES = 50_000
_SIDE = 32
_CLASSES = 10
_MAX_SHIFT = 0.1  # as a fraction of the side

Images = NDArray[np.floating]
RawSplit = tuple[NDArray[np.uint8], NDArray[np.uint8]]


def generate(count: int) -> RawSplit:
    """Return noisy stripes whose colour and spacing give the class, which survives a flip."""
    labels = np.random.randint(_CLASSES, size=count, dtype=np.uint8)
    images = np.random.randint(96, size=(count, _SIDE, _SIDE, 3), dtype=np.uint8)
    rows = np.arange(_SIDE)[:, None, None]
    for label in range(_CLASSES):
        colour = 0.5 + 0.5 * np.cos(2 * np.pi * (label / _CLASSES + np.arange(3) / 3))
        stripes = 0.6 + 0.4 * np.sin(2 * np.pi * rows / (4 + label))
        images[labels == label] += (159 * colour * stripes).astype(np.uint8)
    return images, labels


def download() -> tuple[RawSplit, RawSplit]:
    try:
        train, test = keras.datasets.cifar10.load_data()
    except Exception as error:  # Keras reports a failed download as a plain Exception.
        # Keras checks the archive's hash, so the next attempt replaces a partial one.
        raise SystemExit(
            f"Could not download CIFAR-10: {error}\n"
            'Set DATA to "generated", or run again with a network connection, or fetch '
            "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz elsewhere and save it, "
            "still packed, as ~/.keras/datasets/cifar-10-batches-py-target_archive "
            "(KERAS_HOME, if set, replaces ~/.keras)."
        ) from error
    return train, test


def prepare(split: RawSplit, count: int) -> tuple[Images, NDArray[np.int32]]:
    images, labels = split
    return np.divide(images[:count], 255, dtype=DTYPE), labels[:count].ravel().astype(np.int32)


def shift(image: Images, pixels: float, axis: int) -> Images:
    """Move an image by any fraction of a pixel, repeating its edge."""
    whole, fraction = divmod(pixels, 1)
    source = np.arange(_SIDE) - int(whole)
    near = image.take(source, axis, mode="clip")
    far = image.take(source - 1, axis, mode="clip")
    return (1 - fraction) * near + fraction * far


def augment(image: Images) -> Images:
    for axis in (0, 1):
        image = shift(image, np.random.uniform(-_MAX_SHIFT, _MAX_SHIFT) * _SIDE, axis)
    return image[:, ::-1] if np.random.random() < 0.5 else image


class AugmentedBatches(keras.utils.PyDataset):  # type: ignore[misc]
    """Augments one image at a time on one thread, as Keras' old ImageDataGenerator did."""

    def __init__(self, images: Images, labels: NDArray[np.int32]) -> None:
        super().__init__()
        self.images = images
        self.labels = labels
        self.order = np.random.permutation(len(images))

    def __len__(self) -> int:
        return math.ceil(len(self.images) / BATCH_SIZE)

    def __getitem__(self, index: int) -> tuple[Images, NDArray[np.int32]]:
        chosen = self.order[index * BATCH_SIZE : (index + 1) * BATCH_SIZE]
        return np.stack([augment(image) for image in self.images[chosen]]), self.labels[chosen]

    def on_epoch_end(self) -> None:
        # Keras shuffles the order of the batches, but not what is in them.
        self.order = np.random.permutation(len(self.images))


def build_model() -> keras.Model:
    model = keras.Sequential(
        [
            keras.Input((_SIDE, _SIDE, 3)),
            keras.layers.Conv2D(32, 3, padding="same", activation="relu"),
            keras.layers.Conv2D(32, 3, activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Dropout(0.25),
            keras.layers.Conv2D(64, 3, padding="same", activation="relu"),
            keras.layers.Conv2D(64, 3, activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Dropout(0.25),
            keras.layers.Flatten(),
            keras.layers.Dense(512, activation="relu"),
            keras.layers.Dropout(0.5),
            keras.layers.Dense(_CLASSES, activation="softmax"),
        ]
    )
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def main() -> None:
    keras.utils.set_random_seed(0)
    count = _FULL_IMAGES if FULL_SIZE else _IMAGES
    held_out = count // 5
    if DATA == "real":
        train, test = download()
        print(f"Data: {count:,} images of CIFAR-10.")
    else:
        train, test = generate(count), generate(held_out)
        print(f"Data: {count:,} generated images, not the real CIFAR-10.")
    x, y = prepare(train, count)

    training: dict[str, object]
    if AUGMENT:
        training = {"x": AugmentedBatches(x, y)}
    else:
        training = {"x": x, "y": y, "batch_size": BATCH_SIZE}
    model = build_model()
    model.fit(
        **training,
        epochs=EPOCHS,
        validation_data=prepare(test, held_out),
        validation_batch_size=BATCH_SIZE,
        verbose=2,
    )


if __name__ == "__main__":
    main()
