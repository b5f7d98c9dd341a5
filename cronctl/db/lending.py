"""A SQLAlchemy `Connection` inside a transaction that somebody else began, and will end."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, cast

from sqlalchemy import Connection, Engine, NullPool

Call = Callable[[Callable[[], Any]], Any]  # runs a function wherever the driver may be used, and gives its result


def call_here(function: Callable[[], Any]) -> Any:
    return function()


class LentDriver:
    """A DBAPI connection whose statements pass to the owner's, and whose commit, rollback and close do not."""

    def __init__(self, driver: Any, call: Call = call_here) -> None:
        self.driver = driver
        self.call = call
        self.committed = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self.driver, name)

    def connect(self, engine: Engine) -> Connection:
        """The engine gives only its dialect and its cache of compiled statements."""
        return Connection(engine, NullPool(lambda: cast(Any, self), reset_on_return=None).connect())

    def cursor(self, *name: object, **options: object) -> "BufferedCursor":
        return BufferedCursor(self)

    def open_cursor(self) -> Any:
        return self.driver.cursor()

    def fetch(self, cursor: Any) -> Sequence[Any]:
        rows: Sequence[Any] = cursor.fetchall()
        return rows

    def commit(self) -> None:
        self.committed = True

    def rollback(self) -> None:
        pass

    def close(self) -> None:
        pass


class BufferedCursor:
    """Reads the whole result with the statement, so that fetching needs neither the owner's thread nor its loop."""

    description = lastrowid = None
    rowcount = -1

    def __init__(self, lent: LentDriver) -> None:
        self._lent = lent
        self._rows: deque[Any] = deque()

    def execute(self, *statement: Any) -> None:
        self._lent.call(lambda: self._run("execute", statement))

    def executemany(self, *statement: Any) -> None:
        self._lent.call(lambda: self._run("executemany", statement))

    def _run(self, method: str, statement: Sequence[Any]) -> None:
        cursor = self._lent.open_cursor()
        try:
            getattr(cursor, method)(*statement)
            self.description = cursor.description
            self._rows = deque(self._lent.fetch(cursor) if self.description else ())
            self.rowcount = cursor.rowcount
            self.lastrowid = getattr(cursor, "lastrowid", None)
        finally:
            cursor.close()

    def fetchone(self) -> Any:
        return self._rows.popleft() if self._rows else None

    def fetchmany(self, size: int = 1) -> list[Any]:
        return [self._rows.popleft() for _ in range(min(size, len(self._rows)))]

    def fetchall(self) -> list[Any]:
        return self.fetchmany(len(self._rows))

    def close(self) -> None:
        self._rows.clear()

    async def _async_soft_close(self) -> None:
        """SQLAlchemy's asyncio layer calls this on every cursor."""
