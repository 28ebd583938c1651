"""The tables. A change here needs a migration; a test compares the two."""

from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Text,
    UniqueConstraint,
    event,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

Object = dict[str, Any]

_UNANSWERED = text("answer IS NULL")
# A query must repeat an index's expression to the letter.
NAME_IN_ORDER = "lower(substr(name, 1, 200))"
DEVICE_IN_ORDER = "lower(substr(coalesce(nullif(device_kind, 'gpu'), device_name, device), 1, 200))"


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        # SQLite's INTEGER has 64 bits, and is the only type of key that it numbers by itself.
        int: BigInteger().with_variant(Integer, "sqlite"),
        float: Double,
        str: Text,
        bytes: LargeBinary,
        Object: JSON(none_as_null=True),
        list[Any]: JSON,
    }

    def assign(self, fields: Object) -> None:
        """Those of them that are columns of this table."""
        for name, value in fields.items():
            if name in self.__table__.columns:
                setattr(self, name, value)


class ScriptRow(Base):
    """An upload of any kind."""

    __tablename__ = "scripts"

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    file_name: Mapped[str]
    size_bytes: Mapped[int]
    created_at: Mapped[float]
    details: Mapped[Object]
    """What was found in it: its parameters, entries, notes and so on."""
    owner: Mapped[str | None]
    """Who first uploaded it."""
    content: Mapped[bytes | None] = mapped_column(deferred=True)
    """Of a script. The other kinds can be large, and are files in the data folder."""


class TokenRow(Base):
    """Only digests are kept, so a copy of the database signs nobody in."""

    __tablename__ = "tokens"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[float]


class SessionRow(Base):
    """A browser that is signed in."""

    __tablename__ = "sessions"

    digest: Mapped[str] = mapped_column(primary_key=True)
    """Of its cookie together with its token, so it ends when the token does."""
    name: Mapped[str]
    created_at: Mapped[float]


class HostRow(Base):
    """Locked while one of its devices is granted to a run."""

    __tablename__ = "hosts"

    id: Mapped[str] = mapped_column(primary_key=True)
    gpu_note: Mapped[str | None]
    checkup: Mapped[Object | None] = mapped_column(deferred=True)
    checkup_state: Mapped[str | None]
    checkup_requested_at: Mapped[float | None]
    """Until a checkup answers the request."""
    drained_at: Mapped[float | None]
    clock_offset_seconds: Mapped[float | None]


class DeviceRow(Base):
    __tablename__ = "devices"

    id: Mapped[str] = mapped_column(primary_key=True)
    host_id: Mapped[str] = mapped_column(ForeignKey("hosts.id"))
    kind: Mapped[str]
    name: Mapped[str]
    memory_bytes: Mapped[int | None]
    details: Mapped[Object]
    reported_by: Mapped[str | None]
    """The name of its worker's token."""
    problem: Mapped[str | None]
    seen_at: Mapped[float]
    online_since: Mapped[float | None]
    sampled_at: Mapped[float] = mapped_column(default=0)
    latest: Mapped[Object] = mapped_column(default=dict)
    unavailable: Mapped[Object] = mapped_column(default=dict)
    other_processes: Mapped[list[Any]] = mapped_column(default=list)


class JobRow(Base):
    __tablename__ = "jobs"
    __table_args__ = (
        Index(None, "status", "key"),
        Index(None, "created_at", "key"),
        Index(None, "idempotency_key", "owner", unique=True),
        Index("ix_jobs_unanswered", "key", sqlite_where=_UNANSWERED, postgresql_where=_UNANSWERED),
        {"sqlite_autoincrement": True},
    )

    key: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[str]
    source: Mapped[str] = mapped_column(default="queue")
    name: Mapped[str]
    tags: Mapped[list[Any]] = mapped_column(default=list, server_default="[]")
    note: Mapped[str | None]
    workload: Mapped[str]
    search_text: Mapped[str] = mapped_column(default="")
    status: Mapped[str]
    request: Mapped[Object]
    result: Mapped[Object | None]
    """Kept as it was concluded, since a later version might have run other trials."""
    answer: Mapped[Object | None]
    """A cache of what an ended job concluded, in brief, so that lists compare nothing."""
    owner: Mapped[str | None]
    idempotency_key: Mapped[str | None]
    created_at: Mapped[float]


class RunRow(Base):
    __tablename__ = "runs"
    __table_args__ = (
        Index(None, "status", "key"),
        Index(None, "created_at", "key"),
        Index(None, "owner", "started_at"),
        Index(None, "status", "created_at", "key"),
        Index(None, "ended_at", "key"),
        Index("ix_runs_name_key", text(NAME_IN_ORDER), "key"),
        Index("ix_runs_device_key", text(DEVICE_IN_ORDER), "key"),
        Index(None, "batch_size", "key"),
        Index(None, "epoch_seconds", "key"),
        Index(None, "samples_per_second", "key"),
        {"sqlite_autoincrement": True},
    )

    key: Mapped[int] = mapped_column(primary_key=True)
    """Also the order of each owner's queue."""
    id: Mapped[str] = mapped_column(unique=True)
    job_id: Mapped[str | None] = mapped_column(
        ForeignKey("jobs.id", ondelete="CASCADE"), index=True
    )
    name: Mapped[str]
    tags: Mapped[list[Any]] = mapped_column(default=list, server_default="[]")
    note: Mapped[str | None]
    origin: Mapped[Object] = mapped_column(default=dict, server_default="{}")
    source: Mapped[str] = mapped_column(default="queue")
    owner: Mapped[str | None]
    workload: Mapped[str | None]
    script: Mapped[str | None] = mapped_column(index=True)
    search_text: Mapped[str] = mapped_column(default="")
    overrides: Mapped[Object]
    args: Mapped[list[Any]] = mapped_column(default=list)
    entry: Mapped[str | None]
    data: Mapped[str | None]
    repeat: Mapped[int] = mapped_column(default=1)
    trial: Mapped[bool] = mapped_column(default=False)
    time_limit_seconds: Mapped[float | None]

    device: Mapped[str | None]
    """As the job named it: a kind or an id."""
    device_kind: Mapped[str | None]
    device_name: Mapped[str | None]
    """While queued, the model of hardware that it must run on."""
    device_id: Mapped[str | None]

    status: Mapped[str]
    error: Mapped[str | None]
    error_kind: Mapped[str | None]
    attempt: Mapped[int] = mapped_column(default=0)
    cancel_requested: Mapped[bool] = mapped_column(default=False)
    offered_to: Mapped[str | None]
    offered_at: Mapped[float | None]
    heard_at: Mapped[float | None]
    """When its worker last renewed the lease, by the server's clock."""
    given_up_at: Mapped[float | None]
    """When the latest attempt's lease ran out, unless its worker has spoken since."""
    created_at: Mapped[float]
    started_at: Mapped[float | None]
    ended_at: Mapped[float | None]

    live: Mapped[Object] = mapped_column(default=dict)
    """The latest attempt's headline figures and progress, so that lists read no epochs."""
    batch_size: Mapped[int | None]
    """This and the next two repeat what `live` has, for sorting."""
    epoch_seconds: Mapped[float | None]
    samples_per_second: Mapped[float | None]
    told: Mapped[Object] = mapped_column(default=dict, server_default="{}")
    """The destinations that its own command notifies: of its `end`, and of its `troubles`."""
    judgement: Mapped[Object] = mapped_column(default=dict)
    """A cache of what the rules concluded."""
    judged_by: Mapped[str | None] = mapped_column(index=True)
    """The edition of the rules that did. Null when events have come since."""


@event.listens_for(RunRow, "before_insert")
@event.listens_for(RunRow, "before_update")
def _repeat_figures(_mapper: object, _connection: object, run: RunRow) -> None:
    """Here, so that no code which changes `live` or `overrides` can leave them behind."""
    live = run.live or {}
    timing = live.get("projection") or live.get("timing", {})
    run.batch_size = run.overrides.get("batch_size") or live.get("batch_size")
    run.epoch_seconds = timing.get("epoch_seconds")
    run.samples_per_second = timing.get("samples_per_second")


class AttemptRow(Base):
    __tablename__ = "attempts"
    __table_args__ = (UniqueConstraint("run_key", "number"), {"sqlite_autoincrement": True})

    key: Mapped[int] = mapped_column(primary_key=True)
    run_key: Mapped[int] = mapped_column(ForeignKey("runs.key", ondelete="CASCADE"))
    number: Mapped[int]
    device_id: Mapped[str | None]
    claimed_by: Mapped[str | None]
    """The name of its worker's token. Null for a local run, and for one of before schema 0003."""
    status: Mapped[str]
    error: Mapped[str | None]
    traceback: Mapped[str | None]
    exit_code: Mapped[int | None]
    started_at: Mapped[float]
    ended_at: Mapped[float | None]
    received: Mapped[int] = mapped_column(default=0)
    """The number of the last event stored."""
    environment: Mapped[Object] = mapped_column(default=dict)
    applied_overrides: Mapped[Object] = mapped_column(default=dict)
    calls: Mapped[Object] = mapped_column(default=dict)
    evidence: Mapped[Object] = mapped_column(default=dict)
    timeline: Mapped[Object] = mapped_column(default=dict)
    notices: Mapped[list[Any]] = mapped_column(default=list)
    unavailable: Mapped[Object] = mapped_column(default=dict)
    other_processes: Mapped[list[Any]] = mapped_column(default=list)
    pending_output: Mapped[str] = mapped_column(default="")
    clock_offset_seconds: Mapped[float | None]
    """Added to its events' times. It is fixed at the claim, so that they stay in order."""
    thinned_at: Mapped[float | None]


class _OfAttempt:
    attempt_key: Mapped[int] = mapped_column(
        ForeignKey("attempts.key", ondelete="CASCADE"), primary_key=True, sort_order=-1
    )


class FitRow(_OfAttempt, Base):
    __tablename__ = "fits"

    fit: Mapped[int] = mapped_column(primary_key=True)
    description: Mapped[Object]


class ScriptProfileRow(_OfAttempt, Base):
    __tablename__ = "script_profiles"

    profile: Mapped[Object]


class SourceRow(_OfAttempt, Base):
    __tablename__ = "sources"

    file: Mapped[str] = mapped_column(primary_key=True)
    text: Mapped[str | None]
    reason: Mapped[str | None]


class ConfigRow(_OfAttempt, Base):
    __tablename__ = "configs"

    file: Mapped[str] = mapped_column(primary_key=True)
    text: Mapped[str]


class EpochRow(_OfAttempt, Base):
    __tablename__ = "epochs"

    event: Mapped[int] = mapped_column(primary_key=True)
    """The number of the event that brought it, which gives the order."""
    fit: Mapped[int]
    epoch: Mapped[int]
    stage: Mapped[int]
    warmup: Mapped[bool]
    partial: Mapped[bool]
    started_at: Mapped[float | None]
    seconds: Mapped[float]
    steps: Mapped[int | None]
    samples: Mapped[int | None]
    batch_size: Mapped[int | None]
    step_median_seconds: Mapped[float | None]
    details: Mapped[Object]
    """The epoch's other fields: its metrics, its breakdown and so on."""


class OutputRow(_OfAttempt, Base):
    __tablename__ = "output"

    event: Mapped[int] = mapped_column(primary_key=True)
    text: Mapped[str]


class FileRow(_OfAttempt, Base):
    __tablename__ = "files"

    path: Mapped[str] = mapped_column(primary_key=True)
    size_bytes: Mapped[int]


class NotificationRow(Base):
    """One event of a run or a job, for one destination. It stays, so that it is sent once."""

    __tablename__ = "notifications"
    __table_args__ = (
        UniqueConstraint("subject_id", "event", "destination"),
        Index(None, "destination", "due_at"),
    )

    key: Mapped[int] = mapped_column(primary_key=True)
    subject_id: Mapped[str]
    event: Mapped[str]
    destination: Mapped[str]
    """A digest, since the URL is a secret."""
    owner: Mapped[str]
    source: Mapped[str]
    created_at: Mapped[float]
    due_at: Mapped[float | None]
    """Null once it has been sent or given up."""
    sent_at: Mapped[float | None]
    tries: Mapped[int] = mapped_column(default=0)
    failed_at: Mapped[float | None]
    error: Mapped[str | None]


class ChunkRow(Base):
    """Up to 1,024 samples of one stream, in columns. `store/series.py` has the format."""

    __tablename__ = "series_chunks"
    __table_args__ = (Index(None, "stream", "sealed", "start_time"),)

    key: Mapped[int] = mapped_column(primary_key=True)
    stream: Mapped[str]
    sealed: Mapped[bool]
    start_time: Mapped[float]
    end_time: Mapped[float]
    row_count: Mapped[int]
    names: Mapped[str]
    # Before `data`, so that SQLite reads a roll-up without walking through the data's pages.
    rollup: Mapped[bytes | None]
    data: Mapped[bytes]
