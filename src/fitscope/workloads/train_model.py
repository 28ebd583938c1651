"""Trains a saved model, with Keras 2 or 3: `python train_model.py MODEL [DATA.npz]`.

Without DATA it trains on random data of the model's input shape.
"""

from __future__ import annotations

import math
import re
import sys
from typing import Any

import keras
import numpy as np

BATCH_SIZE = 32
EPOCHS = 3
GENERATED_SAMPLES = 4096  # without an .npz. Fewer if the inputs would pass 1 GiB
UNKNOWN_DIMENSION = 64  # in generated data, the length of an axis that the model leaves open

Named = dict[str, Any]

INPUT_NAMES = ("x", "input", "inputs", "features", "images", "data")
TARGET_NAMES = ("y", "target", "targets", "label", "labels", "output", "outputs")
# Keras 3 writes these short names into .h5 files, and then cannot find them.
SHORT_NAMES = {name: keras.losses.get(name) for name in ("mse", "mae", "mape", "msle")}
FIRST_SAFE_KERAS = 3, 13, 2
RANDOM = np.random.default_rng(0)


def main(model_path: str, data_path: str | None = None) -> None:
    model = load(model_path)
    inputs, outputs = by_name(model, "input"), by_name(model, "output")
    if data_path:
        (x, y), *held_out = read_data(data_path, list(inputs), list(outputs))
        x = fit_inputs(x, inputs)
    else:
        print("Training on generated data: the loss and the metrics mean nothing.")
        x, y, held_out = (
            generate_inputs(model, inputs, GENERATED_SAMPLES, UNKNOWN_DIMENSION),
            {},
            [],
        )
    fixed_size = next(iter(inputs.values())).shape[0]  # A stateful model has one.
    shapes = find_output_shapes(model, {name: x[name][: fixed_size or 1] for name in x})
    if not getattr(model, "loss", None):
        chosen = {name: default_loss(model, name, shapes[name], y.get(name)) for name in shapes}
        print("Not compiled, so training with Adam and", ", ".join(map(loss_name, chosen.values())))
        model.compile("adam", pack(model, "output", chosen))
    losses = {name: loss_name(loss) for name, loss in unpack(model.loss, list(outputs)).items()}
    y = y or {name: generate_targets(losses[name], shapes[name], x) for name in outputs}

    def prepare(x: Named, y: Named) -> tuple[Any, Any]:
        x = fit_inputs(x, inputs)
        y = {name: fit_targets(y[name], name, shapes[name], losses[name]) for name in y}
        count = count_samples([*x.values(), *y.values()])
        count -= count % (fixed_size or 1)
        x, y = ({name: array[:count] for name, array in each.items()} for each in (x, y))
        return pack(model, "input", x), pack(model, "output", y)

    try:
        model.fit(
            *prepare(x, y),
            validation_data=prepare(*held_out[0]) if held_out else None,
            batch_size=fixed_size or BATCH_SIZE,
            epochs=EPOCHS,
        )
    except ValueError as error:  # Keras 3 looks up an .h5 file's losses and metrics only now.
        refuse_custom_code(str(error))
        raise
    model.save("trained.keras")


def load(path: str, for_training: bool = True) -> Any:
    if (3,) <= tuple(map(int, re.findall(r"\d+", keras.__version__)[:3])) < FIRST_SAFE_KERAS:
        sys.exit(
            f"Keras {keras.__version__} is not asked to load a model file, because its safe mode "
            "lets a file run code or read your files. Install Keras 3.13.2 or later. Or, if you "
            "trust the file, give fitscope a script that loads it."
        )
    try:
        model = keras.models.load_model(path, SHORT_NAMES, compile=for_training, safe_mode=True)
    except Exception as error:
        text = " ".join(str(error).split())
        if not re.search(r"OpLambda|keras\.src\.engine", text):  # These are Keras 2's own.
            refuse_custom_code(text)
        sys.exit(
            "This Keras cannot load the model. If another version saved it, such as Keras 2, start "
            f"a worker with --python set to that environment. The cause: {text[-300:]}"
        )
    if not getattr(model, "inputs", None):
        sys.exit("The model has no input shape. Start it with keras.Input, or submit a script.")
    if path.endswith(".h5") and getattr(model, "optimizer", None):
        # One from an .h5 file is not tied to the model's variables, and refuses to update them.
        model.optimizer = type(model.optimizer).from_config(model.optimizer.get_config())
    return model


def refuse_custom_code(error: str) -> None:
    missing = r"(?:Could not (?:locate|interpret)|Unknown (?=layer|\w+ function)|object of )[\w ]+"
    unknown = re.findall(rf"{missing}(?:: '?| ['`])([^'`\s]+)", error)
    if unknown or re.search("safe_mode|custom_object|parent module", error):
        what = f"the custom object {unknown[-1]}" if unknown else "code of its own"
        sys.exit(f"The model needs {what}. Submit a script that defines it and loads the model.")


def structure(model: Any, side: str) -> Any:
    return None if isinstance(model, keras.Sequential) else getattr(model, side)


def by_name(model: Any, side: str) -> Named:
    """The tensors of the model's "input" or "output", by the names that its author gave them."""
    if isinstance(tensors := structure(model, side), dict):
        return dict(tensors)
    tensors = getattr(model, f"{side}s")
    names = getattr(model, f"{side}_names", None) or [tensor.name for tensor in tensors]
    if len(set(names)) != len(tensors):
        names = [f"{side}_{index}" for index in range(len(tensors))]
    return {name: tensors[index] for index, name in enumerate(names)}


def pack(model: Any, side: str, values: Named) -> Any:
    if isinstance(structure(model, side), dict):
        return values
    return list(values.values()) if len(values) > 1 else next(iter(values.values()))


def unpack(values: Any, names: list[str]) -> Named:
    if isinstance(values, dict):
        return {name: values.get(name) for name in names}
    is_list = isinstance(values, (list, tuple))
    return {name: values[index] if is_list else values for index, name in enumerate(names)}


def loss_name(loss: Any) -> str:
    return str(getattr(loss, "__name__", None) or getattr(loss, "name", loss)).lower()


def find_output_shapes(model: Any, batch: Named) -> dict[str, tuple[int, ...]]:
    """By trying it, since an axis that the model leaves open can depend on the data."""
    names = list(by_name(model, "output"))
    results = unpack(model.predict_on_batch(pack(model, "input", batch)), names)
    return {name: tuple(result.shape[1:]) for name, result in results.items()}


def default_loss(model: Any, name: str, shape: tuple[int, ...], targets: Any) -> Any:
    last = next((layer for layer in model.layers if layer.name == name), model.layers[-1])
    activation = getattr(getattr(last, "activation", None), "__name__", type(last).__name__).lower()
    has_ids = targets is not None and targets.shape[1:] in (shape[:-1], (*shape[:-1], 1))
    has_ids = has_ids and targets.shape[1:] != shape and math.prod(shape) > 1
    if activation == "softmax":
        return "sparse_categorical_crossentropy" if has_ids else "categorical_crossentropy"
    if activation == "sigmoid":
        return "binary_crossentropy"
    if has_ids and targets.dtype.kind in "iu":
        return keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    return "mean_squared_error"


def read_data(path: str, inputs: list[str], outputs: list[str]) -> list[tuple[Named, Named]]:
    """Inputs and targets for training, and then for validation if the file has them."""
    with np.load(path, allow_pickle=False) as file:
        names = {name.lower(): name for name in file.files}
        wanted = [*inputs, *outputs]
        if set(names) == {f"arr_{index}" for index in range(len(wanted))}:
            splits = [[f"arr_{index}" for index in range(len(wanted))]]
        else:
            groups = (["", "train", "training"], ["val", "valid", "validation"], ["test"])
            splits = [match_names(names, inputs, outputs, words) for words in groups]
        if not splits[0]:
            sys.exit(
                f"Cannot tell which arrays to train on among {', '.join(file.files)[:150]}. Name "
                "them x and y, x_train and y_train, or after the model's inputs "
                f"({', '.join(inputs)}) and outputs ({', '.join(outputs)})."
            )
        data: list[tuple[Named, Named]] = []
        for split in [each for each in splits if each][:2]:
            print("Validating on" if data else "Training on", ", ".join(names[n] for n in split))
            arrays = (file[names[name]] for name in split)
            data.append(({n: next(arrays) for n in inputs}, {n: next(arrays) for n in outputs}))
        return data


def match_names(names: Named, inputs: list[str], outputs: list[str], words: list[str]) -> list[str]:
    """The one array for each input and output, or nothing if any is missing or in doubt."""
    found = []
    for side, usual in ((inputs, INPUT_NAMES), (outputs, TARGET_NAMES)):
        for own in side:
            stems = [own.lower(), *(usual if len(side) == 1 else ())]
            forms = {a + b for stem in stems for w in words for a, b in ((stem, w), (w, stem))}
            plain = {form.replace("_", "") for form in forms}
            matches = [name for name in names if name.replace("_", "") in plain]
            if len(matches) != 1:
                return []
            found.append(matches[0])
    return found


def fit_inputs(x: Named, inputs: Named) -> Named:
    fitted = {}
    for name, array in x.items():
        wanted = tuple(inputs[name].shape)
        if array.ndim and array.ndim == len(wanted) - 1 and wanted[-1] == 1:
            array = array[..., None]  # Grey images often come without their one channel.
        fits = array.ndim == len(wanted) and all(
            size in (None, array.shape[axis]) for axis, size in enumerate(wanted) if axis
        )
        if not fits:
            sys.exit(f"The model's input {name} has shape {wanted}, and its array {x[name].shape}.")
        if (array.dtype.kind in "SUO") != (dtype_name(inputs[name]) == "string"):
            sys.exit(f"The input {name} takes {dtype_name(inputs[name])}, not {array.dtype}.")
        count_samples([array])
        fitted[name] = array.astype(object) if array.dtype.kind in "SU" else array
    return fitted


def fit_targets(array: Any, name: str, shape: tuple[int, ...], loss: str) -> Any:
    is_sparse = "sparse" in loss
    wanted = shape[:-1] if is_sparse else shape
    if array.dtype.kind in "SU":
        sys.exit("The targets are text. Give each class a number, from 0.")
    if not array.ndim or wanted not in (array.shape[1:], (*array.shape[1:], 1), squeezed(array)):
        sys.exit(
            f"With the loss {loss}, the model's output {name} needs targets of shape "
            f"{(None, *wanted)}, and the array has shape {array.shape}."
        )
    if is_sparse and array.size and not 0 <= array.min() <= array.max() < shape[-1]:
        sys.exit(
            f"The model has classes 0 to {shape[-1] - 1}, and the targets go from {array.min()} "
            f"to {array.max()}."
        )
    return array.reshape(len(array), *wanted)


def squeezed(array: Any) -> Any:
    return array.shape[1:-1] if array.shape[-1] == 1 else None


def count_samples(arrays: list[Any]) -> int:
    if len({len(array) for array in arrays}) > 1 or not len(arrays[0]):
        shapes = " and ".join(str(array.shape) for array in arrays)
        sys.exit(f"The arrays must have the same number of samples, above 0, but are {shapes}.")
    return len(arrays[0])


def dtype_name(tensor: Any) -> str:
    return str(getattr(tensor.dtype, "name", tensor.dtype))


def generate_inputs(model: Any, inputs: Named, most: int, length: int) -> Named:
    shapes = {n: [size or length for size in t.shape[1:]] for n, t in inputs.items()}
    sample_bytes = 4 * sum(map(math.prod, shapes.values()))
    count = max(1, min(most, 2**30 // sample_bytes))
    x = {}
    for name, tensor in inputs.items():
        shape, dtype = (count, *shapes[name]), dtype_name(tensor)
        if dtype == "string":
            sys.exit(f"The input {name} takes text, which is not generated. Upload an .npz too.")
        if None in tuple(tensor.shape[1:]):
            print(f"The input {name} leaves an axis open. A length of {length} makes it {shape}.")
        ids = count_ids(model, tensor.name)
        if ids or "float" not in dtype:
            x[name] = RANDOM.integers(ids or 2, size=shape, dtype="int32").astype(dtype)
        else:
            x[name] = RANDOM.random(shape, dtype="float32")
    return x


def count_ids(model: Any, input_name: str) -> int | None:
    """The size of the smallest embedding that the input leads to."""
    reached, sizes = {input_name}, []
    for layer in model.get_config()["layers"]:  # Each comes after those that feed it.
        sources = {item for item in walk(layer.get("inbound_nodes")) if isinstance(item, str)}
        if isinstance(model, keras.Sequential) or reached & sources:
            reached.add(layer["config"]["name"])
            for part in walk(layer):
                if isinstance(part, dict) and part.get("class_name") == "Embedding":
                    sizes.append(part["config"]["input_dim"])
    return min(sizes, default=None)


def walk(config: Any) -> list[Any]:
    children = config.values() if isinstance(config, dict) else config
    if not isinstance(config, (dict, list, tuple)):
        return [config]
    return [config, *(item for child in children for item in walk(child))]


def generate_targets(loss: str, shape: tuple[int, ...], x: Named) -> Any:
    size = (len(next(iter(x.values()))), *shape)
    if "sparse" in loss:
        return RANDOM.integers(size[-1], size=size[:-1])
    if "categorical" in loss or "kl" in loss:
        classes = RANDOM.integers(size[-1], size=(*size[:-1], 1))
        return (classes == np.arange(size[-1])).astype("float32")
    if "binary" in loss or "hinge" in loss or loss == "bce":
        return RANDOM.integers(2, size=size, dtype="int8").astype("float32")
    return RANDOM.random(size, dtype="float32")


if __name__ == "__main__":
    main(*sys.argv[1:])
