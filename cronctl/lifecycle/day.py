"""One day of one tenant: what a tick and a replay both do, in a transaction that holds the tenant's lock."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from typing import Any

from sqlalchemy import Connection, event

from cronctl.db.tenants import TenantTable
from cronctl.errors import CronctlError
from cronctl.lifecycle.position import InvalidTenant, TenantPosition, locate
from cronctl.lifecycle.tenant import AsyncTenant, DayWork, PassFailure, Tenant
from cronctl.runtime.awaiting import WaitingThread
from cronctl.runtime.commit_hooks import Effect, commit_hooks
from cronctl.runtime.dry_run import watch
from cronctl.runtime.loaded_job import is_async_function, refuse_coroutine
from cronctl.runtime.transaction import AsyncConnection

OWN_TRANSACTION = "A daily pass must not commit or roll back tenant.db. cronctl does that, together with the stamp."


class TenantLocked(CronctlError):
    """The tenant's lock stayed taken."""


@dataclass(frozen=True)
class DayResult:
    transitions: Counter[str]
    failures: list[PassFailure]
    effects: list[Effect]
    stamped: bool
    stamp: date | None  # as the day has left it


@dataclass(frozen=True)
class DailyPass:
    name: str
    function: Callable[[Tenant, date], object]
    tenants: TenantTable

    def lock_tenant(self, connection: Connection, id: Any, now: datetime) -> tuple[Any, TenantPosition]:
        """Takes the tenant's lock, whose last holder may have moved the stamp. Gives its typed id and its position."""
        if not self.tenants.lock(connection, id):
            raise TenantLocked("a tick or a replay kept this organisation's lock. Try again.")
        row = self.tenants.row(connection, id)
        if row is None:
            raise CronctlError("its row was deleted")
        position = locate(row.zone, row.stamp, now)
        if isinstance(position, InvalidTenant):
            raise CronctlError(position.reason)
        return row.id, position

    def run(self, connection: Connection, id: Any, position: TenantPosition, day: date) -> DayResult:
        """Failed rows are undone and returned. Any other failure is raised, for the transaction to roll back."""
        work = call_pass(self.function, connection, id, position.zone, day, position.today)
        stamped = False
        if not work.failures and position.may_stamp(day):
            seen = position.stamp.isoformat() if position.stamp else None
            stamped = bool(self.tenants.set_stamp(connection, [id], seen, day))
            if not stamped:
                work.failures.append(
                    PassFailure("stamping", CronctlError("something else changed the stamp meanwhile"))
                )
        stamp = day if stamped else position.stamp
        return DayResult(work.counts(), work.failures, work.effects, stamped, stamp)


def call_pass(
    function: Callable[..., Any], connection: Connection, id: Any, zone: tzinfo, day: date, today: date
) -> DayWork:
    """An async pass runs on the application's loop, while this thread runs its statements."""
    work = DayWork(commit_hooks(connection))
    today = max(day, today)  # a dry run that looks ahead runs each day as if on time
    tenant = Tenant(id, zone, today, work, connection)
    with _forbidding_commit(connection), work.hooks.savepoint():
        if is_async_function(function):
            thread = WaitingThread()
            thread.wait_for(
                function(AsyncTenant(id, zone, today, work, AsyncConnection(thread, connection), tenant), day)
            )
        else:
            refuse_coroutine(function(tenant, day))
    work.has_ended = True
    work.effects = work.hooks.take()
    return work


@contextmanager
def _forbidding_commit(connection: Connection) -> Iterator[None]:
    """A pass that committed would drop the lock, and make a dry run real."""

    def refuse(connection: Connection) -> None:
        connection.invalidate()  # SQLAlchemy takes a failed commit for an ended transaction, and would pool it
        raise watch.commit_refusal(OWN_TRANSACTION)

    event.listen(connection, "commit", refuse)
    try:
        # Releasing it fails where the pass swallowed an error that aborted the transaction. COMMIT would not.
        with connection.begin_nested() as savepoint:
            yield
            if not savepoint.is_active:
                raise CronctlError(OWN_TRANSACTION)
    finally:
        event.remove(connection, "commit", refuse)


def format_transitions(transitions: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in sorted(transitions.items()))
