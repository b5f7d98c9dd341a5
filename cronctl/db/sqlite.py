"""The embedded store: one file, for the processes of one machine."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, QueuePool, create_engine, event
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DisconnectionError

from cronctl.db.connecting import SQLITE, Timeouts, sqlite_path
from cronctl.db.failures import Busy, DatabaseError, MissingGrant, MissingTable, Unreachable


class FileConnection(sqlite3.Connection):
    file: tuple[int, int] | None = None  # the device and inode that it has open


class SQLite:
    insert = staticmethod(insert)
    has_password = False

    def __init__(self, url: str, timeouts: Timeouts, pool_size: int, *, create: bool) -> None:
        self.timeouts = timeouts
        self.create = create
        self.path = sqlite_path(url, Path.cwd())
        self.name = self.address = f"{SQLITE}{self.path}"
        self.engine = create_engine(
            "sqlite://",
            creator=self._connect,
            hide_parameters=True,
            poolclass=QueuePool,
            pool_size=pool_size,
            max_overflow=-1,
        )
        self._replaced: tuple[int, int] | None = None  # the last such file, so that it is reported once
        event.listen(self.engine, "checkout", self._require_same_file)

    def _file(self) -> tuple[int, int] | None:
        try:
            found = self.path.stat()
        except OSError:
            return None
        return found.st_dev, found.st_ino

    def _require_same_file(self, connection: FileConnection, record: object, proxy: object) -> None:
        """A connection to a deleted file goes on working, and sees no switch and no other process."""
        if connection.file != self._file():
            if connection.file != self._replaced:
                self._replaced = connection.file
                logging.getLogger("cronctl").warning("%s was deleted or replaced, and is opened again", self.path)
            raise DisconnectionError

    def _connect(self) -> sqlite3.Connection:
        if self.create and not self.path.exists():
            self._make_file()
        return self._open(self.path, "rw")

    def _open(self, path: Path, mode: str) -> sqlite3.Connection:
        uri = f"{path.as_uri()}?mode={mode}"
        file = self._file()
        connection = sqlite3.connect(
            uri,
            uri=True,
            timeout=self.timeouts.lock,
            isolation_level=None,
            check_same_thread=False,
            factory=FileConnection,
        )
        connection.file = file
        return connection

    def _make_file(self) -> None:
        """In WAL mode, where readers and the scheduler never wait for each other."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        connection = self._open(self.path, "rwc")
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY":  # another process is making the same file
                raise
        finally:
            connection.close()

    @contextmanager
    def begin(self, connection: Connection, mode: str, timeouts: Timeouts) -> Iterator[None]:
        with connection.begin():
            # A writer takes the lock at once: one that began as a reader would fail where this one waits.
            connection.exec_driver_sql("BEGIN" if mode in ("read", "glance") else "BEGIN IMMEDIATE")
            yield

    def client_command(self, sql: str) -> list[str]:
        return ["sqlite3", str(self.path), sql]

    def failure(self, error: BaseException, *, connected: bool) -> DatabaseError:
        code = getattr(error, "sqlite_errorname", "")
        message = str(error)
        if not connected and not self.path.exists():
            return Unreachable(
                f"{self.path} does not exist.\n"
                "Check the path. For jobs on cronctl's own scheduler, `cronctl db upgrade` creates it."
            )
        if message.startswith("no such table: "):  # SQLite has no code for it
            return MissingTable(self.name, message.removeprefix("no such table: "))
        if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return Busy.locked(self.name, "Try again. If it lasts, find the process that is writing to the file.")
        if code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            return MissingGrant(f"{self.name}: {message}.\nCheck that this user may write to the file and its folder.")
        return DatabaseError(f"{self.name}: {message}.")
