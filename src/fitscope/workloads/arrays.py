"""Lists the arrays in an .npz from their headers alone, so nothing is unpickled or unpacked."""

import io
import math
import tokenize
import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path

from fitscope.workloads.faults import UnusableError, named
from fitscope.workloads.zips import open_zip

_MOST_ARRAYS = 100
_HEADER_BYTES = 2**14
_HOW_TO_SAVE = "Save arrays of numbers with `numpy.savez('data.npz', x=x, y=y)`."


@dataclass(frozen=True)
class Array:
    name: str
    shape: tuple[int, ...]
    dtype: str

    def __str__(self) -> str:
        return f"{self.name[:60]} {self.shape} {self.dtype}"


def list_arrays(path: Path) -> list[Array]:
    with open_zip(path, "an .npz file from numpy.savez") as archive:
        members = archive.infolist()
        if not 0 < len(members) <= _MOST_ARRAYS:
            raise UnusableError(
                f"An .npz may hold 1 to {_MOST_ARRAYS} arrays, and this one has {len(members):,}. "
                + _HOW_TO_SAVE
            )
        return [_read_header(archive, member) for member in members]


def _read_header(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    from numpy.lib import format as npy  # Here, so that an idle server does without NumPy.

    name = member.filename.removesuffix(".npy")
    with archive.open(member) as file:
        head = io.BytesIO(file.read(_HEADER_BYTES))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About headers that Python 2 wrote.
            is_first_version = npy.read_magic(head) == (1, 0)
            read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            shape, _, dtype = read(head)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError, tokenize.TokenError):
        raise UnusableError(f"{named(name)} is not a NumPy array. {_HOW_TO_SAVE}") from None
    if dtype.hasobject:
        raise UnusableError(
            f"{named(name)} holds pickled Python objects, which could run code when loaded. "
            f"Pad rows of unequal length. {_HOW_TO_SAVE}"
        )
    if dtype.kind not in "biufSU":
        raise UnusableError(f"{named(name)} holds {named(dtype)}, not numbers. {_HOW_TO_SAVE}")
    # NumPy sets aside the memory that the header asks for before it reads any data.
    stored_bytes = member.file_size - head.tell()
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != stored_bytes:
        raise UnusableError(f"{named(name)} is damaged: its data does not fill its shape.")
    return Array(name, shape, dtype.name)
