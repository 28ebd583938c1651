"""Looks into a saved model without Keras, to refuse early what no run could train."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import resources
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fitscope.probe.internals.models import is_saved_operation
from fitscope.workloads.faults import UnusableError, named
from fitscope.workloads.zips import open_zip

TRAINER_NAME = "train_model.py"
TIMER_NAME = "time_model.py"
GENERATED_DATA = (
    "The data is generated at random in the model's input shape. The timings hold, but the loss, "
    "the metrics and the trained weights mean nothing."
)

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_LARGEST_CONFIG_BYTES = 16 * 2**20
_LARGEST_METADATA_BYTES = 2**12
_HDF5_SECONDS = 30
_NOT_COMPILED = (
    "The model was saved uncompiled, so it trains with Adam, and with cross-entropy where it ends "
    "in a softmax or sigmoid or the targets are class numbers, or else mean squared error."
)
_WEIGHTS_ONLY = (
    "This file holds only weights or other data, with no architecture. Upload what "
    "`model.save('model.keras')` writes, or submit a script that builds the model."
)


def read_trainer() -> bytes:
    """The script that trains an uploaded model."""
    return read_script(TRAINER_NAME)


def read_script(name: str) -> bytes:
    return (resources.files("fitscope.workloads") / name).read_bytes()


def true_suffix(path: Path) -> str:
    """Keras goes by a file's name, but before 2.13 it wrote HDF5 even into `model.keras`."""
    with path.open("rb") as file:
        return ".h5" if file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE else ".keras"


def check_model(path: Path, *, for_training: bool = True) -> list[str]:
    """Returns notes for the user."""
    config = _read_config(path)
    if not isinstance(config, dict) or "class_name" not in config:
        raise UnusableError(_WEIGHTS_ONLY)
    if not for_training:  # Its loss and metrics are then never loaded.
        config.pop("compile_config", None)
    for part in _parts(config):
        # Keras 2 has no safe mode for HDF5, so a Lambda must not get as far as a worker.
        if part.get("class_name") in ("Lambda", "__lambda__"):
            raise UnusableError(
                "The model has Python code in it, in a Lambda layer or function, which safe mode "
                "does not load. Submit a script that builds or loads the model."
            )
        if custom := _custom_name(part):
            raise UnusableError(
                f"The model needs the custom object {named(custom)}, whose code is not in the "
                "file. Submit a script that defines it and loads the model."
            )
    compiled = config.get("compile_config")
    return [] if isinstance(compiled, dict) and compiled.get("loss") else [_NOT_COMPILED]


def takes_text(path: Path) -> bool:
    return any(part.get("dtype") == "string" for part in _parts(_read_config(path)))


def list_layers(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """Each layer's class and settings. Nested models are replaced by their layers."""
    found, pending = [], [_read_config(path)]
    while pending:
        part = pending.pop()
        if not isinstance(part, dict) or not isinstance(settings := part.get("config"), dict):
            continue
        if isinstance(settings.get("layers"), list):
            pending += settings["layers"]
        elif not is_saved_operation(part):
            found.append((str(part.get("class_name")), settings))
    return found


def date_saved(path: Path) -> str:
    """As text that sorts by time. Empty where the file does not say, as no HDF5 file does."""
    with (
        suppress(UnusableError, KeyError, TypeError, RecursionError),
        open_zip(path, "a .keras model") as archive,
        archive.open("metadata.json") as file,
    ):
        return str(json.loads(file.read(_LARGEST_METADATA_BYTES))["date_saved"])
    return ""


def _read_config(path: Path) -> Any:
    return _read_hdf5(path) if true_suffix(path) == ".h5" else _read_zip(path)


def _read_zip(path: Path) -> Any:
    with open_zip(path, "a .keras or .h5 model") as archive:
        if "config.json" not in archive.namelist():
            raise UnusableError("This is not a .keras model: it has no config.json.")
        with archive.open("config.json") as file:
            text = file.read(_LARGEST_CONFIG_BYTES)
        try:
            return json.loads(text)
        except RecursionError:
            raise UnusableError("The model's config.json is nested too deeply.") from None


def _read_hdf5(path: Path) -> Any:
    if find_spec("h5py") is None:  # The light install leaves it out.
        raise UnusableError(
            "To read an .h5 model, fitscope needs h5py where it is installed: pip install h5py. "
            "A .keras file needs nothing more."
        )
    command = [sys.executable, "-P", "-m", "fitscope.workloads.h5_header", str(path)]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=_HDF5_SECONDS)
        return json.loads(done.stdout)
    except (subprocess.SubprocessError, ValueError, RecursionError):
        raise UnusableError("This HDF5 file is damaged or cut short.") from None


def _parts(config: Any) -> Iterator[dict[str, Any]]:
    pending = [config]
    while pending:
        if isinstance(item := pending.pop(), dict):
            yield item
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)


def _custom_name(part: dict[str, Any]) -> str | None:
    """Only what is plainly the user's own. Loading the model, in its run, finds the rest."""
    is_own = "module" in part and part["module"] in (None, "__main__")
    name = part.get("registered_name")
    return name if is_own and isinstance(name, str) else None
