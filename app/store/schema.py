"""Brings a database up to this version's schema."""

import re
from importlib import resources

from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DBAPIError

from fitscope.app.store.database import Database
from fitscope.errors import FitscopeError

_MIGRATIONS = resources.files("fitscope.migrations")
_LOCK_ID = 0x66697473  # Any number that other programs on the database are unlikely to use.


def migrate(database: Database) -> None:
    try:
        with database.engine.begin() as connection:
            if connection.dialect.name == "postgresql":
                connection.execute(text("SELECT pg_advisory_xact_lock(:id)"), {"id": _LOCK_ID})
            _upgrade(connection)
    except DBAPIError as error:
        where = database.url.render_as_string(hide_password=True)
        cause = str(error.orig).strip().splitlines()[0]
        raise FitscopeError(f"Cannot open the database {where}: {cause}") from error


def revisions() -> list[str]:
    """Oldest first. They are numbered, so this needs no Alembic, which is slow to import."""
    names = (entry.name for entry in (_MIGRATIONS / "versions").iterdir())
    return sorted(name[:4] for name in names if re.fullmatch(r"\d{4}_\w+\.py", name))


def _upgrade(connection: Connection) -> None:
    current = None
    if inspect(connection).has_table("alembic_version"):
        current = connection.scalar(text("SELECT version_num FROM alembic_version"))
    known = revisions()
    if current == known[-1]:
        return
    if current is not None and current not in known:
        raise FitscopeError(
            f"The database is at revision {current}, which this fitscope does not know. It was "
            "made by a newer fitscope or by another program, and has been left as it is."
        )
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
