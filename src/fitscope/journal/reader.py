"""Reads a journal, which may still be growing or may have been cut off."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from pydantic import TypeAdapter
from pydantic_core import from_json

from fitscope.recording.events import BeginEvent, Event

logger = logging.getLogger(__name__)

MAX_EVENT_BYTES = 4 * 2**20

_RUN_ID = re.compile(r"\w+", re.ASCII)
Kind = TypeVar("Kind")

_EVENT: TypeAdapter[Event] = TypeAdapter(Event)


def read_events(path: Path, after: int = 0) -> Iterator[tuple[int, Event]]:
    """Yield the events that follow event number `after`, each with its own number.

    An event's number is the offset of its end, so readers need no counter in common with writers.
    """
    with path.open("rb") as file:
        file.seek(after)
        for line in _whole_lines(file):
            if (event := _parse(line)) is not None:
                yield file.tell(), event


def read_begin(path: Path) -> BeginEvent | None:
    """None for a file that is not a journal, or that has no whole event yet."""
    with path.open("rb") as file, suppress(ValueError, RecursionError):
        line = next(_whole_lines(file), b"")
        begin = BeginEvent.model_validate(_load(line))
        return begin if _RUN_ID.fullmatch(begin.run_id) else None
    return None


def find_last(path: Path, kind: type[Kind]) -> Kind | None:
    """The last event of a kind that only comes near the end, without reading a long journal."""
    with path.open("rb") as file:
        if file.seek(max(0, path.stat().st_size - MAX_EVENT_BYTES)):
            file.readline()
        start = file.tell()
    found = [event for _, event in read_events(path, start) if isinstance(event, kind)]
    return found[-1] if found else None


def read_unmasked_configs(path: Path, after: int) -> tuple[list[str], int]:
    """The texts of the config files that follow an offset, and the offset to go on from."""
    texts = []
    with path.open("rb") as file:
        file.seek(after)
        for line in _whole_lines(file):
            after = file.tell()
            if line.startswith(b'{"type":"config",'):
                with suppress(ValueError, RecursionError):
                    texts.append(str(json.loads(line).get("text")))
    return texts, after


def _whole_lines(file: BinaryIO) -> Iterator[bytes]:
    overlong = False
    while piece := file.readline(MAX_EVENT_BYTES):
        if not piece.endswith(b"\n"):
            if len(piece) < MAX_EVENT_BYTES:
                return  # Still being written. Reading on would split it in two.
            overlong = True
        elif overlong:
            overlong = False
        elif len(piece) > 1:
            yield piece


def _parse(line: bytes) -> Event | None:
    try:
        return _EVENT.validate_python(_load(line))
    except (ValueError, RecursionError) as error:
        logger.warning("Skipped a damaged journal line: %.200s", error)
        return None


def _load(line: bytes) -> object:
    try:
        return from_json(line)
    except ValueError:
        return json.loads(line)  # Slower, but it accepts an undecodable file name's surrogates.
