"""Tokens, owners, draining, workers' clocks and retention."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TEXTS = {"scripts": ["owner"], "jobs": ["owner", "idempotency_key"], "runs": ["owner"]}
_NUMBERS = {
    "hosts": ["drained_at", "clock_offset_seconds"],
    "devices": ["online_since"],
    "runs": ["given_up_at"],
    "attempts": ["clock_offset_seconds", "thinned_at"],
}


def upgrade() -> None:
    op.create_table(
        "tokens",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("cookie_digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_tokens")),
        sa.UniqueConstraint("digest", name=op.f("uq_tokens_digest")),
        sa.UniqueConstraint("cookie_digest", name=op.f("uq_tokens_cookie_digest")),
    )
    for table, names in _TEXTS.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.Text()))
        op.execute(f"UPDATE {table} SET owner = 'admin'")  # There was only the server's own token.
    for table, names in _NUMBERS.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.Double()))
    op.create_index(
        op.f("ix_jobs_idempotency_key_owner"), "jobs", ["idempotency_key", "owner"], unique=True
    )
    op.create_index(op.f("ix_runs_owner_started_at"), "runs", ["owner", "started_at"])
