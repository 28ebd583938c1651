"""What an admin is shown of each destination."""

from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from fitscope.app.store.tables import NotificationRow
from fitscope.notifications.destinations import Destination


class Standing(NamedTuple):
    label: str
    fault: str | None
    sent_at: float | None
    failed_at: float | None
    error: str | None
    waiting: int


def describe(session: Session, destination: Destination) -> Standing:
    is_own = NotificationRow.destination == destination.id
    totals = select(func.max(NotificationRow.sent_at), func.count(NotificationRow.due_at))
    sent_at, waiting = session.execute(totals.where(is_own)).one()
    failures = select(NotificationRow.failed_at, NotificationRow.error)
    failures = failures.where(is_own, NotificationRow.failed_at.is_not(None))
    latest = session.execute(failures.order_by(NotificationRow.failed_at.desc()).limit(1)).first()
    failed_at, error = latest or (None, None)
    return Standing(destination.label, destination.fault, sent_at, failed_at, error, waiting)
