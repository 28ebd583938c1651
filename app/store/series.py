"""Stores streams of samples as columnar chunks.

A chunk is a little-endian float64 matrix with the time in its first row, and `names` lists the
other rows. New samples arrive as small open chunks, so that an append writes little. As those
are merged, each 1,024 are sealed into a compressed chunk with a min/max roll-up, for wide charts.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from isal import isal_zlib as zlib  # The same format, in a third of the time.
from sqlalchemy import ColumnElement, delete, func, insert, select
from sqlalchemy.orm import Session

from fitscope.app.store.tables import ChunkRow
from fitscope.runs.series import Series

_CHUNK_ROWS = 1024
_ROLLUP_ROWS = 33
_OPEN_CHUNKS = range(12, 33)


def run_samples(attempt_key: int) -> str:
    return f"samples/{attempt_key}"


def run_steps(attempt_key: int) -> str:
    return f"steps/{attempt_key}"


def device_samples(device_id: str) -> str:
    return f"device/{device_id}"


def append(session: Session, additions: Mapping[str, Series]) -> None:
    """By stream. The caller holds the lock on the run or host that owns them."""
    if not (additions := {stream: new for stream, new in additions.items() if len(new)}):
        return
    totals = select(ChunkRow.stream, func.count(), func.sum(ChunkRow.row_count))
    totals = totals.where(*_is_open(*additions)).group_by(ChunkRow.stream)
    # Not through the session, which would first write the owner's row once more.
    for stream, chunks, rows in session.connection().execute(totals).all():
        # Streams that began together would otherwise all be merged in the same second.
        most_chunks = _OPEN_CHUNKS[zlib.crc32(stream.encode()) % len(_OPEN_CHUNKS)]
        if chunks >= most_chunks or rows / 2 + len(additions[stream]) >= _CHUNK_ROWS:
            additions[stream] = Series.join([*_take_open(session, stream), additions[stream]])
    _insert(session, additions, seal_all=False)


def seal(session: Session, stream: str) -> None:
    """Compress what is left of a stream that has ended."""
    _insert(session, {stream: Series.join(_take_open(session, stream))}, seal_all=True)


def thin(session: Session, stream: str, points: int) -> bool:
    """Keep no more rows than that, with every peak. Returns whether any went."""
    total = select(func.sum(ChunkRow.row_count)).where(ChunkRow.stream == stream)
    if (session.scalar(total) or 0) <= points:
        return False
    kept = read(session, stream, points)
    forget(session, [stream])
    _insert(session, {stream: kept}, seal_all=True)
    return True


def read(
    session: Session, stream: str, points: int, start: float | None = None, end: float | None = None
) -> Series:
    """At most `points` rows between two times, with every peak."""
    start = -math.inf if start is None else start
    end = math.inf if end is None else end
    columns = (ChunkRow.key, ChunkRow.start_time, ChunkRow.end_time, ChunkRow.row_count)
    chunks = session.execute(
        select(*columns, ChunkRow.names, ChunkRow.rollup)
        .where(ChunkRow.stream == stream, ChunkRow.start_time <= end, ChunkRow.end_time >= start)
        .order_by(ChunkRow.start_time)
    ).all()
    if not chunks:
        return Series.join([])
    span = min(end, max(chunk.end_time for chunk in chunks)) - max(start, chunks[0].start_time)
    # A roll-up serves where it is at least as fine as the answer, and not cut by the range.
    longest_rolled = span * _ROLLUP_ROWS / points
    must_thin = sum(chunk.row_count for chunk in chunks[1:-1]) > points
    rolled = {
        key: _decode(names, rollup)
        for key, first, last, _, names, rollup in chunks
        if must_thin and rollup and start <= first and last <= end
        if last - first <= longest_rolled
    }
    whole = _load(session, [chunk.key for chunk in chunks if chunk.key not in rolled])
    parts = whole | rolled
    return Series.join([parts[chunk.key] for chunk in chunks]).between(start, end).thin(points)


def read_since(session: Session, streams: list[str], start: float) -> dict[str, Series]:
    """The last minutes of several streams, in one query."""
    query = select(ChunkRow.stream, ChunkRow.names, ChunkRow.sealed, ChunkRow.data)
    query = query.where(ChunkRow.stream.in_(streams), ChunkRow.end_time >= start)
    parts: dict[str, list[Series]] = {stream: [] for stream in streams}
    for stream, names, sealed, data in session.execute(query):
        parts[stream].append(_decode(names, zlib.decompress(data) if sealed else data))
    return {stream: Series.join(its).between(start, math.inf) for stream, its in parts.items()}


def forget(session: Session, streams: list[str], before: float = math.inf) -> None:
    session.execute(
        delete(ChunkRow).where(ChunkRow.stream.in_(streams), ChunkRow.end_time < before)
    )


def _is_open(*streams: str) -> tuple[ColumnElement[bool], ...]:
    return ChunkRow.stream.in_(streams), ChunkRow.sealed == False  # noqa: E712 (IS skips the index)


def _take_open(session: Session, stream: str) -> list[Series]:
    query = select(ChunkRow.names, ChunkRow.data).where(*_is_open(stream))
    rows = session.execute(query.order_by(ChunkRow.start_time)).all()
    session.execute(delete(ChunkRow).where(*_is_open(stream)))
    return [_decode(names, data) for names, data in rows]


def _insert(session: Session, additions: Mapping[str, Series], *, seal_all: bool) -> None:
    rows = [
        _as_chunk(stream, series.rows(first, first + _CHUNK_ROWS), seal_all)
        for stream, series in additions.items()
        for first in range(0, len(series), _CHUNK_ROWS)
    ]
    if rows:  # With RETURNING they go as one statement, and not as one each.
        session.connection().execute(insert(ChunkRow).returning(ChunkRow.key), rows)


def _as_chunk(stream: str, part: Series, must_seal: bool) -> dict[str, Any]:
    sealed = must_seal or len(part) == _CHUNK_ROWS
    return {
        "stream": stream,
        "sealed": sealed,
        "start_time": float(part.time[0]),
        "end_time": float(part.time[-1]),
        "row_count": len(part),
        "names": ",".join(part.names),
        "rollup": _encode(part.thin(_ROLLUP_ROWS)) if sealed else None,
        "data": zlib.compress(_encode(part), 1) if sealed else _encode(part),
    }


def _load(session: Session, keys: list[int]) -> dict[int, Series]:
    query = select(ChunkRow.key, ChunkRow.names, ChunkRow.sealed, ChunkRow.data)
    return {
        key: _decode(names, zlib.decompress(data) if sealed else data)
        for first in range(0, len(keys), 500)
        for key, names, sealed, data in session.execute(
            query.where(ChunkRow.key.in_(keys[first : first + 500]))
        )
    }


def _encode(series: Series) -> bytes:
    return series.matrix.astype("<f8").tobytes()


def _decode(names: str, data: bytes) -> Series:
    columns = tuple(names.split(",")) if names else ()
    return Series(columns, np.frombuffer(data, "<f8").reshape(1 + len(columns), -1))
