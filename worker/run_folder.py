"""The folder of one attempt: the script's working folder, its journal and its scratch space."""

import fcntl
import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

logger = logging.getLogger(__name__)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.journal = path / "journal.jsonl"
        self.spec = path / "spec.json"
        self.work = path / "work"
        self._given = path / "given.json"
        self.run_id, _, attempt = path.name.rpartition("-")
        self.attempt = int(attempt)

    @contextmanager
    def own(self, *, wait: bool = True) -> Iterator[None]:
        """Held while a process attends to it. Raises BlockingIOError if another one does."""
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            yield
        finally:
            os.close(descriptor)

    def prepare(self, instructions: Mapping[str, Any]) -> None:
        """Write the probe's spec, and note what the working folder holds before the run."""
        scratch = self.path / "scratch"
        scratch.mkdir(exist_ok=True)
        spec = {"journal": str(self.journal), "scratch": str(scratch), **instructions}
        self.spec.write_text(json.dumps(spec), encoding="utf-8")
        self._given.write_text(json.dumps(dict(self._list_files())), encoding="utf-8")

    def written_files(self) -> list[str]:
        """What the script made or changed, smallest first."""
        if not self._given.exists():
            return []
        given = json.loads(self._given.read_text(encoding="utf-8"))
        written = {name: stamp for name, stamp in self._list_files() if given.get(name) != stamp}
        return sorted(written, key=written.__getitem__)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def _list_files(self) -> Iterator[tuple[str, list[int]]]:
        for parent, folders, names in os.walk(self.work):
            folders[:] = [name for name in folders if name != "__pycache__"]
            for path in (Path(parent, name) for name in names):
                if path.is_file() and not path.is_symlink():
                    status = path.stat()
                    yield (
                        path.relative_to(self.work).as_posix(),
                        [status.st_size, status.st_mtime_ns],
                    )
