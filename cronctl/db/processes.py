"""The scheduler processes that are up, and those that were."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, null, select, update

from cronctl.db.database import Database
from cronctl.db.outcomes import ProcessKind
from cronctl.db.tables import process
from cronctl.db.time import now, now_plus
from cronctl.history import longest_silence

MOST_PROCESSES = 200  # a crash loop leaves a row each time
Declaration = Mapping[str, Any]  # of one job, by the columns of cronctl_job
IS_SCHEDULER = process.c.kind == ProcessKind.SCHEDULER
IS_LIVE: ColumnElement[bool] = (
    IS_SCHEDULER & process.c.stopped.is_(None) & (process.c.seen >= now_plus(-longest_silence(process.c.renew)))
)


class RegisteredProcess(NamedTuple):
    id: str
    name: str
    application: str | None
    started: datetime
    up_until: datetime  # at the latest
    is_live: bool
    jobs: set[str]
    enabled: set[str]  # those that its environment does not stop
    code: set[str]  # with the jobs of other roles and lanes
    modules: set[str] | None  # None for one of 0.1.0
    declarations: Mapping[str, Declaration] | None  # None also for one of 0.1.0, which wrote its own to the rows

    def is_release_of(self, other: "RegisteredProcess") -> bool:
        """Another service on the same database has none of its modules or jobs."""
        if self.application and other.application:
            return self.application == other.application
        return bool((self.modules or set()) & (other.modules or set()) or self.code & other.code)


def read_live_processes(connection: Connection) -> list[RegisteredProcess]:
    return _read(connection, process.c.declarations, IS_LIVE)


def read_recent_processes(connection: Connection) -> list[RegisteredProcess]:
    """Without their declarations, which are large."""
    return _read(connection, null(), IS_SCHEDULER, limit=MOST_PROCESSES)


def _read(
    connection: Connection, declarations: ColumnElement[Any], wanted: ColumnElement[bool], limit: int | None = None
) -> list[RegisteredProcess]:
    """In the order of their boots. The limit keeps those that were seen last."""
    columns = [column for column in process.c if column is not process.c.declarations]
    query = select(*columns, declarations.label("declarations"), IS_LIVE.label("is_live")).where(wanted)
    rows = connection.execute(query.order_by(process.c.seen.desc()).limit(limit))
    return [
        RegisteredProcess(
            id=row.id,
            name=f"{row.host}:{row.pid}",
            application=row.application,
            started=row.started,
            up_until=row.stopped or row.seen + timedelta(seconds=2 * row.renew),
            is_live=row.is_live,
            jobs=set(row.jobs),
            enabled=set(row.jobs) - set(row.disabled_jobs),
            code={*row.jobs, *row.other_jobs},
            modules=None if row.modules is None else set(row.modules),
            declarations=row.declarations,
        )
        for row in sorted(rows, key=lambda row: (row.started, row.id))
    ]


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
    modules: list[str]
    renew: float
    application: str | None


def record_failing(database: Database, process_id: str, errors: Mapping[str, str | None]) -> None:
    with database.statement() as connection:
        connection.execute(update(process).where(process.c.id == process_id).values(failing=errors))


def mark_stopped(database: Database, process_id: str) -> None:
    with database.statement() as connection:
        connection.execute(update(process).where(process.c.id == process_id).values(seen=now(), stopped=now()))


def deployed_jobs(connection: Connection) -> set[str]:
    """Those in the code of the live processes, or else of the one that was seen last."""
    schedulers = select(process.c.jobs, process.c.other_jobs).where(IS_SCHEDULER)
    rows = connection.execute(schedulers.where(IS_LIVE)).all()
    if not rows:
        rows = connection.execute(schedulers.order_by(process.c.seen.desc()).limit(1)).all()
    return {name for row in rows for name in (*row.jobs, *row.other_jobs)}
