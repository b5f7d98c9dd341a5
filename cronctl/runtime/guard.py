"""`run.guard()`: the fence, inside a transaction that the application began and will commit."""

import asyncio
import sys
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic, sleep
from typing import Any

from sqlalchemy import Connection, event

from cronctl.db import guard as sql
from cronctl.errors import CronctlError
from cronctl.runtime.run_state import LEASE_GONE, LeaseLost, RunState

ASYNC_SQLALCHEMY = "sqlalchemy.ext.asyncio"
NO_TRANSACTION = "run.guard() needs a transaction, and this connection commits each statement by itself."
NOT_AWAITED = "run.guard() was called without `await`, so this transaction is not fenced, and may not commit."


class LeaseGuard:
    """A lost lease also dooms the transaction, so that catching LeaseLost cannot lead to a commit."""

    def __init__(self, state: RunState) -> None:
        self._state = state

    def __call__(self, target: Any) -> Awaitable[None] | None:
        if _is_instance(target, "sqlalchemy.orm", "scoped_session"):
            target = target()
        if _is_instance(target, ASYNC_SQLALCHEMY, "async_scoped_session"):
            target = target()

        if isinstance(target, Connection):
            self._wait_for_renewal()
            self.on_sqlalchemy(target)
        elif _is_instance(target, "sqlalchemy.orm", "Session"):
            self._wait_for_renewal()
            self.on_sqlalchemy(target.connection())
        elif _is_instance(target, "psycopg", "Connection"):
            self._wait_for_renewal()
            self.on_psycopg(target)
        elif _is_instance(target, ASYNC_SQLALCHEMY, "AsyncSession"):
            event.listen(target.sync_session, "before_commit", _refuse_commit)
            return self._on_async_session(target)
        elif _is_instance(target, ASYNC_SQLALCHEMY, "AsyncConnection"):
            event.listen(target.sync_connection, "commit", _refuse_commit)
            return self._on_async_connection(target)
        elif _is_instance(target, "psycopg", "AsyncConnection"):
            # psycopg has no commit hook, but each statement and each kind of commit goes through `wait`.
            target.wait = partial(_refuse_statement, target)
            return self._on_awaited_psycopg(target)
        else:
            raise TypeError(
                "run.guard() takes a SQLAlchemy Session or Connection, or a psycopg connection, sync or async, and got"
                f" {type(target).__name__}. With Django, use `with run.transaction():`."
            )
        return None

    async def _on_async_session(self, session: Any) -> None:
        event.remove(session.sync_session, "before_commit", _refuse_commit)
        await self._await_renewal()
        await session.run_sync(lambda sync: self.on_sqlalchemy(sync.connection()))

    async def _on_async_connection(self, connection: Any) -> None:
        event.remove(connection.sync_connection, "commit", _refuse_commit)
        await self._await_renewal()
        await connection.run_sync(self.on_sqlalchemy)

    async def _on_awaited_psycopg(self, connection: Any) -> None:
        vars(connection).pop("wait", None)
        await self.on_async_psycopg(connection)

    def on_sqlalchemy(self, connection: Connection) -> None:
        try:
            with self._checking():
                if self._state.owner:
                    is_held = sql.guard_lease(connection, self._state.guard_parameters)
                    self._judge(is_held, sql.is_in_transaction(connection))
        except LeaseLost:
            connection.invalidate()
            raise

    def on_psycopg(self, connection: Any) -> None:
        try:
            with self._checking():
                if self._state.owner:
                    self._judge_cursor(connection.execute(sql.FOR_PSYCOPG, self._state.guard_parameters))
        except LeaseLost:
            with suppress(connection.Error):
                connection.execute(sql.ABORT)
            raise

    async def on_async_psycopg(self, connection: Any) -> None:
        await self._await_renewal()
        try:
            with self._checking():
                if self._state.owner:
                    self._judge_cursor(await connection.execute(sql.FOR_PSYCOPG, self._state.guard_parameters))
        except LeaseLost:
            with suppress(connection.Error):
                await connection.execute(sql.ABORT)
            raise

    @contextmanager
    def _checking(self) -> Iterator[None]:
        self._state.check()
        try:
            yield
        except Exception as error:
            if sql.lacks_lease_table(error):
                raise CronctlError(
                    "run.guard() finds no cron_lease on this connection, so it cannot fence it.\n"
                    f"It must lead to cronctl's database, {self._state.process.database.name}."
                ) from error
            raise

    def _judge_cursor(self, cursor: Any) -> None:
        self._judge(cursor.rowcount > 0, cursor.connection.info.transaction_status.name == "INTRANS")

    def _judge(self, is_held: bool, is_in_transaction: bool) -> None:
        if not is_held:
            self._state.stop(LEASE_GONE)
            self._state.check()
        if not is_in_transaction:
            raise CronctlError(NO_TRANSACTION)

    def _wait_for_renewal(self) -> None:
        for seconds in self._pauses():
            sleep(seconds)

    async def _await_renewal(self) -> None:
        for seconds in self._pauses():
            await asyncio.sleep(seconds)

    def _pauses(self) -> Iterator[float]:
        """Guarded transactions without a break would keep the lease from being renewed.

        The wait has an end, since the lock in the renewal's way may be this very transaction's.
        """
        deadline = monotonic() + self._state.process.config.lease.renew / 10
        while self._state.renewal_is_blocked and monotonic() < deadline:
            yield 0.01


def _is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: what the application has not imported, it cannot have passed."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _refuse_commit(target: object) -> None:
    if isinstance(target, Connection):
        target.invalidate()  # SQLAlchemy takes a failed commit for an ended transaction, and would pool it
    raise CronctlError(NOT_AWAITED)


async def _refuse_statement(connection: Any, *args: object, **kwargs: object) -> None:
    await connection.close()  # which rolls back, and keeps a pool from lending it again
    raise CronctlError(NOT_AWAITED)
