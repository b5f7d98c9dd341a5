"""A tick of a daily pass: the days that are due, for every tenant that has any."""

from collections import Counter
from collections.abc import Callable
from datetime import date
from typing import Any

from cronctl.db.failures import Unreachable
from cronctl.errors import CronctlError
from cronctl.lifecycle.day import DailyPass, Held, in_words
from cronctl.lifecycle.position import DAY, Position, days, locate
from cronctl.lifecycle.selection import Selection
from cronctl.lifecycle.stamps import column_of, table_of
from cronctl.lifecycle.tenant import Failure
from cronctl.runtime.log import log
from cronctl.runtime.run import LeaseLost, Run

LONGEST_BACKLOG = 366  # days. An older stamp is more likely a placeholder, such as 1970-01-01, than an outage
TOO_FAR_BEHIND = "A tick makes up a year at most: replay the days, or set the stamp to NULL to begin with today."


def tick(function: Callable[..., Any], run: Run) -> None:
    lifecycle = run.config.lifecycle
    table = table_of(lifecycle, column_of(lifecycle, run.name), run.database)
    with run.database.reading() as connection:
        positions = [locate(zone, stamp, run.tick) for zone, stamp in table.zones_and_stamps(connection)]
        if all(isinstance(at, Position) and at.days_due <= 0 for at in positions):
            return
        selection = Selection(run.tick, table.rows(connection))
    Tick(DailyPass(run.name, function, table), run).sweep(selection)


class Tick:
    def __init__(self, daily_pass: DailyPass, run: Run) -> None:
        self.daily_pass, self.run = daily_pass, run
        self.transitions = Counter[str]()
        self.days_stamped = self.failures = self.held = 0

    def sweep(self, selection: Selection) -> None:
        for row, unplaced in selection.unplaced:
            self._fail(row.id, None, Failure("the pass", CronctlError(unplaced.reason)))
        # Those with the fewest days first, so that one tenant's long backlog makes nobody else late.
        due = sorted(((row, at) for row, at in selection.placed if at.days_due > 0), key=lambda due: due[1].days_due)
        for row, at in due:
            if self.run.stopping:
                break
            self._catch_up(row.id, at)
        if due:
            self._conclude(len(due))

    def _catch_up(self, id: Any, at: Position) -> None:
        """The days after a failed row still run, unstamped: that row must not hold up its tenant's other rows."""
        if at.days_due > LONGEST_BACKLOG:
            self._fail(id, None, Failure("the pass", CronctlError(f"the stamp is {at.stamp}. {TOO_FAR_BEHIND}")))
            return
        for day in days(at.first_due, at.today):
            if self.run.stopping:
                return
            try:
                if at.stamp is None:
                    self._begin_with(id, day)
                self._run_day(id, day)
            except Held:
                self.held += 1
                return
            except (LeaseLost, Unreachable):
                raise
            except Exception as error:
                self._fail(id, day, Failure("the pass", error))
                return

    def _begin_with(self, id: Any, day: date) -> None:
        """NULL means "today", so a first day that kept failing would be passed over tomorrow. This keeps it due."""
        with self.run.transaction() as connection:
            self.daily_pass.take(connection, id, self.run.tick)
            self.daily_pass.tenants.set_stamp(connection, [id], None, day - DAY)

    def _run_day(self, id: Any, day: date) -> None:
        self.daily_pass.tenants.give_way()
        with self.run.transaction() as connection:
            tenant, at = self.daily_pass.take(connection, id, self.run.tick)
            if at.has_run(day) or day > at.today:
                return
            outcome = self.daily_pass.run(connection, tenant, at, day)
        self.transitions += outcome.transitions
        self.days_stamped += outcome.stamped
        if outcome.transitions:
            log.info("%s: tenant %s, %s: %s", self.run.name, id, day, in_words(outcome.transitions))
        for failure in (*outcome.failures, *outcome.fire_effects()):
            self._fail(id, day, failure)

    def _fail(self, id: Any, day: date | None, failure: Failure) -> None:
        part, error = failure
        self.failures += 1
        where = f"tenant {id}, {day}" if day else f"tenant {id}"
        trace = None if isinstance(error, CronctlError) else error
        log.error("%s: %s: %s failed: %s", self.run.name, where, part, failure.in_words, exc_info=trace)
        self.run.row_failed(f"{where}, {part}: {failure.in_words}")

    def _conclude(self, due: int) -> None:
        if self.run.stopping:
            self.run.hold_back("the process stopped first; the next tick takes the tenants that are still due")
        elif self.held == due:
            self.run.hold_back("every tenant that was due stayed locked by a replay or another pass")
        log.info(
            "%s: tenants due %d, days stamped %d, locked %d, failures %d; %s",
            *(self.run.name, due, self.days_stamped, self.held, self.failures),
            in_words(self.transitions) or "no transitions",
        )
