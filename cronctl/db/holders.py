"""Who holds one job's lease, for a call that waits to see whether that process is still at work."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from cronctl.db.database import Database
from cronctl.db.outcomes import SUCCESSES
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
