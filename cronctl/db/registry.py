"""Which processes and jobs exist, and how long their records are kept."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, select, tuple_, update

from cronctl.db.database import Database
from cronctl.db.outcomes import ProcessKind
from cronctl.db.tables import job, process, run
from cronctl.db.time import now, now_plus, read_now

PRUNE_BATCH = 2000


@dataclass(frozen=True, kw_only=True)
class ProcessRecord:
    id: str
    kind: ProcessKind
    role: str
    host: str
    pid: int
    version: str
    lanes: list[str]
    jobs: list[str]
    other_jobs: list[str]
    disabled_jobs: list[str]
    renew: float


@dataclass(frozen=True, kw_only=True)
class JobRecord:
    name: str
    kind: ProcessKind
    scope: str
    flag: str | None
    lane: str
    schedule: str | None
    timezone: str
    spread: int
    timeout: float | None
    disabled_by_environment: bool


def register(database: Database, record: ProcessRecord, jobs: Sequence[JobRecord]) -> None:
    """Writes only rows that differ, so a locked row of an unchanged job cannot hold up a boot.

    A single run by hand may come from any checkout, so it never changes what the schedulers have declared.
    """
    with database.transaction() as connection:
        moment = read_now(connection)
        stored = {row.name: row for row in connection.execute(select(job).where(job.c.name.in_(record.jobs)))}
        ordered = sorted(jobs, key=lambda declared: declared.name)
        _add_jobs(database, connection, [declared for declared in ordered if declared.name not in stored], moment)
        if record.kind is not ProcessKind.ONCE:
            _change_jobs(connection, [(each, stored[each.name]) for each in ordered if each.name in stored], moment)
        insert = database.insert(process).values(**vars(record), started=moment, seen=moment)
        connection.execute(insert.on_conflict_do_nothing())


def _add_jobs(database: Database, connection: Connection, jobs: list[JobRecord], moment: datetime) -> None:
    if jobs:
        # History outlives a row that somebody deleted, and the fence carries on from it.
        fence = select(func.coalesce(func.max(run.c.fence), 0)).where(run.c.job == bindparam("job")).scalar_subquery()
        insert = database.insert(job).values(since=moment, fence=fence, failures=0).on_conflict_do_nothing()
        connection.execute(insert, [vars(declared) | {"job": declared.name} for declared in jobs])


def _change_jobs(connection: Connection, jobs: list[tuple[JobRecord, Row[Any]]], moment: datetime) -> None:
    changes = []
    for declared, row in jobs:
        if row.schedule and not declared.schedule:  # an exec without a schedule is a run by hand too
            continue
        if all(getattr(row, name) == value for name, value in vars(declared).items()):
            continue
        since = moment if _starts_afresh(declared, row) else row.since
        changes.append(vars(declared) | {"job": declared.name, "since": since})
    if changes:
        connection.execute(update(job).where(job.c.name == bindparam("job")), changes)


def _starts_afresh(declared: JobRecord, row: Row[Any]) -> bool:
    rescheduled = (row.schedule, row.timezone) != (declared.schedule, declared.timezone)
    return rescheduled or (row.disabled_by_environment and not declared.disabled_by_environment)


def stored_flag(database: Database, name: str) -> str | None:
    with database.statement() as connection:
        flag: str | None = connection.scalar(select(job.c.flag).where(job.c.name == name))
    return flag


def mark_resumed(connection: Connection, *, flags: Collection[str], jobs: Collection[str]) -> None:
    """For switches that have just been enabled: no tick from the time that they were off may be caught up."""
    resumed = select(job.c.name).where(job.c.flag.in_(flags) | job.c.name.in_(jobs)).order_by(job.c.name)
    locked = resumed.with_for_update(key_share=True).correlate(None)
    connection.execute(update(job).where(job.c.name.in_(locked)).values(since=now()))


def mark_stopped(database: Database, process_id: str) -> None:
    with database.statement() as connection:
        connection.execute(update(process).where(process.c.id == process_id).values(seen=now(), stopped=now()))


def prune(database: Database, days: float) -> bool:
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
    with database.statement() as connection:
        deleted = connection.execute(delete(run).where(tuple_(run.c.job, run.c.fence).in_(old_runs))).rowcount
        connection.execute(delete(process).where(process.c.id.in_(old_processes)))
    return deleted == PRUNE_BATCH
