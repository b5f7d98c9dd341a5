"""Time is the database's, and always aware."""

from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    DateTime,
    Dialect,
    Float,
    TypeDecorator,
    case,
    cast,
    select,
    type_coerce,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

# SQLite compares times as text, so this has the width in which SQLAlchemy writes them.
SQLITE_FORMAT = "'%Y-%m-%d %H:%M:%f000'"
# A row that was written by hand may hold 'infinity', which Python has no value for.
EARLIEST, LATEST = datetime(1, 1, 3, tzinfo=UTC), datetime(9999, 12, 29, tzinfo=UTC)


class Timestamp(TypeDecorator[datetime]):
    """timestamptz on PostgreSQL, and text in UTC on SQLite."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        if value.tzinfo is None:
            raise ValueError("a stored time needs a time zone")
        return value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        if value.tzinfo is None:
            return value.replace(tzinfo=UTC)
        return value.astimezone(UTC)


class Now(FunctionElement[datetime]):
    """The start of the statement, plus any seconds. PostgreSQL's now() would stand still through a transaction."""

    type = Timestamp()
    inherit_cache = True


@compiles(Now, "postgresql")
def _on_postgresql(element: Now, compiler: SQLCompiler, **options: Any) -> str:
    seconds = compiler.process(element.clauses, **options)
    if not seconds:
        return "statement_timestamp()"
    return f"(statement_timestamp() + make_interval(secs => {seconds}))"


@compiles(Now, "sqlite")
def _on_sqlite(element: Now, compiler: SQLCompiler, **options: Any) -> str:
    seconds = compiler.process(element.clauses, **options)
    if not seconds:
        return f"strftime({SQLITE_FORMAT}, 'now')"
    return f"strftime({SQLITE_FORMAT}, 'now', {seconds} || ' seconds')"


def now() -> ColumnElement[datetime]:
    return Now()


def now_plus(seconds: float | ColumnElement[Any]) -> ColumnElement[datetime]:
    return Now(cast(seconds, Float))


def finite(moment: ColumnElement[datetime]) -> ColumnElement[datetime]:
    return type_coerce(case((moment > LATEST, LATEST), (moment < EARLIEST, EARLIEST), else_=moment), Timestamp)


def sql_moment(moment: datetime | timedelta) -> datetime | ColumnElement[datetime]:
    """A time, or that long before the database's present."""
    if isinstance(moment, datetime):
        return moment
    return now_plus(-moment.total_seconds())


def read_now(connection: Connection) -> datetime:
    return connection.execute(select(now())).scalar_one()
