"""Backups. One is a zip of an SQLite database, `fitscope.db`, and of `files/` and `uploads/`."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, select, text

from fitscope.app.store.copying import copy_rows, find_tables
from fitscope.app.store.database import Database, find_url, take_turn
from fitscope.app.store.schema import explaining_faults, find_revision, migrate
from fitscope.errors import FitscopeError
from fitscope.recording.ownership import own
from fitscope.settings import Settings

_DATABASE = "fitscope.db"
_STORED_FILE = re.compile(r"files/[0-9a-f]+/\d+-[0-9a-f]+|uploads/[a-z]+-[0-9a-f]+")


def back_up(settings: Settings, archive: Path) -> int:
    """From one snapshot, and with no migration. Returns the number of runs."""
    if archive.exists():
        raise FitscopeError(f"{archive} exists, and is left as it is. Name a new file.")
    with (
        _explaining_files(f"Cannot write {archive}"),
        tempfile.TemporaryDirectory(dir=archive.parent, prefix=".fitscope-") as scratch,
    ):
        runs = _take_snapshot(settings, Path(scratch, _DATABASE))
        (draft := Path(scratch, "draft.zip")).touch(mode=0o600)
        with zipfile.ZipFile(
            draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as packed:
            packed.write(Path(scratch, _DATABASE), _DATABASE)
            for path in (*settings.home.glob("files/*/*"), *settings.home.glob("uploads/*")):
                if _STORED_FILE.fullmatch(name := path.relative_to(settings.home).as_posix()):
                    with suppress(FileNotFoundError):  # Deleted since.
                        packed.write(path, name)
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
        names = _unpack(archive, scratch)
        saved = held.enter_context(closing(_open_sqlite(scratch / _DATABASE)))
        migrate(saved)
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
            copy_rows(tables, source.connection(), target.connection())
            for name in names:
                (settings.home / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(scratch / name, settings.home / name)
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
            return _count_runs(target.connection())


def _unpack(archive: Path, folder: Path) -> list[str]:
    """Returns the names of the stored files."""
    try:
        with zipfile.ZipFile(archive) as packed:
            names = list(filter(_STORED_FILE.fullmatch, dict.fromkeys(packed.namelist())))
            packed.extractall(folder, [_DATABASE, *names])
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, NotImplementedError, RuntimeError):
        raise FitscopeError(f"{archive} is damaged, or is not from `fitscope backup`.") from None
    return names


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
