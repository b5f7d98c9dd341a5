"""What a daily pass is given."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from typing import TYPE_CHECKING, Any, NamedTuple

from cronctl.errors import CronctlError
from cronctl.lifecycle.position import midnight
from cronctl.runtime.commit_hooks import CommitHooks, Effect
from cronctl.runtime.log import describe_error

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from cronctl.runtime.transaction import AsyncConnection


class PassFailure(NamedTuple):
    part: str  # "row 17", "the pass" or "the after-commit effect mail(17)"
    error: Exception

    @property
    def message(self) -> str:
        """One line, without the statement and its values that a database error carries."""
        cause = getattr(self.error, "orig", None) or self.error
        text = describe_error(str(cause)).partition("\n")[0]
        if isinstance(self.error, CronctlError):
            return text
        return f"{type(self.error).__name__}: {text}"


@dataclass
class DayWork:
    """What one tenant's day has done so far."""

    hooks: CommitHooks
    transitions: list[tuple[str, int]] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)  # taken from the hooks when the pass returns
    failures: list[PassFailure] = field(default_factory=list)
    has_ended: bool = False

    def counts(self) -> Counter[str]:
        counts = Counter[str]()
        for transition, rows in self.transitions:
            counts[transition] += rows
        return +counts  # without those that came to zero


@dataclass(frozen=True)
class BaseTenant:
    id: Any  # an int, a UUID or a str, as the database driver reads it
    zone: tzinfo
    today: date  # the local day on which this really runs: later than `day` in a backlog, and never earlier
    _work: DayWork = field(repr=False)

    def count(self, transition: str, rows: int = 1) -> None:
        """Adds to the transitions that the log and a replay show."""
        self._work.transitions.append((transition, rows))

    def after_commit(self, effect: Effect) -> None:
        """Calls `effect` once the day has committed: never for a failed row or a dry run, and at most once."""
        if self._work.has_ended:
            raise CronctlError("after_commit() came too late: its day has ended, and nothing would call the effect.")
        self._work.hooks.add(effect)

    def midnight(self, day: date) -> datetime:
        """When a local day begins, in UTC. The next midnight is not always 24 hours later."""
        return midnight(day, self.zone)


@dataclass(frozen=True)
class Tenant(BaseTenant):
    """One tenant, locked, inside the transaction of one of its days."""

    db: "Connection"  # cronctl commits it, or rolls a dry run back

    @contextmanager
    def row(self, id: object) -> Iterator[None]:
        """Isolates one row's work. If it raises, it alone is undone, the pass goes on, and the day is not stamped."""
        work = self._work
        transitions_before = len(work.transitions)
        with self.db.begin_nested() as savepoint:
            try:
                with work.hooks.savepoint():
                    yield
            except Exception as error:
                if self.db.invalidated or not savepoint.is_active:
                    raise  # the whole transaction is lost
                savepoint.rollback()
                del work.transitions[transitions_before:]
                work.failures.append(PassFailure(f"row {id}", error))


@dataclass(frozen=True)
class AsyncTenant(BaseTenant):
    """What an async pass is given. Its `db` is awaited, and its rows are entered with `async with`."""

    db: "AsyncConnection"
    _tenant: Tenant = field(repr=False)
    _row_tasks: list[object] = field(default_factory=list, repr=False)  # of the rows that are open

    @asynccontextmanager
    async def row(self, id: object) -> AsyncIterator[None]:
        """Savepoints nest, so rows that overlapped would undo each other's work."""
        with self._one_task_at_a_time():
            row = ExitStack()
            try:
                await self.db.run_sync(lambda _: row.enter_context(self._tenant.row(id)))
                yield
            except BaseException as error:
                raised = (type(error), error, error.__traceback__)
                if not await self.db.run_sync(lambda _: row.__exit__(*raised)):
                    raise
            else:
                await self.db.run_sync(lambda _: row.close())

    @contextmanager
    def _one_task_at_a_time(self) -> Iterator[None]:
        from asyncio import current_task

        if self._row_tasks and self._row_tasks[-1] is not current_task():
            raise CronctlError("Two rows of one day are open at once. They share a transaction: await each in turn.")
        self._row_tasks.append(current_task())
        try:
            yield
        finally:
            self._row_tasks.pop()
