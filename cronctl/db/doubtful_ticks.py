"""The open ticks that a booting process must not catch up, since their work may have been done in another way."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from cronctl.db.database import Database
from cronctl.db.declarations import IS_LIVE, JobRecord
from cronctl.db.gaps import Gap, JobRow, SwitchTimes, insert_gaps, unclaimed_by
from cronctl.db.outcomes import GapReason, ProcessKind
from cronctl.db.tables import job, process

CATCH_UP_OF_0_1_0 = timedelta(minutes=5)
MOST_PROCESSES = 200  # a crash loop leaves a row each time


class OtherProcess(NamedTuple):
    started: datetime
    up_until: datetime  # at the latest
    is_live: bool
    jobs: set[str]
    code: set[str]  # with the jobs of other roles and lanes
    modules: set[str] | None  # None for one of 0.1.0


def close_doubtful_ticks(
    database: Database, connection: Connection, process_id: str, jobs: Sequence[JobRecord], moment: datetime
) -> list[str]:
    """They are recorded as missed, so `status` leaves the decision to a person. Returns warnings for the log."""
    warnings: list[str] = []
    leased = {each.name: each for each in jobs if each.scope != "both"}
    others = _read_other_processes(connection, process_id)
    switches = SwitchTimes(connection)
    query = select(job).where(job.c.name.in_(leased)).order_by(job.c.name)
    for row in connection.execute(query).all():
        gaps = _doubtful_gaps(row, leased, others, switches, moment)
        if gaps or row.scope == "both":  # a `both` job has run its ticks, and left no record
            unchanged = update(job).filter_by(name=row.name, last_tick=row.last_tick, since=row.since)
            if connection.execute(unchanged.values(since=max(moment, row.since))).rowcount:
                insert_gaps(database, connection, gaps)
                warnings += filter(None, map(Gap.warning, gaps))
    return warnings


def _doubtful_gaps(
    row: JobRow, leased: dict[str, JobRecord], others: list[OtherProcess], switches: SwitchTimes, moment: datetime
) -> list[Gap]:
    having = [each for each in others if row.name in each.jobs]
    is_first_upgrade = bool(having) and having[-1].modules is None
    lacking = []
    if not any(each.is_live for each in having):
        lacking = [each for each in others if _is_release_without(each, leased[row.name], leased)]
    if not is_first_upgrade and not lacking:
        return []
    gaps = unclaimed_by(row, moment, switches)
    stretch = gaps[-1].stretch() if gaps else None
    if stretch is None:
        return []
    due = stretch.last + timedelta(seconds=row.spread)
    if any(each.started <= due <= each.up_until for each in lacking):  # it may have had the job under another name
        return [_as_undeployed(gap) for gap in gaps]
    if is_first_upgrade and moment - due > CATCH_UP_OF_0_1_0:  # it was final, so a person may have made it up
        return gaps
    return []


def _as_undeployed(gap: Gap) -> Gap:
    if gap.reason is GapReason.MISSED:
        return gap._replace(reason=GapReason.UNDEPLOYED)
    return gap


def _is_release_without(other: OtherProcess, declared: JobRecord, leased: dict[str, JobRecord]) -> bool:
    """Another service on the same database has neither this job's module nor any of this process's leased jobs."""
    if declared.name in other.code:
        return False
    return declared.module in (other.modules or ()) or not leased.keys().isdisjoint(other.code)


def _read_other_processes(connection: Connection, process_id: str) -> list[OtherProcess]:
    """In the order of their boots."""
    is_other = (process.c.kind == ProcessKind.SCHEDULER) & (process.c.id != process_id)
    query = select(process, IS_LIVE.label("is_live")).where(is_other).order_by(process.c.seen.desc())
    rows = connection.execute(query.limit(MOST_PROCESSES)).all()
    return [
        OtherProcess(
            started=row.started,
            up_until=row.stopped or row.seen + timedelta(seconds=2 * row.renew),
            is_live=row.is_live,
            jobs=set(row.jobs),
            code={*row.jobs, *row.other_jobs},
            modules=None if row.declarations is None else {each["module"] for each in row.declarations.values()},
        )
        for row in sorted(rows, key=lambda row: row.started)
    ]
