"""Putting the guards in place. They do nothing outside a dry run, and no other command loads them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from sqlalchemy import Connection, Engine, event

from cronctl.db.lending import LentDriver
from cronctl.runtime.dry_run import outside, postgresql, sqlite
from cronctl.runtime.dry_run.statements import check_other
from cronctl.runtime.dry_run.watch import OWN_COMMIT, Watch, current, refusal

GUARDED_DRIVERS = {"psycopg", "psycopg2", "asyncpg", "pysqlite", "aiosqlite"}


@cache
def install() -> None:
    """Before the application is imported, so that the connections which it opens then are guarded too."""
    outside.install()
    sqlite.install()
    postgresql.install()
    event.listen(Engine, "before_cursor_execute", _check_other_driver)


def _check_other_driver(connection: Connection, cursor: object, statement: str, *rest: object) -> None:
    """Such as mysqlclient, of which only the statement's words are seen."""
    if connection.dialect.driver not in GUARDED_DRIVERS and current():
        check_other(statement)


@contextmanager
def uncommittable(watch: Watch, connection: Connection) -> Iterator[None]:
    """Within it, this connection may write, and nothing can end its transaction."""
    driver: Any = connection.connection.dbapi_connection
    with ExitStack() as stack:
        if isinstance(driver, LentDriver):  # whose commit would ask Django for one
            vars(driver)["commit"] = _refuse_commit
            driver = driver.driver
        if connection.dialect.name == "sqlite":
            stack.enter_context(sqlite.uncommittable(driver))
        else:
            connection.exec_driver_sql(postgresql.FAIL_AT_COMMIT)
        stack.enter_context(watch.calling_the_pass(driver))
        yield


def _refuse_commit() -> None:
    raise refusal(OWN_COMMIT)
