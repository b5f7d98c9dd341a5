"""Running a job or a day inside a test: on the test's own connection, with no role, lease or table of cronctl's."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar, cast

from sqlalchemy import Connection, create_engine, event

from cronctl.config import load_config
from cronctl.db.database import Database
from cronctl.db.guard import is_in_transaction
from cronctl.db.lending import Call, LentDriver, call_here
from cronctl.db.outcomes import Outcome, ProcessKind
from cronctl.errors import CronctlError
from cronctl.lifecycle.day import DayResult, call_pass
from cronctl.lifecycle.effects import DayEffects
from cronctl.runtime.awaiting import WaitingThread, application_loop
from cronctl.runtime.commit_hooks import commit_hooks
from cronctl.runtime.declaration import declarations_on
from cronctl.runtime.guard import LeaseGuard
from cronctl.runtime.loaded_job import LoadedJob, refuse_coroutine
from cronctl.runtime.observer import RunResult
from cronctl.runtime.orm import uses_django
from cronctl.runtime.process import SchedulerProcess
from cronctl.runtime.run import Run
from cronctl.runtime.run_state import LEASE_GONE, RunState
from cronctl.runtime.transaction import FencedTransaction
from cronctl.schedule import load_zone

__all__ = ["arun_day", "arun_job", "lose_lease", "run_day", "run_job"]

T = TypeVar("T")
DIALECTS = {"postgresql": "postgresql+psycopg://", "sqlite": "sqlite://"}

_current: ContextVar[RunState] = ContextVar("current_run")


def run_job(
    function: Callable[..., Any], *, tick: datetime | None = None, db: Any = None, lose_lease_after: int | None = None
) -> RunResult:
    """Calls a `@job`, sync or async, and raises what it raises.

    Args:
        function: The job. For a method, take it from an instance.
        tick: An aware time, for `run.tick`. By default, now.
        db: The SQLAlchemy Session or Connection on which `run.transaction()` is a savepoint. By default, Django's.
        lose_lease_after: So many fenced commits succeed, and the next finds the lease lost.
    """
    job = _load(function, is_pass=False)
    tick = tick or datetime.now(UTC)
    if tick.tzinfo is None:
        raise CronctlError(f"The tick {tick.isoformat()} has no time zone.")
    run = InlineRun(job, tick, db, lose_lease_after)
    began = monotonic()
    with _as_current(run.state):
        result = job.call(run)
        if job.is_async:
            run.thread.wait_for(result)
        else:
            refuse_coroutine(result)
    state = run.state
    outcome = Outcome.SUCCEEDED
    if state.stop_reason:
        outcome = Outcome.LOST
    elif state.failed_rows:
        outcome = Outcome.PARTIAL
    elif state.held_back:
        outcome = Outcome.HELD_BACK
    return RunResult(outcome, monotonic() - began, 0, state.error_text, state.failed_rows)


def run_day(
    function: Callable[..., Any],
    tenant: Any,
    day: date,
    *,
    zone: str = "UTC",
    today: date | None = None,
    db: Any = None,
) -> DayResult:
    """Calls a `@daily_pass` for the tenant with this id, and then its effects. No stamp is read or written.

    `today` is for a day that runs late.
    The error of a failed row or effect is raised at the end, when the other rows have committed.
    """
    run = InlineRun(_load(function, is_pass=True), datetime.now(UTC), db, None)
    with _as_current(run.state):
        with run.transaction() as connection:
            work = call_pass(function, connection, tenant, load_zone(zone), day, today or day)
        result = DayResult(work.counts(), work.failures, work.effects, stamped=False, stamp=None)
        for failure in (*result.failures, *DayEffects(result.effects).fire()):
            raise failure.error
    return result


async def arun_job(function: Callable[..., Any], **options: Any) -> RunResult:
    """`run_job` for an async test. The job runs on the test's loop, and `db` may be async."""
    return await _off_the_loop(partial(run_job, function, **options))


async def arun_day(function: Callable[..., Any], tenant: Any, day: date, **options: Any) -> DayResult:
    """`run_day` for an async test."""
    return await _off_the_loop(partial(run_day, function, tenant, day, **options))


def lose_lease() -> None:
    """The run under test loses its lease now. Call it from a stub that the job calls."""
    state = _current.get(None)
    if state is None:
        raise CronctlError("lose_lease() works only while run_job() or run_day() is calling a job.")
    state.stop(LEASE_GONE)


class InlineRun(Run):
    __slots__ = ("_commits_left", "_db", "thread")

    def __init__(self, job: LoadedJob, tick: datetime, db: Any, commits: int | None) -> None:
        process = SchedulerProcess(
            kind=ProcessKind.ONCE,
            role="test",
            config=load_config(Path()),
            database=cast(Database, None),
            jobs=[job],
            capacities={},
        )
        super().__init__(RunState(process, job, tick.timestamp(), tick.timestamp(), fence=int(job.is_leased)))
        self.thread = WaitingThread()
        self._db = db
        self._commits_left = commits

    @property
    def database(self) -> Database:
        raise CronctlError("A test has no `run.database`. Use `run.transaction()`, or `Scheduler.run_once`.")

    def transaction(self) -> FencedTransaction:
        return InlineTransaction(self)

    def guard(self, connection: Any) -> Any:
        return InlineGuard(self)(connection)

    def pass_fence(self, *connection: object) -> None:
        if self._commits_left is not None:
            if self._commits_left <= 0:
                self.state.stop(LEASE_GONE)
            self._commits_left -= 1
        self.check()

    def savepoint(self) -> AbstractContextManager[Connection]:
        if self._db is not None:
            return _sqlalchemy_savepoint(self._db)
        if not uses_django():
            raise CronctlError("This job uses a transaction. Pass `db=`, a SQLAlchemy Session or Connection.")
        from django.db import connection

        from cronctl.runtime.django_transaction import atomic

        return atomic(create_engine(DIALECTS[connection.vendor]))


class InlineTransaction(FencedTransaction):
    def __init__(self, run: InlineRun) -> None:
        super().__init__(run.state)
        self._run = run

    def _open_thread(self) -> Executor:
        return self._run.thread

    def _close_thread(self, thread: Executor) -> None:
        """It is the test's."""

    @contextmanager
    def _fenced(self) -> Iterator[Connection]:
        """The test's own transaction never commits, so Django would never call what was given to `on_commit`."""
        self._run.check()
        with self._run.savepoint() as connection:
            event.listen(connection, "commit", self._run.pass_fence)
            hooks = commit_hooks(connection)
            yield connection
            effects = hooks.take()
            if not connection.in_transaction():  # the job has rolled it back
                effects.clear()
        for effect in effects:
            effect()


class InlineGuard(LeaseGuard):
    def __init__(self, run: InlineRun) -> None:
        super().__init__(run.state)
        self._run = run

    def on_sqlalchemy(self, connection: Connection) -> None:
        self._run.pass_fence()

    def on_psycopg(self, connection: Any) -> None:
        self._run.pass_fence()

    async def on_async_psycopg(self, connection: Any) -> None:
        self._run.pass_fence()


@contextmanager
def _sqlalchemy_savepoint(db: Any) -> Iterator[Connection]:
    call: Call = call_here
    if hasattr(db, "run_sync"):
        call = partial(_call_on_loop, db)
        db = getattr(db, "sync_session", None) or db.sync_connection
    owner = db if isinstance(db, Connection) else call(db.connection)
    if owner.dialect.name == "sqlite" and not is_in_transaction(owner):  # releasing the savepoint would commit
        call(lambda: owner.exec_driver_sql("BEGIN"))
    savepoint = call(db.begin_nested)  # a Session is flushed here, and expired if this rolls back
    if db is not owner:
        call(db.connection)  # a Session sends its SAVEPOINT only now
    lent = LentDriver(owner.connection.dbapi_connection, call)
    try:
        with lent.connect(owner.engine) as connection, connection.begin():
            yield connection
    finally:
        call(savepoint.commit if lent.committed else savepoint.rollback)
        if db is not owner:
            db.expire_all()  # as after a commit, so that the test's objects show what the job wrote


def _call_on_loop(db: Any, function: Callable[[], T]) -> T:
    loop = application_loop.get()
    if loop is None:
        raise CronctlError("An async `db` needs `await arun_job(...)` or `await arun_day(...)`.")
    result: T = asyncio.run_coroutine_threadsafe(db.run_sync(lambda _: function()), loop).result()
    return result


async def _off_the_loop(call: Callable[[], T]) -> T:
    token = application_loop.set(asyncio.get_running_loop())
    try:
        if not uses_django():
            return await asyncio.to_thread(call)
        from asgiref.sync import sync_to_async

        return await sync_to_async(call)()  # the thread that has the test's connection
    finally:
        application_loop.reset(token)


@contextmanager
def _as_current(state: RunState) -> Iterator[None]:
    token = _current.set(state)
    try:
        yield
    finally:
        _current.reset(token)


def _load(function: Callable[..., Any], *, is_pass: bool) -> LoadedJob:
    name = getattr(function, "__qualname__", repr(function))
    declarations = declarations_on(function)
    if not declarations:
        raise CronctlError(f"{name} carries no @job or @daily_pass.")
    if is_pass and not declarations[0].runner:
        raise CronctlError(f"{name} is no daily pass. Call it with run_job().")
    if not is_pass and declarations[0].runner:
        raise CronctlError(f"{name} is a daily pass. Call it with run_day().")
    return LoadedJob.load(declarations[0], function)
