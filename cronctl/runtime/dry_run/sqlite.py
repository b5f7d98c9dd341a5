"""SQLite's authorizer refuses another connection's writes, and the end of the dry run's own transaction."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from typing import Any

from cronctl.runtime.dry_run.watch import current, refusal

ROW_WRITES = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}
SCHEMA_WRITES = {
    *(sqlite3.SQLITE_CREATE_TABLE, sqlite3.SQLITE_CREATE_INDEX, sqlite3.SQLITE_CREATE_VIEW),
    *(sqlite3.SQLITE_CREATE_TRIGGER, sqlite3.SQLITE_CREATE_VTABLE, sqlite3.SQLITE_ALTER_TABLE),
    *(sqlite3.SQLITE_DROP_TABLE, sqlite3.SQLITE_DROP_INDEX, sqlite3.SQLITE_DROP_VIEW),
    *(sqlite3.SQLITE_DROP_TRIGGER, sqlite3.SQLITE_DROP_VTABLE),
}
STORED_PRAGMAS = {"user_version", "application_id"}


def install() -> None:
    connect = sqlite3.connect

    @wraps(connect)
    def guarded_connect(database: Any, *args: Any, **options: Any) -> Any:
        # The authorizer is asked as a statement is prepared, so a cached one would pass unasked.
        options["cached_statements"] = 0
        connection = connect(database, *args, **options)
        connection.set_authorizer(partial(_authorize_other, database in ("", ":memory:")))
        return connection

    sqlite3.connect = sqlite3.dbapi2.connect = guarded_connect


@contextmanager
def uncommittable(connection: sqlite3.Connection) -> Iterator[None]:
    connection.set_authorizer(partial(_authorize_own, connection))
    try:
        yield
    finally:
        with suppress(sqlite3.ProgrammingError):  # it was closed, which has rolled it back
            connection.set_authorizer(partial(_authorize_other, False))


def _authorize_own(connection: sqlite3.Connection, action: int, first: str | None, *rest: str | None) -> int:
    """After a ROLLBACK, each later statement would commit by itself."""
    if not connection.in_transaction:  # SQLite rolls back by itself, as for INSERT OR ROLLBACK or a full disk
        refusal("a statement after the end of the dry run's transaction")
        return sqlite3.SQLITE_DENY
    if action == sqlite3.SQLITE_TRANSACTION and first != "BEGIN":
        refusal(f"a {first} of the dry run's transaction")
        return sqlite3.SQLITE_DENY
    return sqlite3.SQLITE_OK


def _authorize_other(
    is_in_memory: bool, action: int, first: str | None, second: str | None, schema: str | None, trigger: str | None
) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        writes = second is not None and str(first).lower() in STORED_PRAGMAS
    elif action in ROW_WRITES:
        writes = not str(first).startswith("sqlite_")  # reading json_each() "updates" sqlite_master
    else:
        writes = action in SCHEMA_WRITES
    is_scratch = schema == "temp" or (is_in_memory and schema == "main")
    if writes and not is_scratch and current():
        refusal("a write through another SQLite connection")
        return sqlite3.SQLITE_DENY
    return sqlite3.SQLITE_OK
