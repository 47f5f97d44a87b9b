"""Alembic runs this inside the transaction that `Database` holds."""

from alembic import context

from hhodmd_store.tables import Row

context.configure(context.config.attributes["connection"], target_metadata=Row.metadata, render_as_batch=True)
context.run_migrations()
