"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "hosts",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("gpu_note", sa.Text(), nullable=True),
        sa.Column("checkup", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("checkup_state", sa.Text(), nullable=True),
        sa.Column("checkup_requested_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_hosts")),
    )
    op.create_table(
        "jobs",
        sa.Column("key", INTEGER, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("workload", sa.Text(), nullable=False),
        sa.Column("search_text", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("request", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("result", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_jobs")),
        sa.UniqueConstraint("id", name=op.f("uq_jobs_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_jobs_status_key"), "jobs", ["status", "key"], unique=False)
    op.create_table(
        "scripts",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("size_bytes", INTEGER, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("details", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_scripts")),
    )
    op.create_table(
        "series_chunks",
        sa.Column("key", INTEGER, nullable=False),
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("sealed", sa.Boolean(), nullable=False),
        sa.Column("start_time", sa.Double(), nullable=False),
        sa.Column("end_time", sa.Double(), nullable=False),
        sa.Column("row_count", INTEGER, nullable=False),
        sa.Column("names", sa.Text(), nullable=False),
        sa.Column("rollup", sa.LargeBinary(), nullable=True),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_series_chunks")),
    )
    op.create_index(
        op.f("ix_series_chunks_stream_sealed_start_time"),
        "series_chunks",
        ["stream", "sealed", "start_time"],
        unique=False,
    )
    op.create_table(
        "devices",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("host_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("memory_bytes", INTEGER, nullable=True),
        sa.Column("details", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("sampled_at", sa.Double(), nullable=False),
        sa.Column("latest", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("unavailable", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("other_processes", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["host_id"], ["hosts.id"], name=op.f("fk_devices_host_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_devices")),
    )
    op.create_table(
        "runs",
        sa.Column("key", INTEGER, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("workload", sa.Text(), nullable=True),
        sa.Column("script", sa.Text(), nullable=True),
        sa.Column("search_text", sa.Text(), nullable=False),
        sa.Column("overrides", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("args", sa.JSON(), nullable=False),
        sa.Column("entry", sa.Text(), nullable=True),
        sa.Column("data", sa.Text(), nullable=True),
        sa.Column("repeat", INTEGER, nullable=False),
        sa.Column("trial", sa.Boolean(), nullable=False),
        sa.Column("time_limit_seconds", sa.Double(), nullable=True),
        sa.Column("device", sa.Text(), nullable=True),
        sa.Column("device_kind", sa.Text(), nullable=True),
        sa.Column("device_name", sa.Text(), nullable=True),
        sa.Column("device_id", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("error_kind", sa.Text(), nullable=True),
        sa.Column("attempt", INTEGER, nullable=False),
        sa.Column("cancel_requested", sa.Boolean(), nullable=False),
        sa.Column("offered_to", sa.Text(), nullable=True),
        sa.Column("offered_at", sa.Double(), nullable=True),
        sa.Column("heard_at", sa.Double(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=True),
        sa.Column("ended_at", sa.Double(), nullable=True),
        sa.Column("live", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("judgement", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("judged_by", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_runs_job_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_runs")),
        sa.UniqueConstraint("id", name=op.f("uq_runs_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_runs_job_id"), "runs", ["job_id"], unique=False)
    op.create_index(op.f("ix_runs_judged_by"), "runs", ["judged_by"], unique=False)
    op.create_index(op.f("ix_runs_script"), "runs", ["script"], unique=False)
    op.create_index(op.f("ix_runs_status_key"), "runs", ["status", "key"], unique=False)
    op.create_table(
        "attempts",
        sa.Column("key", INTEGER, nullable=False),
        sa.Column("run_key", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("device_id", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("traceback", sa.Text(), nullable=True),
        sa.Column("exit_code", INTEGER, nullable=True),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=True),
        sa.Column("received", INTEGER, nullable=False),
        sa.Column("environment", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("applied_overrides", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("calls", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("evidence", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("timeline", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("notices", sa.JSON(), nullable=False),
        sa.Column("unavailable", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("other_processes", sa.JSON(), nullable=False),
        sa.Column("pending_output", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_key"], ["runs.key"], name=op.f("fk_attempts_run_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_attempts")),
        sa.UniqueConstraint("run_key", "number", name=op.f("uq_attempts_run_key_number")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "epochs",
        sa.Column("attempt_key", INTEGER, nullable=False),
        sa.Column("event", INTEGER, nullable=False),
        sa.Column("fit", INTEGER, nullable=False),
        sa.Column("epoch", INTEGER, nullable=False),
        sa.Column("stage", INTEGER, nullable=False),
        sa.Column("warmup", sa.Boolean(), nullable=False),
        sa.Column("partial", sa.Boolean(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=True),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("steps", INTEGER, nullable=True),
        sa.Column("samples", INTEGER, nullable=True),
        sa.Column("batch_size", INTEGER, nullable=True),
        sa.Column("step_median_seconds", sa.Double(), nullable=True),
        sa.Column("details", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["attempt_key"],
            ["attempts.key"],
            name=op.f("fk_epochs_attempt_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("attempt_key", "event", name=op.f("pk_epochs")),
    )
    op.create_table(
        "files",
        sa.Column("attempt_key", INTEGER, nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("size_bytes", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(
            ["attempt_key"], ["attempts.key"], name=op.f("fk_files_attempt_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("attempt_key", "path", name=op.f("pk_files")),
    )
    op.create_table(
        "fits",
        sa.Column("attempt_key", INTEGER, nullable=False),
        sa.Column("fit", INTEGER, nullable=False),
        sa.Column("description", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["attempt_key"], ["attempts.key"], name=op.f("fk_fits_attempt_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("attempt_key", "fit", name=op.f("pk_fits")),
    )
    op.create_table(
        "output",
        sa.Column("attempt_key", INTEGER, nullable=False),
        sa.Column("event", INTEGER, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["attempt_key"],
            ["attempts.key"],
            name=op.f("fk_output_attempt_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("attempt_key", "event", name=op.f("pk_output")),
    )
