"""Who holds one job's lease, for a call that waits to see whether that process is still at work."""

from datetime import datetime
from math import inf
from typing import NamedTuple

from sqlalchemy import select

from cronctl.db.database import Database
from cronctl.db.gaps import CLAIM_SECONDS, JobRow, gaps_with
from cronctl.db.outcomes import SUCCESSES, GapReason
from cronctl.db.tables import job, lease, process, run
from cronctl.db.time import now, now_plus

STOPPING_SECONDS = 600  # a command that lives longer has ignored the signal, and calls must not pile up behind it


class Holder(NamedTuple):
    owner: str
    expires: datetime
    is_pinned: bool  # for longer than any renewal gives
    fence: int | None  # where it is a run of cronctl's
    is_stopping: bool | None  # its process has lately been told to


def read_holder(database: Database, name: str, ttl: float) -> Holder | None:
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
    return Holder(*row) if row else None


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
