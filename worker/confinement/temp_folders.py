"""The folders that hold what confined runs write and may not keep."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fitscope import folders
from fitscope.probe.outbox.ownership import own


@contextmanager
def new_temp_folder(base: Path) -> Iterator[Path]:
    """It also clears away those of processes that were killed."""
    base.mkdir(mode=0o700, exist_ok=True)
    if base.is_symlink() or base.stat().st_uid != os.geteuid():
        raise PermissionError(0, f"{base} belongs to another user")
    with ExitStack() as held:
        with own(base):  # Or another could take the new one for an abandoned one.
            for other in base.iterdir():
                with suppress(OSError), own(other, wait=False):
                    folders.remove(other)
            temp_folder = Path(tempfile.mkdtemp(prefix="", dir=base))
            held.enter_context(own(temp_folder))
        held.callback(folders.remove, temp_folder)
        yield temp_folder.resolve()
