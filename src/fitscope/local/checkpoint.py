"""A journal's fold so far, kept beside it, so that nobody reads a long journal twice."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from fitscope import __version__
from fitscope.local.replay import Replay

_FILE = "checkpoint.json"


@dataclass
class Checkpoint:
    replay: Replay = field(default_factory=Replay)
    read_bytes: int = 0
    version: str = __version__

    @classmethod
    def load(cls, journal: Path) -> "Checkpoint":
        """An empty one, unless this version saved one that the journal still covers."""
        with suppress(OSError, ValueError):
            saved = _adapter().validate_json(journal.with_name(_FILE).read_bytes())
            if saved.version == __version__ and saved.read_bytes <= journal.stat().st_size:
                return saved
        return cls()

    def save(self, journal: Path) -> int:
        """Returns its size. It is only a cache, so a folder that cannot be written is no fault."""
        draft, content = journal.with_name(f".{os.urandom(6).hex()}"), b""
        with suppress(OSError, ValueError):
            try:
                content = _adapter().dump_json(self)
                draft.write_bytes(content)
                draft.replace(journal.with_name(_FILE))
            finally:
                draft.unlink(missing_ok=True)
        return len(content)


@cache
def _adapter() -> TypeAdapter[Checkpoint]:
    return TypeAdapter(Checkpoint)
