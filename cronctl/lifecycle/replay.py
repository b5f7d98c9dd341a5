"""Running named days of a daily pass in order, for real or in a transaction that is rolled back."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from sqlalchemy import Connection

from cronctl.audit import Audit, Change
from cronctl.config import Config
from cronctl.db.audit import audited
from cronctl.db.database import Database, existing_tables
from cronctl.db.failures import Unreachable
from cronctl.db.tables import audit as audit_table
from cronctl.db.tables import effect as effect_table
from cronctl.errors import CronctlError, Refused
from cronctl.lifecycle.day import DailyPass, DayResult, format_transitions
from cronctl.lifecycle.effects import DayEffects
from cronctl.lifecycle.position import DAY, TenantPosition, days
from cronctl.lifecycle.selection import DayRange, TenantSelection
from cronctl.lifecycle.signals import GracefulStop
from cronctl.lifecycle.stamps import columns_by_pass, no_such_pass, table_of
from cronctl.lifecycle.tenant import PassFailure
from cronctl.runtime.dry_run.watch import DryRunStopped, Watch
from cronctl.runtime.orm import application_transactions

MAX_DAYS = timedelta(days=3660)


@dataclass
class TenantReplay:
    """One tenant's days, and how far it has come."""

    id: Any
    position: TenantPosition
    first: date
    last: date
    stamp: date | None
    days_run: int = 0
    step: str = "the pass"  # what an exception now would be a failure of

    @property
    def length(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def stopped_at(self) -> date | None:
        if self.days_run >= self.length:
            return None
        return self.first + self.days_run * DAY

    @property
    def leaves_gap(self) -> bool:
        """Whether days between its stamp and its first day have not run."""
        return not (self.position.has_run(self.first) or self.position.may_stamp(self.first))

    @property
    def final_stamp(self) -> date:
        """If every day succeeds."""
        stamp = self.position.stamp
        if stamp and (self.leaves_gap or self.position.has_run(self.last)):
            return stamp
        return self.last


@dataclass
class DayTotal:
    day: date
    tenants: int = 0
    transitions: Counter[str] = field(default_factory=Counter)
    effects: int = 0
    failures: int = 0


@dataclass(frozen=True)
class ReplayFailure:
    tenant: str
    day: date
    part: str
    error: str


class Replay:
    def __init__(
        self, daily_pass: DailyPass, selection: TenantSelection, day_range: DayRange, *, dry_run: bool
    ) -> None:
        self.daily_pass = daily_pass
        self.now = selection.now
        self.dry_run = dry_run
        self.tenants: list[TenantReplay] = []
        for row, position in selection.valid:
            first, last = day_range.dates_for(position)
            if day_range.first is None and first > last:
                continue  # none of its days is due
            tenant = TenantReplay(row.id, position, first, last, position.stamp)
            _check_range(tenant, may_look_ahead=dry_run)
            self.tenants.append(tenant)
        self.failures: list[ReplayFailure] = []
        self.stopped: DryRunStopped | None = None
        self._totals: dict[date, DayTotal] = {}

    @property
    def totals(self) -> list[DayTotal]:
        return [self._totals[day] for day in sorted(self._totals)]

    def changes(self) -> list[Change]:
        return [
            Change(
                f"{self.daily_pass.tenants.name} {tenant.id}: run {_format_days(tenant)}",
                _format_stamp(tenant.stamp),
                "rolled back" if self.dry_run else _format_stamp(tenant.final_stamp),
            )
            for tenant in self.tenants
        ]

    def run(self, database: Database, audit: Audit, config: Config, advance: Callable[[int], None]) -> None:
        """Each day commits by itself, with its stamp, its audit record and the list of its effects."""
        transactions = application_transactions(database)
        with database.reading() as connection:
            tables = existing_tables(connection, audit_table.name, effect_table.name)
        stop = GracefulStop(config.scheduler.grace)

        def run_day(tenant: TenantReplay, day: date) -> DayResult:
            with audited(transactions, audit, translate=False, tables=tables) as transaction:
                connection = transaction.connection
                position, result = self._run_day(connection, tenant, day)
                transaction.record([self._audit_change(tenant, position, day, result)])
                tenant.step = "committing it with its audit record"
                effects = DayEffects(result.effects)
                if effect_table.name in tables:
                    effects.record(database, connection, self.daily_pass.name, tenant.id, day, ttl=config.lease.ttl)
                stop.hold()
            tenant.step = "the pass"
            tenant.stamp = result.stamp
            self._count_day(tenant, day, result, advance)
            self._fire(tenant, day, effects)
            return result

        with stop.handling():
            for tenant in self.tenants:
                with self._isolated(tenant, advance):
                    for day in days(tenant.first, tenant.last):
                        self.daily_pass.tenants.yield_to_writers()
                        try:
                            result = run_day(tenant, day)
                        finally:
                            stop.release()
                        if result.failures:
                            break

    def _fire(self, tenant: TenantReplay, day: date, effects: DayEffects) -> None:
        try:
            effects.fire()
        finally:
            self._total(day).effects += effects.done - len(effects.failures)
            self._add_failures(tenant, day, effects.failures)
            if effects.done < len(effects):
                cut_off = CronctlError(f"it was cut off after {effects.done:,} of {len(effects):,}")
                self._add_failures(tenant, day, [PassFailure("calling the after-commit effects", cut_off)])

    def run_and_roll_back(self, database: Database, watch: Watch, advance: Callable[[int], None]) -> None:
        """A tenant's days share one transaction, so that each sees what the earlier ones would have done."""
        from cronctl.runtime.dry_run.guards import uncommittable

        transactions = application_transactions(database)
        watch.module = self.daily_pass.function.__module__
        with watch.enforcing():
            for tenant in self.tenants:
                self.daily_pass.tenants.yield_to_writers()
                with self._isolated(tenant, advance), transactions.transaction(translate=False) as connection:
                    try:
                        with uncommittable(watch, connection):
                            self._run_dry_days(connection, tenant, watch, advance)
                    except Exception:
                        if not watch.stopped:  # otherwise that is the cause, in whatever words a library gave it
                            raise
                    connection.rollback()
                if watch.stopped:
                    break
        if watch.stopped and self.tenants:
            self.stopped = watch.stopped
            self._add_failures(tenant, tenant.stopped_at or tenant.last, [PassFailure("the dry run", watch.stopped)])

    def _run_dry_days(
        self, connection: Connection, tenant: TenantReplay, watch: Watch, advance: Callable[[int], None]
    ) -> None:
        for day in days(tenant.first, tenant.last):
            _, result = self._run_day(connection, tenant, day)
            if watch.stopped:
                return
            self._total(day).effects += len(result.effects)
            self._count_day(tenant, day, result, advance)
            if result.failures:
                return
        if connection.dialect.name == "postgresql":
            tenant.step = "a deferred constraint, on this day or an earlier one,"
            connection.exec_driver_sql("SET CONSTRAINTS ALL IMMEDIATE")  # as a commit would check them

    def _run_day(self, connection: Connection, tenant: TenantReplay, day: date) -> tuple[TenantPosition, DayResult]:
        id, position = self.daily_pass.lock_tenant(connection, tenant.id, self.now)
        return position, self.daily_pass.run(connection, id, position, day)

    @contextmanager
    def _isolated(self, tenant: TenantReplay, advance: Callable[[int], None]) -> Iterator[None]:
        """Whatever fails a tenant, the next one is still tried, unless the database is gone."""
        try:
            yield
        except Unreachable:
            raise
        except Exception as error:
            self._add_failures(tenant, tenant.stopped_at or tenant.last, [PassFailure(tenant.step, error)])
        advance(tenant.length - tenant.days_run)

    def _count_day(self, tenant: TenantReplay, day: date, result: DayResult, advance: Callable[[int], None]) -> None:
        total = self._total(day)
        total.tenants += 1
        total.transitions += result.transitions
        self._add_failures(tenant, day, result.failures)
        if not result.failures:
            tenant.days_run += 1
            advance(1)

    def _add_failures(self, tenant: TenantReplay, day: date, failures: list[PassFailure]) -> None:
        self._total(day).failures += len(failures)
        self.failures += [ReplayFailure(str(tenant.id), day, failure.part, failure.message) for failure in failures]

    def _total(self, day: date) -> DayTotal:
        return self._totals.setdefault(day, DayTotal(day))

    def _audit_change(self, tenant: TenantReplay, position: TenantPosition, day: date, result: DayResult) -> Change:
        facts = [_format_stamp(result.stamp), format_transitions(result.transitions)]
        facts += [f"{part} failed" for part, _ in result.failures]
        subject = f"{self.daily_pass.tenants.name} {tenant.id}: {self.daily_pass.name} for {day}"
        return Change(subject, _format_stamp(position.stamp), "; ".join(filter(None, facts)))


def _check_range(tenant: TenantReplay, *, may_look_ahead: bool) -> None:
    whose = f"organisation {tenant.id}, where it is {tenant.position.today}"
    if tenant.first > tenant.last:
        raise CronctlError(f"--from {tenant.first} is after --to {tenant.last}. Each defaults to today, for {whose}.")
    if tenant.last - tenant.first >= MAX_DAYS:
        raise CronctlError(f"{_format_days(tenant)} is more than {MAX_DAYS.days} days. Check the years.")
    if tenant.last > tenant.position.today and not may_look_ahead:
        raise Refused(f"{tenant.last} has not begun for {whose}.\nOnly --dry-run may look ahead; or use --to today.")


def _format_days(tenant: TenantReplay) -> str:
    if tenant.length > 1:
        return f"{tenant.first} to {tenant.last}"
    return str(tenant.first)


def _format_stamp(stamp: date | None) -> str:
    return f"stamp {stamp}" if stamp else "no stamp"


def find_pass(config: Config, database: Database, choose: Callable[[list[str]], str]) -> tuple[DailyPass, str | None]:
    """The pass and its flag, from importing the application as `cronctl run` does."""
    from cronctl.lifecycle.declaration import daily_passes_in
    from cronctl.runtime.scheduler import load_scheduler

    passes = daily_passes_in(load_scheduler(config).jobs())
    name = choose(list(passes))
    if name not in passes:
        raise no_such_pass(name, list(passes))
    application_transactions(database)  # refuses an ORM on another database, before anything is previewed
    column = columns_by_pass(config.lifecycle, list(passes))[name]
    table = table_of(config.lifecycle, column, database)
    return DailyPass(name, passes[name].function, table), passes[name].declaration.flag
