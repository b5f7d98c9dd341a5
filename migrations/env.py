"""Alembic's entry point. cronctl.db.schema passes the connection, or the dialect to print DDL for."""

from alembic import context

context.configure(**context.config.attributes)
with context.begin_transaction():
    context.run_migrations()
