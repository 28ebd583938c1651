"""Connections and transactions, the same on SQLite and PostgreSQL."""

import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session

from fitscope.errors import FitscopeError
from fitscope.settings import Settings, make_private

_AFTER_COMMIT = "after_commit"


class Database:
    def __init__(self, url: URL) -> None:
        self.url = url
        self._write_turn: AbstractContextManager[Any] = nullcontext()
        if self.url.get_backend_name() == "sqlite":
            self.engine = _sqlite_engine(self.url)
            self._reader = self.engine.execution_options(begin="BEGIN")
            # SQLite's own wait for the write lock sleeps in steps of up to 100 ms.
            self._write_turn = threading.Lock()
        else:
            self.engine = create_engine(
                self.url,
                pool_size=20,
                max_overflow=25,
                pool_use_lifo=True,
                pool_pre_ping=True,
                connect_args={"connect_timeout": 5},
            )
            self._reader = self.engine.execution_options(isolation_level="REPEATABLE READ")

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One snapshot, so that a run and its epochs agree."""
        with Session(self._reader) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction. Lock rows with `with_for_update`, in the order host, job, run."""
        with self._write_turn, Session(self.engine, expire_on_commit=False) as session:
            with session.begin():
                yield session
            # Inside the turn, so that events are published in the order of their commits.
            for action in session.info.get(_AFTER_COMMIT, ()):
                action()

    @property
    def description(self) -> str:
        return self.url.set(query={}).render_as_string(hide_password=True)

    def close(self) -> None:
        self.engine.dispose()


def take_turn(connection: Connection, purpose: str) -> None:
    """Keep other servers from the same work until the transaction ends. SQLite has one writer."""
    if connection.dialect.name == "postgresql":
        lock_id = zlib.crc32(f"fitscope {purpose}".encode())
        connection.execute(select(func.pg_advisory_xact_lock(lock_id)))


def after_commit(session: Session, action: Callable[[], object]) -> None:
    """Do something once the transaction's changes can be seen, and not if it is rolled back."""
    session.info.setdefault(_AFTER_COMMIT, []).append(action)


def find_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.make_folder() / "fitscope.db"))
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        url = URL.create("unreadable")
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg", "postgresql+psycopg2"):
        if find_spec("psycopg") is None:  # The light install leaves it out.
            raise FitscopeError("PostgreSQL needs its driver: pip install 'psycopg[binary]'")
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise FitscopeError(
        "FITSCOPE_DATABASE_URL must look like postgresql://user:password@host/database "
        "or sqlite:////path/to/fitscope.db."
    )


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(url, max_overflow=40, connect_args={"timeout": 30})

    @event.listens_for(engine, "do_connect")
    def keep_private(*_: object) -> None:
        """SQLite makes its -wal and -shm with the mode of the database."""
        with suppress(OSError):  # Not `touch` on one that exists: closing it drops SQLite's locks.
            Path(url.database or "").touch(mode=0o600, exist_ok=False)
        for suffix in ("", "-wal", "-shm"):
            make_private(Path(f"{url.database}{suffix}"))

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.isolation_level = None
        for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads and only then asks to write fails at once if another has written.
        options = connection.get_execution_options()
        connection.exec_driver_sql(options.get("begin", "BEGIN IMMEDIATE"))

    return engine
