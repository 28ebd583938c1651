"""Takes what identifies a person or a machine out of a report."""

import getpass
import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_ANY_HOME = re.compile(
    r"(?:/mnt/[a-z]/Users|/home|/Users)/[^/\s'\":]+"
    r"|[A-Z]:\\+Users\\+(?:[^\\/:'\"\n]+(?=\\)|[^\\\s'\"]+)",
    re.IGNORECASE,
)
_CARD_ID = re.compile(r"\b(GPU|MIG)-[0-9a-f]{8}[0-9a-f-]*", re.IGNORECASE)


def local_names() -> dict[str, str]:
    """What to hide here, and what to put in its place."""
    host = socket.gethostname()
    names = {host: "HOST", host.partition(".")[0]: "HOST"}
    with suppress(OSError, KeyError, ImportError):  # A container's user may have no name.
        names[getpass.getuser()] = "USER"
    with suppress(RuntimeError):
        names[str(Path.home())] = "~"
    return {name: stand_in for name, stand_in in names.items() if len(name) > 1}


def mask(text: str, names: Mapping[str, str]) -> str:
    for folder in (name for name, stand_in in names.items() if stand_in == "~"):
        text = re.sub(rf"(?<![\w/]){re.escape(folder)}(?![\w.-])", "~", text)
    text = _CARD_ID.sub(r"\1-ID", _ANY_HOME.sub("~", text))
    for name in sorted(names, key=len, reverse=True):
        if names[name] != "~":
            text = _mask_name(text, name, names[name])
    return text


def _mask_name(text: str, name: str, stand_in: str) -> str:
    """In a path it may be part of a word. Elsewhere, a user `ubuntu` must spare ubuntu-drivers."""
    in_path = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", re.IGNORECASE)
    alone = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
    text = alone.sub(stand_in, text)
    return "".join(
        in_path.sub(stand_in, word) if "/" in word or "\\" in word else word
        for word in re.split(r"(\s+)", text)
    )
