"""`run.transaction()`: the one write that a run which has lost its lease cannot make."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from time import monotonic, sleep
from types import TracebackType
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, CursorResult, Executable, event

from cronctl.db.claims.contract import pin_lease
from cronctl.runtime.run_state import LEASE_GONE, RunState

P = ParamSpec("P")
T = TypeVar("T")
Parameters = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None

# Writers poll for SQLite's lock, ten times a second. A job that took it again at once would shut out renewals,
# claims and an operator's switch.
SQLITE_PAUSE_SHARE = 0.25  # of the transaction's own time
SQLITE_MAX_PAUSE_SECONDS = 0.15


class AsyncConnection:
    """A connection whose calls run in order on a thread of its own, so that the event loop never waits for one."""

    _connection: Connection

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "cronctl-transaction")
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

    def _submit(self, call: Callable[[], T]) -> Future[T]:
        return self._thread.submit(self._context.run, call)

    async def _open(self, enter: Callable[[], Connection]) -> None:
        self._connection = await asyncio.wrap_future(self._submit(enter))

    async def _close(self, leave: Callable[[], object]) -> None:
        """The transaction ends even if this is cancelled. A statement that a cancelled job left behind is cut off."""
        try:
            if self._cancel_queued_calls():
                interrupter = ThreadPoolExecutor(1)  # the application may have filled the loop's own
                interrupted = interrupter.submit(self._interrupt)
                interrupter.shutdown(wait=False)
                await asyncio.wrap_future(interrupted)
        finally:
            left = self._submit(leave)
            self._thread.shutdown(wait=False)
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


def _require_lease(state: RunState, connection: Connection) -> None:
    """Raises LeaseLost, or else locks the run's lease until this connection's transaction ends."""
    state.check()
    if state.owner and not pin_lease(connection, state.job.name, state.owner):
        state.stop_reason = LEASE_GONE
        state.check()


class FencedTransaction:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._stack = ExitStack()

    def __enter__(self) -> Connection:
        return self._stack.enter_context(self._fenced())

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._stack.__exit__(kind, error, trace)

    async def __aenter__(self) -> AsyncConnection:
        self._async = AsyncConnection()
        try:
            await self._async._open(self.__enter__)
        except BaseException as error:
            await self.__aexit__(type(error), error, error.__traceback__)
            raise
        return self._async

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self._async._close(lambda: self.__exit__(kind, error, trace))

    @contextmanager
    def _fenced(self) -> Iterator[Connection]:
        process = self._state.process
        while self._state.renewal_is_blocked and not self._state.lost_reason():
            sleep(0.01)  # commits that overlap without a break would keep the lease pinned until it ran out
        self._state.check()
        with self._connection_slot(), process.database.transaction(process.job_timeouts, translate=False) as connection:
            began = monotonic()
            event.listen(connection, "commit", self._before_commit)  # also meets a commit() by the job itself
            yield connection
        if process.database.is_sqlite:
            sleep(min((monotonic() - began) * SQLITE_PAUSE_SHARE, SQLITE_MAX_PAUSE_SECONDS))

    def _before_commit(self, connection: Connection) -> None:
        """The lease is pinned only from here to the commit, so a long transaction does not hold up its renewal."""
        try:
            _require_lease(self._state, connection)
        except BaseException:
            connection.invalidate()  # SQLAlchemy takes a failed commit for an ended transaction, and would pool it
            raise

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
