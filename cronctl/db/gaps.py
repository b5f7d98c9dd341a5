"""Stretches of ticks that did not run.

Whoever moves a job's `last_tick` or `since` forward records the ticks that this passes over, under the same lock.
A gap is a span of time with the schedule of its day, so that a claim can record it without knowing any schedule.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import Connection, Row, null, select, update

from cronctl.db.database import Database
from cronctl.db.outcomes import GapReason, Outcome
from cronctl.db.tables import gap as gap_table
from cronctl.db.tables import job as job_table
from cronctl.db.tables import switch
from cronctl.db.time import now
from cronctl.history import Stretch
from cronctl.schedule import load_zone, parse

if TYPE_CHECKING:
    JobRow = Row[*tuple[Any, ...]]
else:  # SQLAlchemy 2.0 takes one type argument
    JobRow = Row

CLAIM_SECONDS = 5  # a healthy process claims a tick within this time, so a switch that came sooner has stopped it
INSTANT = timedelta(microseconds=1)


class Gap(NamedTuple):
    """A row of cronctl_gap."""

    job: str
    ends: datetime
    begins: datetime
    reason: GapReason
    schedule: str
    timezone: str
    fence: int

    def stretch(self) -> Stretch | None:
        """None where it holds no tick."""
        schedule, zone = parse(self.schedule), load_zone(self.timezone)
        after, until = self.begins.timestamp(), self.ends.timestamp()
        first = schedule.next_tick(after, zone)
        if first is None or first > until:
            return None
        last = schedule.previous_tick(until, zone) or first
        ticks = schedule.count_ticks(after, until, zone)
        return Stretch(datetime.fromtimestamp(first, UTC), datetime.fromtimestamp(last, UTC), ticks)

    def warning(self) -> str | None:
        """For the log, where it holds a tick that should have run."""
        stretch = self.stretch()
        if stretch is None or self.reason.outcome is not Outcome.MISSED:
            return None
        return f"{self.job} missed {stretch.words}"


class SwitchTimes:
    """Without `can_end`, for revision 0002. `at` is the present by default."""

    def __init__(self, connection: Connection, *, can_end: bool = True) -> None:
        ends_at = switch.c.ends_at if can_end else null()
        query = select(switch.c.kind, switch.c.name, switch.c.disabled_at, ends_at.label("ends_at"), now().label("now"))
        self._rows = {(row.kind, row.name): row for row in connection.execute(query)}

    def stopping(self, job: str, *flags: str | None, at: datetime | None = None) -> set[tuple[str, str | None]]:
        """The kind and name of each switch that stops this job."""
        keys = self._rows.keys() & {("job", job), *(("flag", flag) for flag in flags)}
        rows = {key: self._rows[key] for key in keys}
        return {key for key, row in rows.items() if row.ends_at is None or row.ends_at > (at or row.now)}

    def off_since(self, job: str, *flags: str | None, at: datetime | None = None) -> datetime | None:
        return min((self._rows[key].disabled_at for key in self.stopping(job, *flags, at=at)), default=None)


def tick_before(moment: datetime, row: JobRow) -> datetime:
    """The latest time that a tick can have, and be due before that moment."""
    return moment - timedelta(seconds=row.spread) - INSTANT


def unclaimed(row: JobRow, until: datetime, off_since: datetime | None = None) -> list[Gap]:
    """The job's ticks up to `until` that no claim has used: missed, and skipped from when a switch was turned off."""
    missed_until = until
    if off_since:
        missed_until = min(until, off_since - timedelta(seconds=row.spread + CLAIM_SECONDS))
    return split_unclaimed(row, until, missed_until=missed_until, then=GapReason.DISABLED)


def split_unclaimed(row: JobRow, until: datetime, *, missed_until: datetime | None, then: GapReason) -> list[Gap]:
    if not row.schedule:
        return []
    begins = tick_before(row.since, row)
    if row.last_tick:
        begins = max(begins, row.last_tick)
    gaps = []
    for ends, reason in ((missed_until, GapReason.MISSED), (until, then)):
        if ends and ends > begins:
            gaps.append(Gap(row.name, ends, begins, reason, row.schedule, row.timezone, row.fence))
            begins = ends
    return gaps


def unclaimed_by(row: JobRow, moment: datetime, switches: SwitchTimes) -> list[Gap]:
    """Those that were due before that moment, where no claim is at hand. It takes a whole row of cronctl_job."""
    if row.scope == "both":
        return []
    gaps = unclaimed(row, tick_before(moment, row), switches.off_since(row.name, row.flag))
    if row.disabled_by_environment:
        gaps = [gap._replace(reason=GapReason.ENVIRONMENT) for gap in gaps]
    return [gap for gap in gaps if gap.stretch()]


def insert_gaps(database: Database, connection: Connection, gaps: Sequence[Gap]) -> None:
    if gaps:
        connection.execute(database.insert(gap_table).on_conflict_do_nothing(), [gap._asdict() for gap in gaps])


def record_gaps(database: Database, connection: Connection, gaps: Sequence[Gap]) -> None:
    """One that continues a stored gap extends it."""
    new = []
    for gap in gaps:
        before = {"job": gap.job, "ends": gap.begins, "reason": gap.reason, "schedule": gap.schedule}
        extend = update(gap_table).filter_by(**before, timezone=gap.timezone).values(ends=gap.ends)
        if not connection.execute(extend).rowcount:
            new.append(gap)
    insert_gaps(database, connection, new)


def record_first_skip(database: Database, name: str, tick: datetime, reason: GapReason) -> None:
    """A claim records no tick from before its schedule was declared, and the first call of `exec` has such a one."""
    declared_later = select(job_table).where(job_table.c.name == name, job_table.c.since > tick)
    with database.statement() as connection:
        row = connection.execute(declared_later).first()
        if row and row.schedule:
            gap = Gap(name, tick, tick - INSTANT, reason, row.schedule, row.timezone, row.fence)
            insert_gaps(database, connection, [gap])


def read_gaps(connection: Connection, *conditions: Any) -> list[Gap]:
    """Each job's, oldest first."""
    rows = connection.execute(select(gap_table).where(*conditions).order_by(gap_table.c.job, gap_table.c.ends))
    return [Gap(*row)._replace(reason=GapReason(row.reason)) for row in rows]


def gaps_with(connection: Connection, row: JobRow, tick: datetime) -> list[Gap]:
    holds_tick = (gap_table.c.job == row.name) & (gap_table.c.begins < tick) & (gap_table.c.ends >= tick)
    gaps = read_gaps(connection, holds_tick)
    return [gap for gap in gaps if gap._replace(begins=tick - INSTANT, ends=tick).stretch()]


def take_out(database: Database, connection: Connection, gap: Gap, tick: datetime) -> None:
    """For a tick that is being made up."""
    connection.execute(gap_table.delete().filter_by(job=gap.job, ends=gap.ends))
    rest = [gap._replace(ends=tick - INSTANT), gap._replace(begins=tick)]
    insert_gaps(database, connection, [part for part in rest if part.stretch()])


def rewind(connection: Connection, row: JobRow, moment: datetime) -> None:
    """Forgets the ticks after that moment, which a clock that was ahead has used up or recorded as missed."""
    of_job = gap_table.c.job == row.name
    connection.execute(gap_table.delete().where(of_job, gap_table.c.begins >= moment))
    connection.execute(update(gap_table).where(of_job, gap_table.c.ends > moment).values(ends=moment))
    times = {
        name: moment for name in ("since", "last_tick", "last_finished") if (getattr(row, name) or moment) > moment
    }
    connection.execute(update(job_table).filter_by(name=row.name).values(times))
