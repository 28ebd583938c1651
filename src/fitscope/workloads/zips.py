"""Opens a zip from a stranger within the limits. Projects, .keras and .npz files are all zips."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fitscope import units
from fitscope.workloads.faults import UnusableError, named
from fitscope.workloads.limits import MAX_UNPACKED_BYTES, MAX_UNPACKED_FILES

PIECE_BYTES = 2**20

_LARGEST_INDEX_BYTES = 32 * 2**20
_ENCRYPTED = 0x41
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError, ValueError)
_TOO_MANY = f"An archive may hold up to {MAX_UNPACKED_FILES:,} files, and this one has more."
_TOO_LARGE_ADVICE = "Put large data on the worker, and give the job that data folder."


class _IndexLimitedFile(io.FileIO):
    """zipfile takes in the whole index with one read, before the files in it can be counted."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _LARGEST_INDEX_BYTES:
            raise UnusableError(_TOO_MANY)
        return super().read(-1 if size is None else size)


@contextmanager
def open_zip(path: Path, what: str) -> Iterator[zipfile.ZipFile]:
    """zipfile never yields more of a member than is declared, so the limit holds for liars too."""
    try:
        with _IndexLimitedFile(path) as file, _read_index(file) as archive:
            _check_index(archive.infolist(), path.stat().st_size)
            yield archive
    except _DAMAGE:
        raise UnusableError(f"This is not {what}, or it is damaged or cut short.") from None


def read_pieces(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    try:
        with archive.open(member) as file:
            while piece := file.read(PIECE_BYTES):
                yield piece
    except _DAMAGE:
        raise UnusableError(
            f"{named(member.filename)} is damaged, or is not of the size that the archive declares."
        ) from None


def _read_index(file: io.FileIO) -> zipfile.ZipFile:
    """macOS and Linux write names in UTF-8 without marking them, and Windows in code page 437."""
    try:
        return zipfile.ZipFile(file, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(file)


def _check_index(members: list[zipfile.ZipInfo], archive_bytes: int) -> None:
    if sum(not member.filename.endswith("/") for member in members) > MAX_UNPACKED_FILES:
        raise UnusableError(_TOO_MANY)
    if (total := sum(member.file_size for member in members)) > MAX_UNPACKED_BYTES:
        raise UnusableError(
            f"An archive may unpack to {units.size(MAX_UNPACKED_BYTES)}, and this one holds "
            f"{units.size(total)}. {_TOO_LARGE_ADVICE}"
        )
    if sum(member.compress_size for member in members) > archive_bytes:
        raise zipfile.BadZipFile("Members overlap.")
    for member in members:
        if not 0 <= member.header_offset < archive_bytes:
            raise zipfile.BadZipFile("A member lies outside the file.")
        if member.flag_bits & _ENCRYPTED:
            raise UnusableError(f"{named(member.filename)} is encrypted. Zip it with no password.")
        # zipfile cannot bound what one piece of bzip2 or LZMA expands to.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            method = vars(zipfile)["compressor_names"].get(member.compress_type, "a rare method")
            raise UnusableError(
                f"{named(member.filename)} is compressed with {method}. Use ordinary Deflate, "
                "as `zip -r` and `python -m zipfile -c` do."
            )
