"""The open ticks that a booting process must not catch up, since their work may have been done in another way."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import Connection, update

from cronctl.db.database import Database
from cronctl.db.declarations import JobRecord, read_job_rows
from cronctl.db.gaps import Gap, JobRow, SwitchTimes, insert_gaps, unclaimed_by
from cronctl.db.outcomes import GapReason
from cronctl.db.processes import RegisteredProcess, read_recent_processes
from cronctl.db.tables import job

CATCH_UP_OF_0_1_0 = timedelta(minutes=5)


def close_doubtful_ticks(
    database: Database, connection: Connection, process_id: str, jobs: Sequence[JobRecord], moment: datetime
) -> list[str]:
    """They are recorded as missed, so `status` leaves the decision to a person. Returns warnings for the log."""
    warnings: list[str] = []
    leased = {each.name: each for each in jobs if each.scope != "both"}
    others = [each for each in read_recent_processes(connection) if each.id != process_id]
    switches = SwitchTimes(connection)
    for row in read_job_rows(connection, leased):
        gaps = _doubtful_gaps(row, leased, others, switches, moment)
        if gaps or row.scope == "both":  # a `both` job has run its ticks, and left no record
            unchanged = update(job).filter_by(name=row.name, last_tick=row.last_tick, since=row.since)
            if connection.execute(unchanged.values(since=max(moment, row.since))).rowcount:
                insert_gaps(database, connection, gaps)
                warnings += filter(None, map(Gap.warning, gaps))
    return warnings


def _doubtful_gaps(
    row: JobRow, leased: dict[str, JobRecord], others: list[RegisteredProcess], switches: SwitchTimes, moment: datetime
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


def _is_release_without(other: RegisteredProcess, declared: JobRecord, leased: dict[str, JobRecord]) -> bool:
    """Another service on the same database has neither this job's module nor any of this process's leased jobs."""
    if declared.name in other.code:
        return False
    return declared.module in (other.modules or ()) or not leased.keys().isdisjoint(other.code)
