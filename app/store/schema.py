"""Brings a database up to this version's schema."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources

from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DBAPIError

from fitscope.app.store.database import Database, take_turn
from fitscope.errors import FitscopeError

_MIGRATIONS = resources.files("fitscope.migrations")


def migrate(database: Database, revision: str | None = None) -> None:
    revision = revision or revisions()[-1]
    with explaining_faults(database), database.engine.begin() as connection:
        take_turn(connection, "migration")
        if find_revision(connection) != revision:
            _upgrade(connection, revision)


@contextmanager
def explaining_faults(database: Database) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        cause = str(error.orig).strip().splitlines()[0]
        raise FitscopeError(f"Cannot open the database {database.description}: {cause}") from error


def revisions() -> list[str]:
    """Oldest first. They are numbered, so this needs no Alembic, which is slow to import."""
    names = (entry.name for entry in (_MIGRATIONS / "versions").iterdir())
    return sorted(name[:4] for name in names if re.fullmatch(r"\d{4}_\w+\.py", name))


def find_revision(connection: Connection, what: str = "The database") -> str | None:
    """None for an empty database. One that is newer than this code is refused."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    current: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if current is not None and current not in revisions():
        raise FitscopeError(
            f"{what} is at revision {current}, which this fitscope does not know. It was "
            "made by a newer fitscope or by another program, and has been left as it is."
        )
    return current


def _upgrade(connection: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)
