"""Finding a job's transaction whose connection has stalled.

Its statements have no timeout, and behind a proxy or a pooler TCP sees nothing wrong. So the server is asked, over
another connection, whether it is working on the statement that the client waits for.
"""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from select import POLLIN, poll
from typing import Any

from sqlalchemy import Connection, Row

# Behind a pooler only the server can say which of its sessions this is.
IDENTITY = "pg_backend_pid(), extract(epoch FROM pg_catalog.transaction_timestamp())::float8"
ACTIVITY = """
    SELECT pid, state, state_change, wait_event, extract(epoch FROM xact_start)::float8 AS began
    FROM pg_stat_activity WHERE pid = ANY(%(pids)s::int[])
"""


@dataclass(eq=False, slots=True)
class OpenTransaction:
    driver: Any  # psycopg's connection
    backend: int | None = None  # these two come with its first answer
    began: float | None = None
    stuck_since: float | None = None  # monotonic
    progress: object = None  # what has stayed the same since then

    @property
    def awaits_answer(self) -> bool:
        """And none is there to be read."""
        with suppress(self.driver.Error):  # it has been closed
            incoming = poll()
            incoming.register(self.driver.pgconn.socket, POLLIN)
            return self.driver.info.transaction_status.name == "ACTIVE" and not incoming.poll(0)
        return False

    def identify(self, connection: Connection, settings: str) -> None:
        """As its first statement, together with that SELECT of settings."""
        *_, self.backend, self.began = connection.exec_driver_sql(f"{settings}, {IDENTITY}").one()

    def observe(self, session: Row[Any] | None, now: float) -> None:
        """`session` is the server's side of it, if that still exists."""
        if session is None or (session.state and session.began not in (None, self.began)):  # a pooler has reused it
            self.stuck_since = self.stuck_since or now
            return
        answers = getattr(self.driver, "answers", None)  # without that count, a long result would look stuck
        is_idle = (session.state or "").startswith("idle")  # null for another user's
        cannot_send = session.wait_event == "ClientWrite" and answers is not None
        progress = (session.state_change, answers)
        if not (is_idle or cannot_send):
            self.stuck_since = None
        elif self.stuck_since is None or progress != self.progress:
            self.stuck_since = now
        self.progress = progress

    def cut_off(self) -> None:
        """Its own thread then gets the driver's error for a lost connection."""
        with suppress(OSError, self.driver.Error), socket.socket(fileno=os.dup(self.driver.pgconn.socket)) as line:
            line.shutdown(socket.SHUT_RDWR)


class OpenTransactions:
    def __init__(self) -> None:
        self._open: set[OpenTransaction] = set()

    @contextmanager
    def watching(self, driver: object) -> Iterator[OpenTransaction]:
        transaction = OpenTransaction(driver)
        self._open.add(transaction)
        try:
            yield transaction
        finally:
            self.forget(transaction)

    def forget(self, transaction: OpenTransaction) -> None:
        self._open.discard(transaction)

    def current(self) -> set[OpenTransaction]:
        return self._open.copy()


def read_sessions(connection: Connection, transactions: Sequence[OpenTransaction]) -> dict[int | None, Row[Any]]:
    pids = [transaction.backend for transaction in transactions if transaction.backend]
    return {row.pid: row for row in connection.exec_driver_sql(ACTIVITY, {"pids": pids})}
