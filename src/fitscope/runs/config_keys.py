"""A config file as dotted keys and their values, such as `train.batch_size` and `64`."""

import configparser
import json
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

import yaml

from fitscope.masking.secrets import HIDDEN
from fitscope.recording.script_profile import ConfigFile

# YAML's aliases let a small file stand for a huge value, or an endless one.
_MOST_KEYS = 1000
_DEEPEST = 12
_LONGEST_VALUE = 200


def flatten_all(configs: Iterable[ConfigFile]) -> dict[tuple[str, str], str]:
    """By file and key."""
    return {
        (each.file, key): value
        for each in configs
        for key, value in flatten(each.file, each.text).items()
    }


@lru_cache(maxsize=64)  # A sweep's trials read the same files, and YAML is slow to parse.
def flatten(file: str, text: str) -> Mapping[str, str]:
    """Empty if it cannot be parsed."""
    parse = _PARSERS.get(PurePosixPath(file).suffix.lower())
    try:
        leaves = islice(_leaves(parse(text), ()), _MOST_KEYS) if parse else []
        return {key: value[:_LONGEST_VALUE] for key, value in leaves if key}
    except (ValueError, RecursionError, yaml.YAMLError, configparser.Error):
        return {}


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    is_nested = isinstance(value, list) and any(isinstance(each, dict | list) for each in value)
    if len(path) > _DEEPEST:
        yield ".".join(path), "…"
    elif value and (isinstance(value, dict) or is_nested):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, str(key)))
    elif isinstance(value, list):
        yield ".".join(path), f"[{', '.join(map(_as_written, value[:_LONGEST_VALUE]))}]"
    else:
        yield ".".join(path), _as_written(value)


def _as_written(value: Any) -> str:
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def _read_yaml(text: str) -> Any:
    # This loader keeps every value as text, so it needs to know no tag such as !include.
    # Bare stars would be read as an alias.
    return yaml.load(text.replace(HIDDEN, "(masked)"), yaml.BaseLoader)


def _read_ini(text: str) -> Any:
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items() if section}


_PARSERS: dict[str, Callable[[str], Any]] = {
    ".yaml": _read_yaml,
    ".yml": _read_yaml,
    ".json": json.loads,
    ".toml": tomllib.loads,
    ".ini": _read_ini,
    ".cfg": _read_ini,
}
