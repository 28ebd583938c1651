"""Sends what Keras would write during a trial to a scratch folder."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any

from fitscope.probe.patches import replace_everywhere

_CALLBACK_PATHS = {
    "ModelCheckpoint": ("filepath",),
    "CSVLogger": ("filename",),
    "TensorBoard": ("log_dir",),
    "BackupAndRestore": (
        "backup_dir",
        "_weights_path",
        "_training_metadata_path",
        "_prev_weights_path",
        "_prev_training_metadata_path",
    ),
}


class Scratch:
    def __init__(self, folder: str) -> None:
        self._folder = os.path.abspath(folder)

    def redirect_keras(self, keras: Any) -> None:
        for class_name, attributes in _CALLBACK_PATHS.items():
            if hasattr(keras.callbacks, class_name):
                self._redirect_callback(getattr(keras.callbacks, class_name), attributes)
        model = keras.Model
        for name in ("save", "save_weights", "export"):
            if hasattr(model, name):
                setattr(model, name, _with_path(getattr(model, name), self._for_writing))
        # What the script saved before its fit, it may load again.
        model.load_weights = _with_path(model.load_weights, self._for_reading)
        for module, name, choose in (
            (keras.models, "save_model", self._for_writing),
            (keras.models, "load_model", self._for_reading),
            (getattr(keras, "saving", None), "save_weights", self._for_writing),
            (getattr(keras, "saving", None), "load_weights", self._for_reading),
        ):
            if hasattr(module, name):
                original = getattr(module, name)
                replace_everywhere(keras, original, _with_path(original, choose))
        plot = keras.utils.plot_model
        replace_everywhere(keras, plot, _with_path(plot, self._for_writing, "to_file"))

    def redirect_flows(self, module: Any) -> None:
        """`ImageDataGenerator.flow*` can save every image that it makes."""
        original = module.Iterator.__init__

        @functools.wraps(original)
        def start(iterator: Any, *args: Any, **kwargs: Any) -> None:
            if getattr(iterator, "save_to_dir", None):
                iterator.save_to_dir = self._mirrored(os.fspath(iterator.save_to_dir))
                os.makedirs(iterator.save_to_dir, exist_ok=True)
            original(iterator, *args, **kwargs)

        module.Iterator.__init__ = start

    def redirect_tensorflow(self, tensorflow: Any) -> None:
        """One that a trial wrote would replay its batch size, or its lock, to the real training."""
        dataset = tensorflow.data.Dataset
        dataset.cache = _with_path(dataset.cache, self._for_caching, "filename")
        self._redirect_checkpoints(tensorflow)

    def _redirect_checkpoints(self, tensorflow: Any) -> None:
        checkpoint, saved_model = tensorflow.train.Checkpoint, tensorflow.saved_model
        for owner, method, choose, name in (
            (checkpoint, "save", self._for_writing, "file_prefix"),
            (checkpoint, "write", self._for_writing, "file_prefix"),
            (checkpoint, "restore", self._for_reading, "save_path"),
            (checkpoint, "read", self._for_reading, "save_path"),
            (saved_model, "save", self._for_writing, "export_dir"),
            (saved_model, "load", self._for_reading, "export_dir"),
        ):
            setattr(owner, method, _with_path(getattr(owner, method), choose, name))
        original = tensorflow.train.CheckpointManager.__init__

        @functools.wraps(original)
        def start(manager: Any, *args: Any, **kwargs: Any) -> None:
            original(manager, *args, **kwargs)  # It still restores the real latest one.
            manager._checkpoint_prefix = self._for_writing(os.fspath(manager._checkpoint_prefix))
            manager._directory = self._mirrored(os.fspath(manager._directory))
            manager._maybe_delete.clear()  # Or it would prune the real ones.

        tensorflow.train.CheckpointManager.__init__ = start

    def _mirrored(self, path: str) -> str:
        """The whole path is kept, so that files stay distinct and `{epoch}` still expands."""
        absolute = os.path.abspath(path)
        if absolute.startswith(self._folder + os.sep):
            return absolute
        return os.path.join(self._folder, os.path.splitdrive(absolute)[1].lstrip(os.sep))

    def _for_writing(self, path: str) -> str:
        mirrored = self._mirrored(path)
        os.makedirs(os.path.dirname(mirrored), exist_ok=True)
        return mirrored

    def _for_reading(self, path: str) -> str:
        mirrored = self._mirrored(path)
        # Keras 2 saves a checkpoint as several files that start with the path.
        saved = os.path.exists(mirrored) or os.path.exists(mirrored + ".index")
        return mirrored if saved else path

    def _for_caching(self, path: str) -> str:
        in_memory_or_complete = not path or os.path.exists(path + ".index")
        return path if in_memory_or_complete else self._for_writing(path)

    def _redirect_callback(self, callback_class: Any, attributes: tuple[str, ...]) -> None:
        original = callback_class.set_model

        # Every callback is given its model before it opens a file, even one inside another.
        @functools.wraps(original)
        def set_model(callback: Any, model: Any) -> Any:
            for name in attributes:
                path = getattr(callback, name, None)
                if isinstance(path, (str, os.PathLike)):
                    setattr(callback, name, self._for_writing(os.fspath(path)))
            return original(callback, model)

        callback_class.set_model = set_model


def _with_path(
    function: Callable[..., Any], choose: Callable[[str], str], name: str = "filepath"
) -> Callable[..., Any]:
    parameters = inspect.signature(function).parameters
    position, default = list(parameters).index(name), parameters[name].default

    def chosen(path: Any) -> Any:
        return choose(os.fspath(path)) if isinstance(path, (str, os.PathLike)) else path

    @functools.wraps(function)
    def redirected(*args: Any, **kwargs: Any) -> Any:
        if len(args) > position:
            args = (*args[:position], chosen(args[position]), *args[position + 1 :])
        elif name in kwargs or isinstance(default, str):
            kwargs[name] = chosen(kwargs.get(name, default))
        return function(*args, **kwargs)

    vars(redirected)["autograph_info__"] = None  # or AutoGraph would rewrite it inside a `map`
    return redirected
