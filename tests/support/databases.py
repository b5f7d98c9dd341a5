"""Throwaway databases. The imports wait until a test needs one."""

import sqlite3
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC
from functools import cache

import pytest

pytest_plugins = ["tests.support.operating"]

ENGINES = ["sqlite", "postgres"]


def sql(database, statement, **parameters):
    from sqlalchemy import text

    with database.transaction() as connection:
        result = connection.execute(text(statement), parameters)
        return result.all() if result.returns_rows else []


def set_clock(database, moment):
    """Freezes the database's time: on PostgreSQL for every new connection, on SQLite for this object's."""
    (_set_sqlite_clock if database.is_sqlite else _set_postgres_clock)(database, moment.astimezone(UTC))


def _set_postgres_clock(database, moment):
    if sql(database, "SELECT to_regclass('clock.reading')")[0][0]:
        sql(database, "UPDATE clock.reading SET moment = :moment", moment=moment)
        return
    sql(database, "CREATE SCHEMA clock")
    sql(database, "CREATE TABLE clock.reading (moment timestamptz)")
    sql(database, "INSERT INTO clock.reading VALUES (:moment)", moment=moment)
    for name in ("now", "statement_timestamp", "clock_timestamp"):
        body = "SELECT moment FROM clock.reading"
        sql(database, f"CREATE FUNCTION clock.{name}() RETURNS timestamptz STABLE LANGUAGE sql AS '{body}'")
    name = sql(database, "SELECT current_database()")[0][0]
    sql(database, f"ALTER DATABASE {name} SET search_path = public, clock, pg_catalog")
    database.close()


def _set_sqlite_clock(database, moment):
    from sqlalchemy import event

    def strftime(*arguments):
        arguments = [database.frozen_at if argument == "now" else argument for argument in arguments]
        with closing(sqlite3.connect(":memory:")) as plain:
            return plain.execute(f"SELECT strftime({', '.join('?' * len(arguments))})", arguments).fetchone()[0]

    if not hasattr(database, "frozen_at"):
        event.listen(database.engine, "connect", lambda raw, _: raw.create_function("strftime", -1, strftime))
        database.close()
    database.frozen_at = moment.isoformat()


def _require(program, package):
    from tests.support.postgres import find_program

    if not find_program(program):
        pytest.skip(f"{program} is not installed. On Debian or Ubuntu: apt-get install {package}")


@contextmanager
def _opened(url, *, upgraded=False):
    from cronctl.db.database import Database

    with closing(Database(url, create=True)) as database:
        if upgraded:
            from cronctl.db.schema import upgrade

            upgrade(database)
        yield database


@cache
def _upgraded_template(server):
    with _opened(server.create_database(), upgraded=True) as database:
        return database.url.rpartition("/")[2]


@contextmanager
def _running_server():
    from tests.support.postgres import PostgresServer

    _require("initdb", "postgresql")
    with PostgresServer() as server:
        yield server


@contextmanager
def _fresh_database(server, template="template1"):
    with _opened(server.create_database(template)) as database:
        yield database
    server.drop_database(database.url)


@pytest.fixture(scope="session")
def postgres_server():
    with _running_server() as server:
        yield server


@pytest.fixture
def private_server():
    """A server that the test may stop and restart."""
    with _running_server() as server:
        yield server


@pytest.fixture
def pgbouncer():
    """Takes a URL, and gives the URL of a PgBouncer in transaction mode in front of it."""
    from tests.support.postgres import PgBouncer

    _require("pgbouncer", "pgbouncer")
    with ExitStack() as running:
        yield lambda url, **options: running.enter_context(PgBouncer(url, **options)).url()


@pytest.fixture
def empty_postgres(postgres_server):
    with _fresh_database(postgres_server) as database:
        yield database


@pytest.fixture
def postgres(postgres_server):
    with _fresh_database(postgres_server, _upgraded_template(postgres_server)) as database:
        yield database


@pytest.fixture
def empty_sqlite(tmp_path_factory):
    with _opened(f"sqlite:///{tmp_path_factory.mktemp('store')}/cronctl.db") as database:
        yield database


@pytest.fixture
def sqlite(tmp_path_factory):
    with _opened(f"sqlite:///{tmp_path_factory.mktemp('store')}/cronctl.db", upgraded=True) as database:
        yield database


@pytest.fixture(params=ENGINES)
def database(request):
    """With cronctl's tables, on each engine."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=ENGINES)
def empty_database(request):
    return request.getfixturevalue(f"empty_{request.param}")
