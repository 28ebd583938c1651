"""The environments that this machine's workers have built, and uv's downloads for them.

Each is a folder. A worker holds a shared lock on those that it uses, and the system lets go if the
worker dies. A folder counts only once it has a seal, which lies where no build or run can write.
"""

import fcntl
import hashlib
import os
import secrets
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fitscope import folders
from fitscope.probe.outbox.ownership import own

_POLL_SECONDS = 0.1
_DOWNLOADS = "downloads-"


class Entry:
    def __init__(self, path: Path) -> None:
        self.path, self.content, self._seal = path, path / "content", path / "seal"

    def seal(self) -> None:
        size, fingerprint = self._survey()
        draft = self._seal.with_suffix(f".{secrets.token_hex(4)}")
        draft.write_text(f"{size} {fingerprint}")
        draft.replace(self._seal)

    def check(self) -> bool:
        """Marks it as just used, or breaks the seal if an unconfined run has changed it."""
        with suppress(FileNotFoundError):
            if self._seal.read_text().endswith(self._survey()[1]):
                os.utime(self._seal)
                return True
            self._seal.unlink()
        return False

    def read_seal(self) -> tuple[float, int]:
        """When it was last used, and its size. Both are 0 without a seal."""
        with suppress(OSError, ValueError):
            return self._seal.stat().st_mtime, int(self._seal.read_text().partition(" ")[0])
        return 0, 0

    def _survey(self) -> tuple[int, str]:
        size, stamps = 0, []
        for path, status in folders.walk(self.content):
            size += status.st_size
            if not stat.S_ISDIR(status.st_mode) and "/__pycache__/" not in (name := str(path)):
                stamps.append(os.fsencode(f"{name} {status.st_size} {status.st_mtime_ns}"))
        return size, hashlib.sha256(b"\0".join(sorted(stamps))).hexdigest()


class Cache:
    """What its methods return is safe from removal until `held` closes."""

    def __init__(self, root: Path, most_bytes: float, held: ExitStack) -> None:
        self._root, self._most_bytes, self._held = root, most_bytes, held

    def find(self, key: str) -> Entry | None:
        with own(self._root):
            sealed = [each.parent for each in self._root.glob(f"{key}-*/seal")]
            entries = [_hold(path, self._held) for path in sealed]
        return next((entry for entry in entries if entry.check()), None)

    def add(self, key: str) -> Entry:
        with own(self._root):
            return _hold(Path(tempfile.mkdtemp(prefix=f"{key}-", dir=self._root)), self._held)

    @contextmanager
    def downloads(self, scope: str) -> Iterator[Path]:
        with ExitStack() as held:
            with own(self._root):
                entry = _hold(self._root / f"{_DOWNLOADS}{scope}", held)
            held.callback(entry.seal)
            yield entry.content

    @contextmanager
    def turn_to_build(self, key: str, while_waiting: Callable[[], None]) -> Iterator[None]:
        """So that workers which need the same environment at once build it only once."""
        with ExitStack() as turn:
            with own(self._root):
                place = _hold(self._root / f"turn-{key}", turn).content
            while True:
                with suppress(BlockingIOError):
                    turn.enter_context(own(place, wait=False))
                    break
                while_waiting()
                time.sleep(_POLL_SECONDS)
            yield

    def tidy(self) -> None:
        """Removes what is unfinished. Over the limit, downloads go, then the longest unused."""
        with own(self._root):
            seals = {path: Entry(path).read_seal() for path in self._root.iterdir()}
            total = sum(size for _, size in seals.values())
            for path in sorted(seals, key=lambda it: (_DOWNLOADS not in it.name, seals[it])):
                used_at, size = seals[path]
                if used_at and total <= self._most_bytes:
                    continue
                with suppress(OSError), own(path, wait=False):
                    (path / "seal").unlink(missing_ok=True)
                    folders.remove(path)
                    total -= size


def _hold(path: Path, held: ExitStack) -> Entry:
    (entry := Entry(path)).content.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY)
    held.callback(os.close, descriptor)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return entry
