"""Running named days of a daily pass in order, for real or in a transaction that is rolled back."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from sqlalchemy import Connection

from cronctl.db.audit import Audit, Change
from cronctl.db.database import Database
from cronctl.db.failures import Unreachable
from cronctl.errors import CronctlError, Refused
from cronctl.lifecycle.day import DailyPass, Outcome, in_words
from cronctl.lifecycle.position import DAY, Position, days
from cronctl.lifecycle.selection import Selection
from cronctl.lifecycle.span import Span
from cronctl.lifecycle.tenant import Failure

MOST_DAYS = timedelta(days=3660)


@dataclass
class Course:
    """One tenant's days, and how far it has come."""

    id: Any
    at: Position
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
        return self.first + self.days_run * DAY if self.days_run < self.length else None

    @property
    def leaves_gap(self) -> bool:
        return not (self.at.has_run(self.first) or self.at.may_stamp(self.first))

    @property
    def final_stamp(self) -> date:
        """If every day succeeds."""
        return self.at.stamp if self.at.stamp and (self.leaves_gap or self.at.has_run(self.last)) else self.last


@dataclass
class DayTotal:
    day: date
    tenants: int = 0
    transitions: Counter[str] = field(default_factory=Counter)
    effects: int = 0
    failures: int = 0


@dataclass(frozen=True)
class Trouble:
    tenant: str
    day: date
    part: str
    error: str


class Replay:
    def __init__(self, daily_pass: DailyPass, selection: Selection, span: Span, *, dry_run: bool) -> None:
        self.daily_pass, self.now, self.dry_run = daily_pass, selection.now, dry_run
        self.courses = [Course(row.id, at, *span.within(at), at.stamp) for row, at in selection.placed]
        for course in self.courses:
            _check(course, may_look_ahead=dry_run)
        self.troubles: list[Trouble] = []
        self._totals: dict[date, DayTotal] = {}

    @property
    def totals(self) -> list[DayTotal]:
        return [self._totals[day] for day in sorted(self._totals)]

    def changes(self) -> list[Change]:
        return [
            Change(
                f"{self.daily_pass.tenants.name} {course.id}: run {_span_words(course)}",
                _stamp_words(course.stamp),
                "rolled back" if self.dry_run else _stamp_words(course.final_stamp),
            )
            for course in self.courses
        ]

    def run(self, audit: Audit, advance: Callable[[int], None]) -> None:
        """Each day commits by itself, with its stamp and its audit record, so an interruption loses none."""
        for course in self.courses:
            with self._isolated(course, advance):
                for day in days(course.first, course.last):
                    self.daily_pass.tenants.give_way()
                    with audit.transaction(translate=False) as transaction:
                        at, outcome = self._run_day(transaction.connection, course, day)
                        transaction.record([self._record(course, at, day, outcome)])
                        course.step = "committing it with its audit record"
                    course.step = "the pass"
                    course.stamp = day if outcome.stamped else at.stamp
                    self._tally(course, day, outcome, advance)
                    self._note(course, day, outcome.fire_effects())
                    if outcome.failures:
                        break

    def rehearse(self, database: Database, advance: Callable[[int], None]) -> None:
        """A tenant's days share one transaction, so that each sees what the earlier ones would have done."""
        for course in self.courses:
            self.daily_pass.tenants.give_way()
            with self._isolated(course, advance), database.transaction(translate=False) as connection:
                for day in days(course.first, course.last):
                    _, outcome = self._run_day(connection, course, day)
                    self._tally(course, day, outcome, advance)
                    if outcome.failures:
                        break
                connection.rollback()

    def _run_day(self, connection: Connection, course: Course, day: date) -> tuple[Position, Outcome]:
        tenant, at = self.daily_pass.take(connection, course.id, self.now)
        return at, self.daily_pass.run(connection, tenant, at, day)

    @contextmanager
    def _isolated(self, course: Course, advance: Callable[[int], None]) -> Iterator[None]:
        """Whatever fails a tenant, the next one is still tried, unless the database is gone."""
        try:
            yield
        except Unreachable:
            raise
        except Exception as error:
            self._note(course, course.stopped_at or course.last, [Failure(course.step, error)])
        advance(course.length - course.days_run)

    def _tally(self, course: Course, day: date, outcome: Outcome, advance: Callable[[int], None]) -> None:
        total = self._total(day)
        total.tenants += 1
        total.transitions += outcome.transitions
        total.effects += len(outcome.effects)
        self._note(course, day, outcome.failures)
        if not outcome.failures:
            course.days_run += 1
            advance(1)

    def _note(self, course: Course, day: date, failures: list[Failure]) -> None:
        self._total(day).failures += len(failures)
        self.troubles += [Trouble(str(course.id), day, failure.part, failure.in_words) for failure in failures]

    def _total(self, day: date) -> DayTotal:
        return self._totals.setdefault(day, DayTotal(day))

    def _record(self, course: Course, at: Position, day: date, outcome: Outcome) -> Change:
        facts = [_stamp_words(day if outcome.stamped else at.stamp), in_words(outcome.transitions)]
        facts += [f"{part} failed" for part, _ in outcome.failures]
        subject = f"{self.daily_pass.tenants.name} {course.id}: {self.daily_pass.name} for {day}"
        return Change(subject, _stamp_words(at.stamp), "; ".join(filter(None, facts)))


def _check(course: Course, *, may_look_ahead: bool) -> None:
    whose = f"organisation {course.id}, where it is {course.at.today}"
    if course.first > course.last:
        raise CronctlError(f"--from {course.first} is after --to {course.last}. Each defaults to today, for {whose}.")
    if course.last - course.first >= MOST_DAYS:
        raise CronctlError(f"{_span_words(course)} is more than {MOST_DAYS.days} days. Check the years.")
    if course.last > course.at.today and not may_look_ahead:
        raise Refused(f"{course.last} has not begun for {whose}.\nOnly --dry-run may look ahead; or use --to today.")


def _span_words(course: Course) -> str:
    return f"{course.first} to {course.last}" if course.length > 1 else str(course.first)


def _stamp_words(stamp: date | None) -> str:
    return f"stamp {stamp}" if stamp else "no stamp"
