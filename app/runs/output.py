"""Reads a run's console output, a piece at a time."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from fitscope.app.http.paging import read_cursor
from fitscope.app.runs.run_queries import find_attempt, find_secrets
from fitscope.app.store.tables import OutputRow, RunRow
from fitscope.schemas import Output

_PIECE_CHARACTERS = 200_000


def exists(session: Session, run: RunRow) -> bool:
    if (attempt := find_attempt(session, run, run.attempt)) is None:
        return False
    first = select(OutputRow.event).where(OutputRow.attempt_key == attempt.key).limit(1)
    return bool(attempt.pending_output) or session.scalar(first) is not None


def read(session: Session, run: RunRow, cursor: str | None, tail: bool) -> Output:
    """From the cursor on. With `tail`, the newest piece of that, instead of the oldest."""
    after = read_cursor(cursor) or 0
    attempt = find_attempt(session, run, run.attempt)
    if attempt is None:
        return Output(text="", next="0")
    query = (
        select(OutputRow.event, OutputRow.text)
        .where(OutputRow.attempt_key == attempt.key, OutputRow.event > after)
        .order_by(OutputRow.event.desc() if tail else OutputRow.event)
        .execution_options(yield_per=200)
    )
    pieces: list[tuple[int, str]] = []
    length, is_cut = 0, False
    with session.execute(query) as rows:
        for event, text in rows:
            if is_cut := length >= _PIECE_CHARACTERS:
                break
            pieces.append((event, text))
            length += len(text)
    pieces.sort()
    more = is_cut and not tail
    (secrets,) = find_secrets(session, [run])  # An earlier version's worker has masked nothing.
    return Output(
        text=secrets.hide_text("".join(text for _, text in pieces)),
        pending="" if more else secrets.hide_text(attempt.pending_output),
        next=str(pieces[-1][0] if pieces else after),
        more=more,
        skipped=is_cut and tail,
    )
