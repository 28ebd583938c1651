"""Makes a backup, and restores one into a database of either kind."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from json import JSONDecodeError
from pathlib import Path

from sqlalchemy import URL, Connection, inspect, select, text
from sqlalchemy.exc import DBAPIError

from fitscope.app.store.backup_archive import DATABASE, DamagedError, pack, unpack
from fitscope.app.store.database import Database, find_url, take_turn
from fitscope.app.store.database_copy import copy_rows, find_tables
from fitscope.app.store.files import FileStore
from fitscope.app.store.schema import explaining_faults, find_revision, migrate
from fitscope.app.store.tables import AttemptRow, Base, FileRow, RunRow, ScriptRow
from fitscope.errors import FitscopeError
from fitscope.probe.outbox.ownership import own
from fitscope.settings import Settings

logger = logging.getLogger(__name__)


def back_up(settings: Settings, archive: Path) -> int:
    """From one snapshot, and with no migration. Returns the number of runs."""
    if archive.exists():
        raise FitscopeError(f"{archive} exists, and is left as it is. Name a new file.")
    with (
        _explaining_files(f"Cannot write {archive}"),
        tempfile.TemporaryDirectory(dir=archive.parent, prefix=".fitscope-") as scratch,
    ):
        snapshot, draft = Path(scratch, DATABASE), Path(scratch, "draft.zip")
        runs = _take_snapshot(settings, snapshot)
        pack(draft, snapshot, settings.home)
        draft.replace(archive)
    return runs


def restore_from(settings: Settings, archive: Path) -> int:
    """All of it or nothing. A backup of an earlier version is migrated."""
    with ExitStack() as held:
        try:
            held.enter_context(own(settings.make_folder(), wait=False))
        except BlockingIOError:
            raise FitscopeError(f"A server is running from {settings.home}. Stop it.") from None
        held.enter_context(_explaining_files(f"Cannot restore {archive}"))
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory(dir=settings.home)))
        names = unpack(archive, scratch)
        saved = held.enter_context(closing(_open_sqlite(scratch / DATABASE)))
        _check_and_migrate(saved, archive)
        database = held.enter_context(closing(Database(find_url(settings))))
        migrate(database)
        with saved.read() as source, explaining_faults(database), database.write() as target:
            tables = find_tables(source.connection())
            take_turn(target.connection(), "restore")
            if any(target.execute(select(table).limit(1)).first() for table in tables):
                raise FitscopeError(
                    f"The database {database.description} is not empty, and is left as it is. "
                    "Restore into a new database or a new FITSCOPE_HOME."
                )
            try:
                copy_rows(tables, source.connection(), target.connection())
            except JSONDecodeError:
                raise DamagedError(archive, f"a value in its {DATABASE} is not JSON") from None
            for name in names:
                settings.make_folder(*Path(name).parent.parts)
                shutil.move(scratch / name, settings.home / name)
            if missing := _count_missing_files(settings, source.connection()):
                logger.warning(
                    "%s lacks %d of the uploads and runs' files that it lists.", archive, missing
                )
            return _count_runs(target.connection())


def _take_snapshot(settings: Settings, path: Path) -> int:
    url = find_url(settings)
    with (
        closing(Database(url)) as database,
        closing(_open_sqlite(path)) as copy,
        explaining_faults(database),
        database.read() as source,
    ):
        is_there = url.get_backend_name() != "sqlite" or Path(url.database or "").exists()
        if not (revision := is_there and find_revision(source.connection())):
            raise FitscopeError(
                f"There is no data in {database.description}. Set FITSCOPE_HOME and "
                "FITSCOPE_DATABASE_URL as the server has them."
            )
        migrate(copy, revision)
        with copy.write() as target:
            copy_rows(find_tables(target.connection()), source.connection(), target.connection())
            if missing := _count_missing_files(settings, target.connection()):
                logger.warning(
                    "%s lacks %d of the uploads and runs' files that the database lists, and so "
                    "will the backup. Is FITSCOPE_HOME as the server has it?",
                    settings.home,
                    missing,
                )
            return _count_runs(target.connection())


def _check_and_migrate(saved: Database, archive: Path) -> None:
    """First, so that a fault of the backup is not blamed on the database that it would fill."""
    try:
        with saved.read() as session:
            if session.scalar(text("PRAGMA quick_check(1)")) != "ok":
                raise DamagedError(archive, f"its {DATABASE} is corrupt")
            if find_revision(session.connection(), f"The database in {archive}") is None:
                raise DamagedError(archive, f"its {DATABASE} is empty, or is another program's")
            if session.execute(text("PRAGMA foreign_key_check")).first():
                raise DamagedError(archive, f"rows are missing from its {DATABASE}")
    except DBAPIError as error:
        raise DamagedError(archive, f"its {DATABASE} cannot be read ({error.orig})") from None
    migrate(saved)
    if missing := Base.metadata.tables.keys() - inspect(saved.engine).get_table_names():
        raise DamagedError(archive, f"its {DATABASE} has no table {min(missing)}")


def _count_missing_files(settings: Settings, connection: Connection) -> int:
    store = FileStore(settings)
    written = select(RunRow.id, AttemptRow.number, FileRow.path).select_from(FileRow)
    uploaded = select(ScriptRow.id).where(ScriptRow.kind != "script")
    paths = [
        *(store.locate(*row) for row in connection.execute(written.join(AttemptRow).join(RunRow))),
        *map(store.locate_upload, connection.scalars(uploaded)),
    ]
    return sum(not path.is_file() for path in paths)


def _open_sqlite(path: Path) -> Database:
    return Database(URL.create("sqlite", database=str(path)))


def _count_runs(connection: Connection) -> int:
    return int(connection.scalar(text("SELECT count(*) FROM runs")))


@contextmanager
def _explaining_files(failure: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FitscopeError(f"{failure}: {error.strerror or error}.") from None
