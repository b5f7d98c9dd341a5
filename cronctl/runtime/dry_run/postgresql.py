"""Each query of another connection runs in a read-only transaction, with psycopg, psycopg2 or asyncpg.

A session's default would not do: behind a pooler it would make the application's other clients read-only.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from functools import cache, partial, wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from cronctl.runtime.dry_run.outside import connecting_to_database
from cronctl.runtime.dry_run.statements import OTHER_WRITE, check_other, check_own
from cronctl.runtime.dry_run.watch import current, refusal

READ_ONLY_VIOLATION = "25006"  # the SQLSTATE
IDLE = 0  # libpq's transaction status
# A held cursor is read at COMMIT, so this fails any commit that gets past the checks. It needs no grant.
FAIL_AT_COMMIT = "DECLARE cronctl_dry_run CURSOR WITH HOLD FOR SELECT ('a dry run cannot commit ' || random())::int"

Method = Callable[..., Any]
_is_checked = ContextVar("is_checked", default=False)  # within a call, a driver may call its own methods


def install() -> None:
    _guard_psycopg()
    if find_spec("psycopg2"):
        _guard_psycopg2(import_module("psycopg2"))
    if find_spec("asyncpg"):
        _guard_asyncpg(import_module("asyncpg"))


def _must_check() -> bool:
    return current() is not None and not _is_checked.get()


@contextmanager
def _checked() -> Iterator[None]:
    token = _is_checked.set(True)
    try:
        yield
    except Exception as error:
        if READ_ONLY_VIOLATION in (getattr(error, "sqlstate", None), getattr(error, "pgcode", None)):
            raise refusal(OTHER_WRITE) from error
        raise
    finally:
        _is_checked.reset(token)


@contextmanager
def _read_only(execute: Callable[[str], object], *, autocommits: bool) -> Iterator[None]:
    with _checked():
        execute("BEGIN READ ONLY" if autocommits else "SET TRANSACTION READ ONLY")
        try:
            yield
        finally:
            if autocommits:
                execute("COMMIT")  # which keeps what set_config() did


@asynccontextmanager
async def _async_read_only(execute: Callable[[str], Awaitable[object]], *, autocommits: bool) -> AsyncIterator[None]:
    with _checked():
        await execute("BEGIN READ ONLY" if autocommits else "SET TRANSACTION READ ONLY")
        try:
            yield
        finally:
            if autocommits:
                await execute("COMMIT")


def _wrap(owner: type, names: str, wrapper: Callable[[Method], Method]) -> None:
    for name in names.split():
        if hasattr(owner, name):  # releases differ
            method = getattr(owner, name)
            setattr(owner, name, wraps(method)(wrapper(method)))


def _is_own(connection: object) -> bool:
    watch = current()
    return watch is not None and connection is watch.connection


def _needs_read_only(cursor: Any, query: Any) -> bool:
    """For psycopg and psycopg2."""
    if not _must_check():
        return False
    connection = cursor.connection
    if isinstance(query, bytes):
        query = query.decode(errors="replace")
    elif hasattr(query, "as_string"):
        query = query.as_string(connection)
    elif not isinstance(query, str):  # a template string
        query = " ".join(query.strings)
    if not _is_own(connection):
        return check_other(query)
    check_own(query)
    if connection.info.transaction_status == IDLE:
        raise refusal("a statement after the end of the dry run's transaction")
    return False


def _autocommits(connection: Any) -> bool:
    return bool(connection.autocommit and connection.info.transaction_status == IDLE)


def _guarded_execute(method: Method) -> Method:
    def execute(cursor: Any, query: Any, *args: Any, **kwargs: Any) -> Any:
        if not _needs_read_only(cursor, query):
            return method(cursor, query, *args, **kwargs)
        connection = cursor.connection
        with _read_only(connection.cursor().execute, autocommits=_autocommits(connection)):
            return method(cursor, query, *args, **kwargs)

    return execute


def _guarded_async_execute(method: Method) -> Method:
    async def execute(cursor: Any, query: Any, *args: Any, **kwargs: Any) -> Any:
        if not _needs_read_only(cursor, query):
            return await method(cursor, query, *args, **kwargs)
        async with _async_read_only(cursor.connection.execute, autocommits=_autocommits(cursor.connection)):
            return await method(cursor, query, *args, **kwargs)

    return execute


def _refused_on_others(method: Method) -> Method:
    """For calls that cannot be held to reading."""

    def call(owner: Any, *args: Any, **kwargs: Any) -> Any:
        if _must_check() and not _is_own(getattr(owner, "connection", owner)):
            raise refusal(f"{method.__name__}() on another database connection")
        return method(owner, *args, **kwargs)

    return call


def _refused_on_own(method: Method) -> Method:
    def end(connection: Any) -> Any:
        if _is_own(connection):
            raise refusal(f"a {method.__name__.upper()} of the dry run's transaction")
        return method(connection)

    return end


def _guard_psycopg() -> None:
    import psycopg

    for cursor in (psycopg.Cursor, psycopg.ServerCursor):
        _wrap(cursor, "execute executemany", _guarded_execute)
    for async_cursor in (psycopg.AsyncCursor, psycopg.AsyncServerCursor):
        _wrap(async_cursor, "execute executemany", _guarded_async_execute)
    _wrap(psycopg.Cursor, "copy stream", _refused_on_others)
    _wrap(psycopg.AsyncCursor, "copy stream", _refused_on_others)
    _wrap(psycopg.Connection, "commit rollback", _refused_on_own)


def _guard_psycopg2(psycopg2: Any) -> None:
    """Its classes are written in C, so its connections and cursors are made from subclasses."""

    @cache
    def guarded_cursor(base: type) -> type:
        cursor = type(base.__name__, (base,), {})
        _wrap(cursor, "execute executemany", _guarded_execute)
        _wrap(cursor, "callproc copy_from copy_expert", _refused_on_others)
        return cursor

    @cache
    def guarded_connection(base: Any) -> type:
        def cursor(self: Any, name: Any = None, cursor_factory: Any = None, *args: Any, **kwargs: Any) -> Any:
            if cursor_factory is None:  # a subclass such as DictConnection has its own
                cursor_factory = type(base.cursor(self))
            return base.cursor(self, name, *args, cursor_factory=guarded_cursor(cursor_factory), **kwargs)

        return type(base.__name__, (base,), {"cursor": cursor})

    connect = psycopg2.connect

    @wraps(connect)
    def guarded_connect(dsn: Any = None, connection_factory: Any = None, *args: Any, **kwargs: Any) -> Any:
        return connect(dsn, guarded_connection(connection_factory or psycopg2.extensions.connection), *args, **kwargs)

    psycopg2.connect = guarded_connect


def _guard_asyncpg(asyncpg: Any) -> None:
    statement = asyncpg.prepared_stmt.PreparedStatement
    fetches = "executemany fetch fetchmany fetchrow fetchval"
    _wrap(asyncpg.Connection, f"execute {fetches}", partial(_guarded_asyncpg_call, is_prepared=False))
    _wrap(statement, f"explain {fetches}", partial(_guarded_asyncpg_call, is_prepared=True))
    _wrap(asyncpg.Connection, "copy_to_table copy_records_to_table copy_from_query cursor", _refused_on_others)
    _wrap(statement, "cursor", _refused_on_others)
    connect = asyncpg.connect

    @wraps(connect)
    async def guarded_connect(*args: Any, **kwargs: Any) -> Any:
        token = connecting_to_database.set(True)
        try:
            return await connect(*args, **kwargs)
        finally:
            connecting_to_database.reset(token)

    asyncpg.connect = asyncpg.connection.connect = guarded_connect


def _guarded_asyncpg_call(method: Method, *, is_prepared: bool) -> Method:
    async def call(owner: Any, *args: Any, **kwargs: Any) -> Any:
        if is_prepared:
            connection, sql = owner._connection, owner.get_query()
        else:
            connection, sql = owner, args[0] if args else kwargs.get("query") or kwargs["command"]
        if not (_must_check() and check_other(sql)):
            return await method(owner, *args, **kwargs)
        async with _async_read_only(connection.execute, autocommits=not connection.is_in_transaction()):
            return await method(owner, *args, **kwargs)

    return call
