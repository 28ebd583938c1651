"""How a job names an environment or a data folder that is on its worker."""

import posixpath
import re
from typing import Any, NamedTuple, Self

from fitscope.errors import quoted
from fitscope.recording.values import storable

WORKERS_OWN = "worker"
"""As a job's environment: the one that the worker runs scripts in, with nothing built."""

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_PLACE = re.compile(r"(\.\./)?(?!\.\.?(/|$))[^/].*")


def is_on_worker(path: str) -> bool:
    return path.startswith(("/", "~/"))


class DataFolder(NamedTuple):
    path: str
    """On the worker."""
    place: str = "data"
    """Where the script finds it, from its working folder."""

    @classmethod
    def read(cls, text: str) -> Self:
        """From `PATH` or `PLACE=PATH`. Raises ValueError."""
        if is_on_worker(text):
            return cls(text)
        place, _, path = (part.strip() for part in text.partition("="))
        if not is_on_worker(path):
            raise ValueError(
                "Give the folder's whole path on the worker, such as /datasets/cats or "
                f"data/cats=/datasets/cats, not {quoted(text)}"
            )
        if not _PLACE.fullmatch(place := posixpath.normpath(place.replace("\\", "/"))):
            raise ValueError(
                f"Before the = comes the path that the script reads, such as data/cats or ../data, "
                f"not {quoted(place)}"
            )
        return cls(path, place)


def read_data_folder(value: Any) -> Any:
    if isinstance(text := _tidy(value), str):
        DataFolder.read(text)
    return text


def read_environment(value: Any) -> Any:
    text = _tidy(value)
    if isinstance(text, str) and not is_on_worker(text) and re.search(r"^\.|[/\\]", text):
        raise ValueError(
            "Give the environment's whole path on the worker, a conda environment's name, or "
            f"“{WORKERS_OWN}”, not {quoted(text)}"
        )
    return text


def _tidy(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if _CONTROL.search(text := storable(value).strip()):
        raise ValueError("A path cannot hold a line break or a control character")
    return text or None
