"""Which processes and jobs exist, and how long their records are kept."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection, bindparam, delete, func, select, tuple_

from cronctl.db.database import Database, advisory_lock, existing_tables
from cronctl.db.declarations import JobRecord, LiveReleases, declare_command
from cronctl.db.doubtful_ticks import close_doubtful_ticks
from cronctl.db.failures import DatabaseError
from cronctl.db.outcomes import SUCCESSES, ProcessKind
from cronctl.db.processes import ProcessRecord
from cronctl.db.renames import notice_renames
from cronctl.db.tables import gap, job, process, request, run
from cronctl.db.time import now_plus, read_now

PRUNE_BATCH = 2000
BOOT_LOCK = int.from_bytes(b"cronboot")


def register(database: Database, record: ProcessRecord, jobs: Sequence[JobRecord]) -> list[str]:
    """Returns warnings for the log. Writes only rows that differ, so a locked row of an unchanged job holds up no boot.

    A single run by hand may come from any checkout, so it never changes what the schedulers have declared.
    """
    with database.transaction(replace(database.timeouts, lock=database.timeouts.statement)) as connection:
        require_revision(database, connection)
        if record.kind is ProcessKind.SCHEDULER:  # so that two which boot at once see each other
            advisory_lock(connection, BOOT_LOCK)
        moment = read_now(connection)
        stored = set(connection.scalars(select(job.c.name)))
        ordered = sorted(jobs, key=lambda declared: declared.name)
        added = [declared for declared in ordered if declared.name not in stored]
        _add_jobs(database, connection, added, moment)
        declarations = {declared.name: declared.declaration for declared in jobs}
        values = vars(record) | {"started": moment, "seen": moment, "declarations": declarations}
        connection.execute(database.insert(process).values(values).on_conflict_do_nothing())
        if record.kind is ProcessKind.SCHEDULER:
            warnings = close_doubtful_ticks(database, connection, record.id, jobs, moment)
            warnings += notice_renames(database, connection, record.id, added, moment)
            return warnings + LiveReleases(database, connection, moment).admit(record.id)
        if record.kind is ProcessKind.EXEC:
            return declare_command(database, connection, jobs[0], moment)
        return []


def require_revision(database: Database, connection: Connection) -> None:
    if existing_tables(connection, job.name, gap.name) == {job.name}:
        raise DatabaseError(f"{database.name} has the tables of cronctl 0.1.0: run `cronctl db upgrade`.")


def _add_jobs(database: Database, connection: Connection, jobs: list[JobRecord], moment: datetime) -> None:
    if jobs:
        # History outlives a row that somebody deleted, and the fence carries on from it.
        fence = select(func.coalesce(func.max(run.c.fence), 0)).where(run.c.job == bindparam("job")).scalar_subquery()
        insert = database.insert(job).values(since=moment, fence=fence, failures=0).on_conflict_do_nothing()
        connection.execute(insert, [declared.row | {"job": declared.name} for declared in jobs])


def stored_flag(database: Database, name: str) -> str | None:
    with database.statement() as connection:
        flag: str | None = connection.scalar(select(job.c.flag).where(job.c.name == name))
    return flag


def prune(database: Database, days: float, runs_kept: int) -> bool:
    """Deletes a batch of old records, and says whether there may be more. A job's latest run always stays."""
    cutoff = now_plus(-days * 86_400)
    latest = select(job.c.fence).where(job.c.name == run.c.job).scalar_subquery()
    old_runs = (
        select(run.c.job, run.c.fence)
        .where(run.c.started < cutoff, run.c.fence.is_distinct_from(latest))
        .order_by(run.c.started)
        .limit(PRUNE_BATCH)
        .with_for_update(of=run, skip_locked=True)
    )
    # A single run's process says nothing that its run does not, and a crontab line adds one every minute.
    done = (process.c.kind != ProcessKind.SCHEDULER) & (process.c.stopped < now_plus(-3600))
    old_processes = select(process.c.id).where((process.c.seen < cutoff) | done).with_for_update(skip_locked=True)
    fence = select(job.c.fence).where(job.c.name == gap.c.job).scalar_subquery()
    is_old_gap = ((gap.c.ends < cutoff) & gap.c.fence.is_distinct_from(fence)) | (gap.c.fence < fence - runs_kept)
    old_gaps = select(gap.c.job, gap.c.ends).where(is_old_gap).with_for_update(of=gap, skip_locked=True)
    with database.statement() as connection:
        deleted = connection.execute(delete(run).where(tuple_(run.c.job, run.c.fence).in_(old_runs))).rowcount
        connection.execute(delete(process).where(process.c.id.in_(old_processes)))
        connection.execute(delete(gap).where(tuple_(gap.c.job, gap.c.ends).in_(old_gaps)))
        connection.execute(delete(request).where(request.c.requested < cutoff))
    return deleted == PRUNE_BATCH


def read_last_successes(database: Database, names: Sequence[str]) -> dict[str, float]:
    """When each of these jobs last ended a run that did its work, in epoch seconds."""
    earlier = run.alias("earlier")
    successes = select(earlier.c.fence).where(earlier.c.job == job.c.name, earlier.c.outcome.in_(SUCCESSES))
    latest = successes.order_by(earlier.c.fence.desc()).limit(1).correlate(job).scalar_subquery()
    query = select(run).join_from(job, run, (run.c.job == job.c.name) & (run.c.fence == latest))
    with database.reading() as connection:
        rows = connection.execute(query.where(job.c.name.in_(names)))
        return {row.job: row.started.timestamp() + (row.duration or 0) for row in rows}
