"""Sends what is due to one destination, so that a slow one delays no other."""

import logging
import time
from contextlib import suppress

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from fitscope.app.background_thread import Service
from fitscope.app.context import Context
from fitscope.app.notifications.composing import compose
from fitscope.app.store.tables import NotificationRow
from fitscope.credentials import find_server_url
from fitscope.notifications import pacing
from fitscope.notifications.destinations import Destination
from fitscope.notifications.message import Message

logger = logging.getLogger(__name__)

RETRY_SECONDS = (5, 30, 120, 600)


class Courier(Service):
    failure = "Cannot send notifications"
    first_pause_seconds = 1  # The first page comes before the import of Apprise.
    stop_seconds = 0.5

    def __init__(self, context: Context, destination: Destination) -> None:
        super().__init__()
        self._context, self._destination = context, destination
        self._is_checked = False

    def tick(self) -> None:
        destination = self._destination
        if not self._is_checked and destination.fault:
            logger.error("FITSCOPE_NOTIFY cannot use %s. %s", destination.label, destination.fault)
        self._is_checked = True
        while not self._stopping and self._take_one_turn():
            pass

    def _take_one_turn(self) -> bool:
        """Returns False if nothing is due."""
        with self._context.database.read() as session:
            rows, at = self._find_next(session)
        if not rows:
            return False
        if at > time.time():
            self._change(rows, due_at=at)
            return True
        try:
            message = self._compose(rows)
        except SQLAlchemyError:
            raise
        except Exception:  # It must not hold up those behind it.
            logger.exception("A notification could not be put into words")
            self._change(rows, due_at=None)
            return True
        # They count as sent from here on, so a server that is killed repeats nothing.
        claim = {"due_at": None, "sent_at": time.time(), "tries": NotificationRow.tries + 1}
        if message and self._change(rows, **claim) and (fault := self._destination.send(message)):
            logger.warning("A notification to %s failed. %s", self._destination.label, fault)
            self._try_later(rows, fault)
        return True

    def _find_next(self, session: Session) -> tuple[list[NotificationRow], float]:
        """What the next message is to cover, and when it may go."""
        now = time.time()
        due = select(NotificationRow).filter_by(destination=self._destination.id)
        due = due.where(NotificationRow.due_at <= now).order_by(NotificationRow.key)
        if (first := session.scalar(due.limit(1))) is None:
            return [], now
        alike = {name: getattr(first, name) for name in ("destination", "owner", "source", "event")}
        waiting = session.scalars(due.filter_by(**alike)).all()
        recent = select(NotificationRow.sent_at).filter_by(**alike).distinct()
        recent = recent.where(NotificationRow.sent_at > now - pacing.WINDOW_SECONDS)
        sent_at = [*filter(None, session.scalars(recent))]
        turn = pacing.next_turn(sent_at, len(waiting), pacing.allowance(first.source), now)
        return list(waiting[: turn.covers]), turn.at

    def _compose(self, rows: list[NotificationRow]) -> Message | None:
        """Takes those that are no longer true out of `rows`. They may be noted again."""
        server = find_server_url(self._context.settings)
        latest: list[Message] = []
        for row in rows[::-1]:
            with self._context.database.read() as session:
                message = compose(session, row, server)
            if message is None:
                rows.remove(row)
                with self._context.database.write() as session:
                    session.execute(delete(NotificationRow).where(_is_as_read(row)))
            elif len(latest := [message, *latest]) == pacing.MOST_LISTED:
                break
        return pacing.gather(latest, len(rows)) if latest else None

    def _change(self, rows: list[NotificationRow], **values: object) -> bool:
        """All or none, and none if another server has touched one since they were read."""
        with suppress(_TakenError), self._context.database.write() as session:
            for row in rows:
                change = update(NotificationRow).where(_is_as_read(row)).values(values)
                if session.scalar(change.returning(NotificationRow.key)) is None:
                    raise _TakenError
            return True
        return False

    def _try_later(self, rows: list[NotificationRow], error: str) -> None:
        now = time.time()
        with self._context.database.write() as session:
            for row in rows:
                may_pass = row.tries < len(RETRY_SECONDS) and not self._destination.fault
                due_at = now + RETRY_SECONDS[row.tries] if may_pass else None
                failure = {"sent_at": None, "failed_at": now, "error": error, "due_at": due_at}
                session.execute(update(NotificationRow).filter_by(key=row.key).values(failure))


class _TakenError(Exception):
    """Rolls the transaction back."""


def _is_as_read(row: NotificationRow) -> ColumnElement[bool]:
    return (NotificationRow.key == row.key) & (NotificationRow.due_at == row.due_at)
