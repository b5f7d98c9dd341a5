"""One command's use of a database, shared by the backends that live in it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property

from sqlalchemy import Connection

from cronctl.audit import Audit
from cronctl.db.audit import AuditedTransaction, audited
from cronctl.db.database import Database, Timeouts, find_tables
from cronctl.db.time import read_now


class SqlSession:
    """All its readers see one instant. The time is asked for once, and `tables` are looked up together."""

    def __init__(self, database: Database, connection: Connection, tables: Iterable[str]) -> None:
        self.database = database
        self.connection = connection
        names = sorted(set(tables))
        readable = find_tables(connection, names)
        self._exists = {name: name in readable for name in names}
        self._readable = readable
        self._open_write: AuditedTransaction | None = None

    @cached_property
    def now(self) -> datetime:
        return read_now(self.connection)

    def has_table(self, name: str) -> bool:
        return self._exists[name]

    def can_read(self, name: str) -> bool:
        """For what a command can do without, so that it asks for no grant that it does not need."""
        return self.has_table(name) and self._readable[name]

    @contextmanager
    def writing(self, audit: Audit, timeouts: Timeouts | None = None) -> Iterator[AuditedTransaction]:
        """A transaction apart from the reading one. A nested call joins the outer, so that both commit or neither."""
        if self._open_write:
            yield self._open_write
            return
        with audited(self.database, audit, timeouts) as transaction:
            self._open_write = transaction
            try:
                yield transaction
            finally:
                self._open_write = None
