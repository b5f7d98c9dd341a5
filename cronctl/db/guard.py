"""Checking and locking a lease in one statement, on a connection of the application's."""

from typing import Any

from sqlalchemy import Connection, bindparam, text, update

from cronctl.db.tables import lease
from cronctl.db.time import now, now_plus

# The timeout keeps a process that freezes before its commit from holding the lease's lock for ever.
POSTGRESQL = """
    SELECT set_config('idle_in_transaction_session_timeout', {idle}, true) FROM cron_lease
    WHERE name = {job} AND owner = {holder} AND expires > statement_timestamp() FOR SHARE
"""
FOR_SQLALCHEMY = text(POSTGRESQL.format(idle=":idle", job=":job", holder=":holder"))
FOR_PSYCOPG = POSTGRESQL.format(idle="%(idle)s", job="%(job)s", holder="%(holder)s")
# Only a write takes SQLite's lock.
FOR_SQLITE = (
    update(lease)
    .where(lease.c.name == bindparam("job"), lease.c.owner == bindparam("holder"), lease.c.expires > now())
    .values(owner=lease.c.owner)
)
ABORT = "DO $$ BEGIN RAISE EXCEPTION 'cronctl: the lease is lost'; END $$"


def guard_lease(connection: Connection, parameters: dict[str, str]) -> bool:
    """Whether the lease is live. If so, it is locked until the transaction ends."""
    if connection.dialect.name == "sqlite":
        return connection.execute(FOR_SQLITE, {key: parameters[key] for key in ("job", "holder")}).rowcount > 0
    return connection.execute(FOR_SQLALCHEMY, parameters).first() is not None


def extend_leases(connection: Connection, owner_prefix: str, locked_for: float, ttl: float) -> None:
    """Even expired ones, so only for a transaction that has kept every other writer out for that many seconds."""
    was_live = lease.c.owner.startswith(owner_prefix) & (lease.c.expires > now_plus(-locked_for))
    connection.execute(update(lease).where(was_live).values(expires=now_plus(ttl)))


def is_in_transaction(connection: Connection) -> bool:
    """After a statement. SQLAlchemy's own answer is yes under AUTOCOMMIT too."""
    pooled: Any = connection.connection
    if connection.dialect.name == "sqlite":
        return bool(pooled.driver_connection.in_transaction)
    return not pooled.dbapi_connection.autocommit


def lacks_lease_table(error: BaseException) -> bool:
    cause = getattr(error, "orig", error)
    code = getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None)
    return code == "42P01" or str(cause) == f"no such table: {lease.name}"  # SQLite has no code for it
