"""A database of either engine: transactions with timeouts, and errors in plain words."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from sqlalchemy import Connection, TableClause, bindparam, func, select, text
from sqlalchemy.exc import DBAPIError

from cronctl.config import Config
from cronctl.db.connecting import SQLITE, Timeouts, choose_url
from cronctl.db.stalls import OpenTransactions
from cronctl.db.urls import standard_url
from cronctl.errors import CronctlError

if TYPE_CHECKING:
    from cronctl.db.postgresql import PostgreSQL
    from cronctl.db.sqlite import SQLite

__all__ = ["Database", "Timeouts", "Transactions", "advisory_lock", "existing_tables", "find_tables", "open_database"]

DEFAULT_TIMEOUTS = Timeouts()
TABLES = {
    # Not to_regclass(): it answers from a cache, which misses a table made while this transaction waited for a lock.
    "postgresql": """
        SELECT relname AS name, has_table_privilege(oid, 'SELECT') AS readable FROM pg_class
        WHERE relname IN :names AND relkind IN ('r', 'p', 'v', 'f') AND pg_table_is_visible(oid)
    """,
    "sqlite": "SELECT name, true AS readable FROM sqlite_master WHERE name IN :names AND type != 'index'",
}


class Transactions(Protocol):
    """A Database, or an ORM that shares its transactions with cronctl."""

    def transaction(
        self, timeouts: Timeouts | None = None, *, translate: bool = True
    ) -> AbstractContextManager[Connection]: ...


class Database:
    """Connects on first use. Only `create` makes a SQLite file.

    `name` is its URL, less any secret. `address` is that name in a form that means this database in any other shell.
    """

    file: Path | None = None  # on SQLite

    def __init__(
        self, url: str, *, create: bool = False, timeouts: Timeouts = DEFAULT_TIMEOUTS, pool_size: int = 5
    ) -> None:
        self.url = url = standard_url(url)
        self.timeouts = timeouts
        self.is_sqlite = url.startswith(SQLITE)
        self.open_transactions = OpenTransactions()  # on PostgreSQL, those without a statement timeout
        self._driver: PostgreSQL | SQLite
        if self.is_sqlite:
            from cronctl.db import sqlite

            self._driver = sqlite.SQLite(url, timeouts, pool_size, create=create)
            self.file = self._driver.path
        else:
            from cronctl.db import postgresql

            self._driver = postgresql.PostgreSQL(url, timeouts, pool_size, self.open_transactions)
        self.name = self._driver.name
        self.address = self._driver.address
        self.engine = self._driver.engine
        self.has_password = self._driver.has_password
        self.client_command = self._driver.client_command  # with which the engine's own client runs some SQL here
        self.failure = self._driver.failure  # a driver's error, in plain words
        # Both engines' INSERTs have the same `on_conflict_do_*` methods, and no common type that says so.
        self.insert: Callable[[TableClause], Any] = self._driver.insert

    def reading(self) -> AbstractContextManager[Connection]:
        """Every statement in it sees the database as of one instant."""
        return self._connection("read")

    def transaction(
        self, timeouts: Timeouts | None = None, *, translate: bool = True
    ) -> AbstractContextManager[Connection]:
        """Commits on exit. Without `translate`, the body's own errors pass as they are, for an application's code."""
        return self._connection("write", timeouts, translate)

    def statement(self) -> AbstractContextManager[Connection]:
        """For one self-contained statement: a single round trip, wherever the connection allows it."""
        return self._connection("statement")

    def glance(self) -> AbstractContextManager[Connection]:
        """For one quick read that is made often, and holds no times: a single statement, even behind a pooler."""
        return self._connection("glance")

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _connection(
        self,
        mode: Literal["read", "write", "statement", "glance"],
        timeouts: Timeouts | None = None,
        translate: bool = True,
    ) -> Iterator[Connection]:
        connected = in_body = False
        try:
            with self.engine.connect() as connection:
                connected = True
                with self._driver.begin(connection, mode, timeouts or self._driver.timeouts):
                    in_body = True
                    yield connection
                    in_body = False
        except DBAPIError as error:
            if in_body and not translate:
                raise
            raise self._driver.failure(error.orig or error, connected=connected) from None


def open_database(
    option: str | None,
    config: Config,
    *,
    create: bool = False,
    timeouts: Timeouts = DEFAULT_TIMEOUTS,
    pool_size: int = 5,
) -> Database:
    """An undo line has --db without a password, so the URL that is configured for that same database lends its own."""
    connect = partial(Database, create=create, timeouts=timeouts, pool_size=pool_size)
    database = connect(choose_url(option, config))
    if option is None or database.is_sqlite or database.has_password:
        return database
    with suppress(CronctlError):  # --db does not depend on the other choices being sound
        configured = connect(choose_url(None, config))
        if configured.name == database.name:
            return configured
    return database


def existing_tables(connection: Connection, *names: str) -> set[str]:
    """Those of these names that a statement would find."""
    return set(find_tables(connection, names))


def find_tables(connection: Connection, names: Sequence[str]) -> dict[str, bool]:
    """Each of these tables that exists, and whether this user may read it."""
    query = text(TABLES[connection.dialect.name]).bindparams(bindparam("names", names, expanding=True))
    return {row.name: row.readable for row in connection.execute(query)}


def advisory_lock(connection: Connection, lock: int) -> None:
    """Waits for other transactions that took this lock. SQLite has one writer at a time anyway."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(lock)))
