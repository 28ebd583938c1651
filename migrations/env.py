"""Alembic's entry point. `fitscope.app.store.schema` hands it an open transaction."""

from alembic import context

from fitscope.app.store.tables import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,
)
context.run_migrations()
