"""Character LSTM at batch size 1

Three LSTM(700) layers, 10,147,997 parameters in all, predict the next character of a text. They
get one sequence at a time, which wastes the device, and Python encodes every character.

Data: generated text of random words, in sequences of 50 characters from an alphabet of 97.
"""

import math
import random
import string
from typing import Literal

import keras
import numpy as np
from numpy.typing import NDArray

BATCH_SIZE = 1  # sequences per training step; a batch cannot hold more than SEQUENCES
EPOCHS = 3  # the first is warm-up
FULL_SIZE = False  # train on 10,000 sequences, whatever SEQUENCES says
SEQUENCES = 16  # per epoch; raise it to at least the largest batch size that you compare
ENCODING: Literal["identity", "precomputed"] = "identity"  # identity: a new matrix per character

_FULL_SEQUENCES = 10_000
_UNITS = 700
_STEPS = 50
_ALPHABET = string.digits + string.ascii_letters + string.punctuation + " \t\n"
_WORDS = "the a cat dog bird sees hears follows near under old small tree house river and"

Batch = tuple[NDArray[np.float32], NDArray[np.float32]]


def generate(count: int) -> list[str]:
    """Return pieces of text with one character to spare, so that the last step has a target."""
    words = _WORDS.split()
    return [" ".join(random.choices(words, k=_STEPS))[: _STEPS + 1] for _ in range(count)]


def encode_slowly(texts: list[str]) -> Batch:
    """Return one-hot inputs and targets, building an identity matrix for every character."""
    one_hot = np.empty((len(texts), _STEPS + 1, len(_ALPHABET)), dtype=np.float32)
    for row, text in enumerate(texts):
        for step, character in enumerate(text):
            one_hot[row, step] = np.identity(len(_ALPHABET))[_ALPHABET.index(character)]
    return one_hot[:, :-1], one_hot[:, 1:]


def encode(texts: list[str]) -> Batch:
    """Return the same as encode_slowly, from one look-up in one matrix."""
    indices = np.array([[_ALPHABET.index(character) for character in text] for text in texts])
    one_hot = np.identity(len(_ALPHABET), dtype=np.float32)[indices]
    return one_hot[:, :-1], one_hot[:, 1:]


class TextBatches(keras.utils.PyDataset):  # type: ignore[misc]
    """Encodes each batch when it is asked for, in every epoch anew."""

    def __init__(self, texts: list[str]) -> None:
        super().__init__()
        self.texts = texts

    def __len__(self) -> int:
        return math.ceil(len(self.texts) / BATCH_SIZE)

    def __getitem__(self, index: int) -> Batch:
        return encode_slowly(self.texts[index * BATCH_SIZE : (index + 1) * BATCH_SIZE])


def build_model() -> keras.Model:
    model = keras.Sequential([keras.Input((_STEPS, len(_ALPHABET)))])
    for _ in range(3):
        model.add(keras.layers.LSTM(_UNITS, return_sequences=True))
        # The LSTM's own recurrent_dropout would keep it off the cuDNN kernel.
        model.add(keras.layers.Dropout(0.3))
    model.add(keras.layers.Dense(len(_ALPHABET), activation="softmax"))
    model.compile(optimizer="adam", loss="categorical_crossentropy", metrics=["accuracy"])
    return model


def main() -> None:
    keras.utils.set_random_seed(0)
    count = _FULL_SEQUENCES if FULL_SIZE else SEQUENCES
    if count < 1:
        raise SystemExit(f"SEQUENCES must be at least 1, not {count}.")
    texts = generate(count)
    validation = encode(generate(math.ceil(count / 10)))
    print(f"Data: {count:,} generated sequences of text.")
    if count < BATCH_SIZE:
        print(f"Each batch holds {count:,} sequences, not {BATCH_SIZE:,}: raise SEQUENCES.")

    training: dict[str, object]
    if ENCODING == "identity":
        training = {"x": TextBatches(texts)}
    else:
        x, y = encode(texts)
        training = {"x": x, "y": y, "batch_size": BATCH_SIZE}
    model = build_model()
    model.fit(
        **training,
        epochs=EPOCHS,
        validation_data=validation,
        validation_batch_size=BATCH_SIZE,
        verbose=2,
    )


if __name__ == "__main__":
    main()
