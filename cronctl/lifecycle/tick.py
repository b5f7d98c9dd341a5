"""A tick of a daily pass: the days that are due, for every tenant that has any."""

from collections import Counter
from collections.abc import Callable
from datetime import date
from typing import Any

from cronctl.db.failures import Unreachable
from cronctl.errors import CronctlError
from cronctl.lifecycle.day import DailyPass, TenantLocked, format_transitions
from cronctl.lifecycle.effects import DayEffects
from cronctl.lifecycle.position import DAY, TenantPosition, days, locate
from cronctl.lifecycle.selection import TenantSelection
from cronctl.lifecycle.stamps import column_of, table_of
from cronctl.lifecycle.tenant import PassFailure
from cronctl.runtime.log import log
from cronctl.runtime.orm import application_transactions
from cronctl.runtime.run import Run
from cronctl.runtime.run_state import LeaseLost

MAX_BACKLOG_DAYS = 366  # an older stamp is more likely a placeholder, such as 1970-01-01, than an outage
TOO_FAR_BEHIND = "A tick makes up a year at most: replay the days, or set the stamp to NULL to begin with today."


def tick(function: Callable[..., Any], run: Run) -> None:
    application_transactions(run.database)  # refuses an ORM on another database once, and not for each tenant
    lifecycle = run.config.lifecycle
    table = table_of(lifecycle, column_of(lifecycle, run.name), run.database)
    with run.database.reading() as connection:
        positions = [locate(zone, stamp, run.tick) for zone, stamp in table.zones_and_stamps(connection)]
        if all(isinstance(position, TenantPosition) and position.days_due <= 0 for position in positions):
            return
        selection = TenantSelection(run.tick, table.rows(connection))
    PassTick(DailyPass(run.name, function, table), run).sweep(selection)


class PassTick:
    def __init__(self, daily_pass: DailyPass, run: Run) -> None:
        self.daily_pass = daily_pass
        self.run = run
        self.transitions = Counter[str]()
        self.days_stamped = self.failures = self.locked = 0

    def sweep(self, selection: TenantSelection) -> None:
        for row, invalid in selection.invalid:
            self._fail(row.id, None, PassFailure("the pass", CronctlError(invalid.reason)))
        # Those with the fewest days first, so that one tenant's long backlog makes nobody else late.
        due = [(row, position) for row, position in selection.valid if position.days_due > 0]
        for row, position in sorted(due, key=lambda pair: pair[1].days_due):
            if self.run.stopping:
                break
            self._catch_up(row.id, position)
        if due:
            self._summarise(len(due))

    def _catch_up(self, tenant_id: Any, position: TenantPosition) -> None:
        """The days after a failed row still run, unstamped: that row must not hold up its tenant's other rows."""
        if position.days_due > MAX_BACKLOG_DAYS:
            too_old = CronctlError(f"the stamp is {position.stamp}. {TOO_FAR_BEHIND}")
            self._fail(tenant_id, None, PassFailure("the pass", too_old))
            return
        for day in days(position.first_due, position.today):
            if self.run.stopping:
                return
            try:
                if position.stamp is None:
                    self._set_first_stamp(tenant_id, day)
                self._run_day(tenant_id, day)
            except TenantLocked:
                self.locked += 1
                return
            except (LeaseLost, Unreachable):
                raise
            except Exception as error:
                self._fail(tenant_id, day, PassFailure("the pass", error))
                return

    def _set_first_stamp(self, tenant_id: Any, day: date) -> None:
        """NULL means "today", so a first day that kept failing would be passed over tomorrow. This keeps it due."""
        with self.run.transaction() as connection:
            self.daily_pass.lock_tenant(connection, tenant_id, self.run.tick)
            self.daily_pass.tenants.set_stamp(connection, [tenant_id], None, day - DAY)

    def _run_day(self, tenant_id: Any, day: date) -> None:
        self.daily_pass.tenants.yield_to_writers()
        with self.run.transaction() as connection:
            typed_id, position = self.daily_pass.lock_tenant(connection, tenant_id, self.run.tick)
            if position.has_run(day) or day > position.today:
                return
            result = self.daily_pass.run(connection, typed_id, position, day)
            effects = DayEffects(result.effects)
            ttl, owner = self.run.config.lease.ttl, self.run.state.owner
            effects.record(self.run.database, connection, self.run.name, tenant_id, day, ttl=ttl, owner=owner)
        self.transitions += result.transitions
        self.days_stamped += result.stamped
        if result.transitions:
            log.info("%s: tenant %s, %s: %s", self.run.name, tenant_id, day, format_transitions(result.transitions))
        for failure in (*result.failures, *effects.fire()):
            self._fail(tenant_id, day, failure)

    def _fail(self, tenant_id: Any, day: date | None, failure: PassFailure) -> None:
        part, error = failure
        self.failures += 1
        where = f"tenant {tenant_id}"
        if day:
            where += f", {day}"
        trace = None if isinstance(error, CronctlError) else error
        log.error("%s: %s: %s failed: %s", self.run.name, where, part, failure.message, exc_info=trace)
        self.run.row_failed(f"{where}, {part}: {failure.message}")

    def _summarise(self, due: int) -> None:
        if self.run.stopping:
            self.run.hold_back("the process stopped first; the next tick takes the tenants that are still due")
        elif self.locked == due:
            self.run.hold_back("every tenant that was due stayed locked by a replay or another pass")
        log.info(
            "%s: tenants due %d, days stamped %d, locked %d, failures %d; %s",
            self.run.name,
            due,
            self.days_stamped,
            self.locked,
            self.failures,
            format_transitions(self.transitions) or "no transitions",
        )
