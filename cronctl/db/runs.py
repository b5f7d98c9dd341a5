"""A job's runs: which holds its lease, and how the attempts at a tick have ended."""

from collections.abc import Sequence
from datetime import datetime
from math import inf
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, case, exists, select, update

from cronctl.db.database import Database
from cronctl.db.gaps import CLAIM_SECONDS, JobRow, gaps_with
from cronctl.db.outcomes import SUCCESSES, GapReason, Outcome
from cronctl.db.tables import job, lease, process, run
from cronctl.db.time import now, now_plus

STOPPING_SECONDS = 600  # a command that lives longer has ignored the signal, and calls must not pile up behind it


class LeaseHolder(NamedTuple):
    owner: str
    expires: datetime
    is_pinned: bool  # for longer than any renewal gives
    fence: int | None  # where it is a run of cronctl's
    is_stopping: bool | None  # its process has lately been told to


def read_holder(database: Database, name: str, ttl: float) -> LeaseHolder | None:
    is_stopping = process.c.stopped > now_plus(-STOPPING_SECONDS)
    query = (
        select(lease.c.owner, lease.c.expires, lease.c.expires > now_plus(ttl + 1), run.c.fence, is_stopping)
        .outerjoin_from(lease, job, (job.c.name == lease.c.name) & (job.c.owner == lease.c.owner))
        .outerjoin(run, (run.c.job == job.c.name) & (run.c.fence == job.c.fence))
        .outerjoin(process, process.c.id == run.c.process)
        .where(lease.c.name == name, lease.c.expires > now())
    )
    with database.statement() as connection:
        row = connection.execute(query).first()
    return LeaseHolder(*row) if row else None


def has_succeeded(database: Database, name: str, fence: int) -> bool:
    with database.glance() as connection:
        return connection.scalar(select(run.c.outcome).filter_by(job=name, fence=fence)) in SUCCESSES


def was_skipped_in_vain(database: Database, name: str, tick: datetime) -> bool:
    """Whether the tick was skipped for a run, and none has succeeded since. Other lease code leaves no outcome."""
    with database.reading() as connection:
        row = connection.execute(select(job).filter_by(name=name)).one()
        fences = [gap.fence for gap in gaps_with(connection, row, tick) if gap.reason is GapReason.HELD]
        if not fences:
            return False
        runs = connection.execute(select(run).where(run.c.job == name, run.c.fence >= min(fences))).all()
    if any(each.outcome in SUCCESSES and _end_of(each) >= tick.timestamp() for each in runs):
        return False
    # A lease is given back a moment after its run's end.
    return any(each.outcome not in SUCCESSES and _end_of(each) >= tick.timestamp() - CLAIM_SECONDS for each in runs)


def _end_of(row: JobRow) -> float:
    if row.duration is None:  # it is running, or its process died
        return inf
    return float(row.started.timestamp() + row.duration)


def attempts_at(connection: Connection, name: str, tick: datetime | None) -> Sequence[JobRow]:
    if tick is None:
        return []
    return connection.execute(select(run).filter_by(job=name, tick=tick).order_by(run.c.fence)).all()


def read_attempt(database: Database, name: str, fence: int) -> int:
    with database.glance() as connection:
        attempt: int = connection.execute(select(run.c.attempt).filter_by(job=name, fence=fence)).scalar_one()
    return attempt


def drop_retries(connection: Connection, name: str, fences: Sequence[int]) -> None:
    if fences:
        connection.execute(update(run).where(run.c.job == name, run.c.fence.in_(fences)).values(retry_delay=None))


def true_outcome(runs: FromClause) -> ColumnElement[str]:
    """A killed run stays `running` in the table until its job's next claim. Its lease tells the truth sooner."""
    own = job.alias("own")
    is_latest = (own.c.name == runs.c.job) & (own.c.fence == runs.c.fence)
    is_at_work = exists().where(is_latest, has_lease(own.c.name, own.c.owner))
    running = case((is_at_work.correlate(runs), Outcome.RUNNING.value), else_=Outcome.LOST.value)
    return case((runs.c.outcome == Outcome.RUNNING.value, running), else_=runs.c.outcome)


def has_lease(name: ColumnElement[str], owner: ColumnElement[str]) -> ColumnElement[bool]:
    return exists().where(lease.c.name == name, lease.c.owner == owner, lease.c.expires > now()).correlate_except(lease)


def outcome_without_lease(attempt: JobRow) -> Outcome:
    """Of a run that is known to hold none."""
    if attempt.outcome == Outcome.RUNNING:
        return Outcome.LOST
    return Outcome(attempt.outcome)


def any_succeeded(attempts: Sequence[JobRow]) -> bool:
    return any(each.outcome in SUCCESSES for each in attempts)


def read_attempts(database: Database, name: str, tick: datetime) -> Sequence[JobRow]:
    with database.reading() as connection:
        return attempts_at(connection, name, tick)
