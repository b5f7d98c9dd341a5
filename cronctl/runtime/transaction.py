"""`run.transaction()`: the one write that a run which has lost its lease cannot make."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from threading import local
from time import monotonic, sleep
from types import TracebackType
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, CursorResult, Executable, event

from cronctl.db.guard import extend_leases, guard_lease
from cronctl.db.lending import LentDriver
from cronctl.runtime.orm import application_transactions, async_orm_on, close_orm_connections, in_orm_transaction
from cronctl.runtime.run_state import LEASE_GONE, RunState
from cronctl.runtime.thread_calls import submit_untracked

P = ParamSpec("P")
T = TypeVar("T")
Parameters = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None

# Writers poll for SQLite's lock, ten times a second. A job that took it again at once would shut out renewals,
# claims and an operator's switch.
SQLITE_PAUSE_SHARE = 0.25  # of the transaction's own time
SQLITE_MAX_PAUSE_SECONDS = 0.15


class ThreadState(local):
    is_fenced = False


_this_thread = ThreadState()


class AsyncConnection:
    """A connection whose calls run in order on one thread, so that the event loop never waits for one."""

    _connection: Connection

    def __init__(self, thread: Executor, connection: Connection | None = None) -> None:
        if connection:
            self._connection = connection
        self._thread = thread
        self._context = copy_context()
        self._calls: list[Future[Any]] = []  # that had not ended when the latest was made

    async def execute(self, statement: Executable, parameters: Parameters = None) -> CursorResult[Any]:
        return await self.run_sync(lambda connection: connection.execute(statement, parameters))

    async def scalar(self, statement: Executable, parameters: Parameters = None) -> Any:
        return await self.run_sync(lambda connection: connection.execute(statement, parameters).scalar())

    async def run_sync(self, call: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Calls a function that takes the SQLAlchemy connection."""
        result: Future[T] = self._submit(lambda: call(self._connection, *args, **kwargs))
        self._calls = [*(earlier for earlier in self._calls if not earlier.done()), result]
        return await asyncio.wrap_future(result)

    @property
    def sync_engine(self) -> Connection:
        """What `AsyncSession(db)` binds to. It then joins this transaction as `Session(connection)` would."""
        from sqlalchemy.util import await_only

        def call(function: Callable[[], T]) -> T:
            return await_only(self.run_sync(lambda _: function()))

        owner = self._connection
        lent = LentDriver(owner.connection.dbapi_connection, call).connect(owner.engine)
        if owner.in_nested_transaction():
            savepoints = []
            event.listen(lent, "begin", lambda _: savepoints.append(call(owner.begin_nested)))
            event.listen(lent, "commit", lambda _: call(savepoints.pop().commit))
            event.listen(lent, "rollback", lambda _: call(savepoints.pop().rollback))
        else:
            lent.begin()
            event.listen(lent, "rollback", lambda _: call(owner.rollback))
        return lent

    def _submit(self, call: Callable[[], T]) -> Future[T]:
        return self._thread.submit(self._context.run, call)

    async def _open(self, enter: Callable[[], Connection]) -> None:
        self._connection = await asyncio.wrap_future(self._submit(enter))

    async def _close(self, leave: Callable[[], object], close_thread: Callable[[Executor], None]) -> None:
        """The transaction ends even if this is cancelled. A statement that a cancelled job left behind is cut off."""
        try:
            if self._cancel_queued_calls():
                interrupter = ThreadPoolExecutor(1)  # the application may have filled the loop's own
                interrupted = interrupter.submit(self._interrupt)
                interrupter.shutdown(wait=False)
                await asyncio.wrap_future(interrupted)
        finally:
            left = self._submit(leave)
            close_thread(self._thread)
        await asyncio.shield(asyncio.wrap_future(left))

    def _cancel_queued_calls(self) -> bool:
        """Returns whether a call is still running."""
        for call in self._calls:
            call.cancel()
        return not all(call.done() for call in self._calls)

    def _interrupt(self) -> None:
        """Repeats, since an interrupt that comes between two statements does nothing."""
        while self._cancel_queued_calls():
            with suppress(Exception):  # the statement then runs to its end, and is rolled back all the same
                driver: Any = self._connection.connection.dbapi_connection
                if self._connection.dialect.name == "sqlite":
                    driver.interrupt()
                else:
                    driver.cancel_safe(timeout=5)
            wait(self._calls, timeout=0.25)


class FencedTransaction:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._stack = ExitStack()
        self._orm_calls = ExitStack()

    def __enter__(self) -> Connection:
        return self._stack.enter_context(self._fenced())

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._stack.__exit__(kind, error, trace)

    async def __aenter__(self) -> AsyncConnection:
        thread = self._open_thread()
        self._async = AsyncConnection(thread)
        try:
            self._orm_calls.enter_context(async_orm_on(thread))
            await self._async._open(self.__enter__)
        except BaseException as error:
            await self.__aexit__(type(error), error, error.__traceback__)
            raise
        return self._async

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._orm_calls:
            await self._async._close(lambda: self.__exit__(kind, error, trace), self._close_thread)

    def _open_thread(self) -> Executor:
        return ThreadPoolExecutor(1, "cronctl-transaction")

    def _close_thread(self, thread: Executor) -> None:
        submit_untracked(thread, close_orm_connections)
        thread.shutdown(wait=False)

    @contextmanager
    def _fenced(self) -> Iterator[Connection]:
        process = self._state.process
        is_savepoint = in_orm_transaction()  # whose outer block may be what holds the lease's lock
        while self._state.renewal_is_blocked and not is_savepoint and not self._state.lost_reason():
            sleep(0.01)  # commits that overlap without a break would keep the lease pinned until it ran out
        self._state.check()
        transactions = application_transactions(process.database)
        try:
            with self._connection_slot(), transactions.transaction(process.job_timeouts, translate=False) as connection:
                began = monotonic()
                with self._checked_at_commit(connection, is_savepoint=is_savepoint):
                    yield connection
        finally:
            process.write_lock.release(self)  # a connection that was closed or invalidated tells of no rollback
        if process.database.is_sqlite and not is_savepoint:
            sleep(min((monotonic() - began) * SQLITE_PAUSE_SHARE, SQLITE_MAX_PAUSE_SECONDS))

    @contextmanager
    def _checked_at_commit(self, connection: Connection, *, is_savepoint: bool) -> Iterator[None]:
        """A savepoint leaves that to the fenced transaction round it, or it would pin the lease until that ends."""
        if is_savepoint and _this_thread.is_fenced:
            yield
            return
        process = self._state.process
        if process.database.is_sqlite and not is_savepoint:
            process.write_lock.take(self, process.clock.monotonic())
            event.listen(connection, "rollback", lambda _: process.write_lock.release(self))
        event.listen(connection, "commit", self._before_commit)  # also meets a commit() by the job itself
        _this_thread.is_fenced = True
        try:
            yield
        finally:
            _this_thread.is_fenced = False

    def _before_commit(self, connection: Connection) -> None:
        """The lease is locked only from here to the commit, so a long transaction does not hold up its renewal."""
        state = self._state
        try:
            state.check()
            trusted_until = self._extend_leases(connection)
            if state.owner and not guard_lease(connection, state.guard_parameters):
                state.stop(LEASE_GONE)
                state.check()
            if trusted_until:
                state.process.write_lock.note_extension(trusted_until)
        except BaseException:
            connection.invalidate()  # SQLAlchemy takes a failed commit for an ended transaction, and would pool it
            raise
        finally:
            state.process.write_lock.release(self)

    def _extend_leases(self, connection: Connection) -> float | None:
        """After a long time with SQLite's write lock. Returns until when they can be trusted."""
        process = self._state.process
        now = process.clock.monotonic()
        locked_for = now - process.write_lock.taken_at
        if not process.write_lock.is_held_by(self) or locked_for <= process.config.lease.renew / 2:
            return None
        extend_leases(connection, process.owner_prefix, locked_for, process.config.lease.ttl)
        return now + process.trust_seconds

    @contextmanager
    def _connection_slot(self) -> Iterator[None]:
        """Counts runs, not transactions, so that a run which nests them cannot wait for itself."""
        state = self._state
        slots = state.process.connections[state.job.lane]
        with state.transactions_lock:
            while not state.open_transactions and not slots.acquire(timeout=1):
                self._state.check()
            state.open_transactions += 1
        try:
            yield
        finally:
            with state.transactions_lock:
                state.open_transactions -= 1
                if not state.open_transactions:
                    slots.release()
