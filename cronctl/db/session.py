"""One command's use of a database, shared by the backends that live in it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property

from sqlalchemy import Connection

from cronctl.db.database import Database, find_tables
from cronctl.db.time import read_now


class SqlSession:
    """All its readers see one instant, and the time and the tables are each asked for once."""

    def __init__(self, database: Database, connection: Connection, tables: Sequence[str]) -> None:
        self.database = database
        self.connection = connection
        self._looked_for = set(tables)
        self._readable = find_tables(connection, tables)

    @cached_property
    def now(self) -> datetime:
        return read_now(self.connection)

    def has_table(self, name: str) -> bool:
        if name not in self._looked_for:
            self._looked_for.add(name)
            self._readable |= find_tables(self.connection, [name])
        return name in self._readable

    def can_read(self, name: str) -> bool:
        """For what a command can do without, so that it asks for no grant that it does not need."""
        return self.has_table(name) and self._readable[name]


@contextmanager
def open_session(database: Database, tables: Sequence[str]) -> Iterator[SqlSession]:
    """`tables` are looked up together. Any other that is asked about costs a round trip."""
    with database.reading() as connection:
        yield SqlSession(database, connection, tables)
