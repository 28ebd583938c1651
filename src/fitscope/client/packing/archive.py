"""Zips a folder's chosen files, so that the same content always gives the same bytes."""

import shutil
import stat
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fitscope.client.packing.choosing import Choice
from fitscope.errors import FitscopeError
from fitscope.probe.origin import describe_folder
from fitscope.recording.labels import Origin
from fitscope.recording.values import storable
from fitscope.workloads.faults import named

_UNIX = 3


@contextmanager
def zipped(choice: Choice) -> Iterator[Path]:
    """A temporary file, named after the folder."""
    if not any(name.lower().endswith((".py", ".ipynb")) for name in choice.files):
        raise FitscopeError(
            f"{choice.folder} has no Python script (.py) or notebook (.ipynb), apart from any "
            "that git ignores."
        )
    if unreadable := [name for name in choice.files if storable(name) != name]:
        raise FitscopeError(f"The name {named(unreadable[0])} is not UTF-8. Rename or ignore it.")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"{storable(choice.folder.name)[:60]}.zip")
        with zipfile.ZipFile(path, "w") as archive:
            for name, file in sorted(choice.files.items()):
                # Under one folder, or a project with one folder at its top would lose that.
                member = zipfile.ZipInfo(f"project/{name}")
                mode = 0o755 if file.stat().st_mode & stat.S_IXUSR else 0o644
                member.external_attr, member.create_system = (stat.S_IFREG | mode) << 16, _UNIX
                member.compress_type = zipfile.ZIP_DEFLATED
                with file.open("rb") as source, archive.open(member, "w") as target:
                    shutil.copyfileobj(source, target)
        yield path


def find_origin(choice: Choice) -> Origin:
    origin = Origin.of_environment(describe_folder(choice.folder))
    return origin if choice.is_in_repository else Origin(project=origin.project)
