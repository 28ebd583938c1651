"""Tags, notes, origins and config files, and the figures that lists show and sort by."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
OBJECT = sa.JSON(none_as_null=True)


def upgrade() -> None:
    for table in ("jobs", "runs"):
        op.add_column(table, sa.Column("tags", sa.JSON(), nullable=False, server_default="[]"))
        op.add_column(table, sa.Column("note", sa.Text()))
    op.add_column("jobs", sa.Column("answer", OBJECT))
    op.add_column("runs", sa.Column("origin", OBJECT, nullable=False, server_default="{}"))
    op.add_column("runs", sa.Column("told", OBJECT, nullable=False, server_default="{}"))
    op.add_column("runs", sa.Column("batch_size", INTEGER))
    op.add_column("runs", sa.Column("epoch_seconds", sa.Double()))
    op.add_column("runs", sa.Column("samples_per_second", sa.Double()))
    _fill_figures()
    _fill_projects()
    for name in ("ended_at", "batch_size", "epoch_seconds", "samples_per_second"):
        op.create_index(op.f(f"ix_runs_{name}_key"), "runs", [name, "key"])
    op.create_index(op.f("ix_runs_status_created_at_key"), "runs", ["status", "created_at", "key"])
    device = "lower(substr(coalesce(nullif(device_kind, 'gpu'), device_name, device), 1, 200))"
    op.create_index("ix_runs_name_key", "runs", [sa.text("lower(substr(name, 1, 200))"), "key"])
    op.create_index("ix_runs_device_key", "runs", [sa.text(device), "key"])
    unanswered = sa.text("answer IS NULL")
    op.create_index(
        "ix_jobs_unanswered", "jobs", ["key"], sqlite_where=unanswered, postgresql_where=unanswered
    )
    op.create_table(
        "notifications",
        sa.Column("key", INTEGER, nullable=False),
        sa.Column("subject_id", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("sent_at", sa.Double()),
        sa.Column("tries", INTEGER, nullable=False),
        sa.Column("failed_at", sa.Double()),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_notifications")),
        sa.UniqueConstraint(
            "subject_id",
            "event",
            "destination",
            name=op.f("uq_notifications_subject_id_event_destination"),
        ),
    )
    op.create_index(
        op.f("ix_notifications_destination_due_at"), "notifications", ["destination", "due_at"]
    )
    op.create_table(
        "configs",
        sa.Column("attempt_key", INTEGER, nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["attempt_key"],
            ["attempts.key"],
            name=op.f("fk_configs_attempt_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("attempt_key", "file", name=op.f("pk_configs")),
    )


def _fill_figures() -> None:
    """In Python, since PostgreSQL reads nothing out of JSON that has a NUL in any of its text."""
    runs = sa.table(
        "runs",
        *(sa.column(name, INTEGER) for name in ("key", "batch_size")),
        *(sa.column(name, OBJECT) for name in ("overrides", "live")),
        *(sa.column(name, sa.Double[float]()) for name in ("epoch_seconds", "samples_per_second")),
    )
    changes = []
    for key, overrides, live in op.get_bind().execute(
        sa.select(*runs.c["key", "overrides", "live"])
    ):
        timing = live.get("projection") or live.get("timing", {})
        changes.append(
            {
                "run": key,
                "batch_size": overrides.get("batch_size") or live.get("batch_size"),
                "epoch_seconds": timing.get("epoch_seconds"),
                "samples_per_second": timing.get("samples_per_second"),
            }
        )
    if changes:
        op.get_bind().execute(runs.update().where(runs.c.key == sa.bindparam("run")), changes)


def _fill_projects() -> None:
    attempts = sa.table("attempts", sa.column("run_key", INTEGER), sa.column("environment", OBJECT))
    runs = sa.table("runs", sa.column("key", INTEGER), sa.column("origin", OBJECT))
    changes = [
        {"run": key, "origin": {"project": project[:300]}}
        for key, environment in op.get_bind().execute(sa.select(attempts))
        if isinstance(project := environment.get("project"), str)
    ]
    if changes:
        op.get_bind().execute(runs.update().where(runs.c.key == sa.bindparam("run")), changes)
