"""Keeps the files that runs wrote, in the server's data folder."""

import hashlib
import shutil
from pathlib import Path

from fitscope.settings import Settings


class FileStore:
    def __init__(self, settings: Settings) -> None:
        self._root = settings.home / "files"

    def locate(self, run_id: str, attempt: int, path: str) -> Path:
        """Named by a digest, so that no name that a script chose ever reaches the file system."""
        return self._root / run_id / f"{attempt}-{hashlib.sha256(path.encode()).hexdigest()[:32]}"

    def remove(self, run_id: str) -> None:
        shutil.rmtree(self._root / run_id, ignore_errors=True)
