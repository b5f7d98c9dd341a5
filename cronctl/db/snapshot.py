"""Everything that the database says of the present, as of one instant."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, case, func, select

from cronctl.config import Config
from cronctl.db.catalogue import Catalogue
from cronctl.db.database import Database, existing_tables
from cronctl.db.failures import MissingTable
from cronctl.db.leases import Lease, read_leases
from cronctl.db.outcomes import Kind
from cronctl.db.scheduler_tables import job, process, run
from cronctl.db.setting_list import MalformedList, MisnamedList
from cronctl.db.switch_list import Listed, read_switches
from cronctl.db.tables import lease, switch
from cronctl.db.time import read_now
from cronctl.jobs import Inventory

MOST_PROCESSES = 1000  # a crash loop leaves a row each time


@dataclass(frozen=True)
class ProcessRow:
    id: str
    role: str
    host: str
    pid: int
    version: str
    lanes: list[str]
    jobs: list[str]
    other_jobs: list[str]
    disabled_jobs: list[str]
    renew: float
    started: datetime
    seen: datetime
    stopped: datetime | None

    @property
    def name(self) -> str:
        return f"{self.host}:{self.pid}"


@dataclass(frozen=True)
class JobRow:
    name: str
    kind: str
    scope: str
    flag: str | None
    lane: str
    schedule: str | None
    timezone: str
    spread: int
    timeout: float | None
    disabled_by_environment: bool
    since: datetime
    last_tick: datetime | None
    owner: str | None
    last_outcome: str | None
    last_finished: datetime | None
    failures: int
    error: str | None  # of its latest finished run, if it is failing


@dataclass(frozen=True)
class Records:
    """What cronctl's scheduler has recorded."""

    at: datetime
    processes: list[ProcessRow]  # schedulers that never stopped in good order, and the last one that did
    jobs: dict[str, JobRow]


@dataclass(frozen=True)
class Snapshot:
    """What is None has no table in this database."""

    at: datetime
    records: Records | None
    leases: list[Lease] | None
    switches: list[Listed] | None
    list_failure: MalformedList | MisnamedList | None


def read_snapshot(database: Database, connection: Connection, config: Config, inventory: Inventory | None) -> Snapshot:
    setting = config.switches.setting
    tables, at = existing_tables(connection, lease.name, switch.name, job.name), read_now(connection)
    if not tables and not setting:
        raise MissingTable(database.name, lease.name)
    catalogue = Catalogue.read(connection, inventory)
    leases = read_leases(connection, at, config.lease, catalogue) if lease.name in tables else None
    switches = failure = None
    if setting or switch.name in tables:
        try:
            switches = read_switches(database, connection, setting, catalogue)
        except (MalformedList, MisnamedList) as error:
            failure = error
    return Snapshot(at, _read_records(connection, at) if job.name in tables else None, leases, switches, failure)


def take_records(database: Database) -> Records | None:
    with database.reading() as connection:
        return _read_records(connection, read_now(connection)) if existing_tables(connection, job.name) else None


def _read_records(connection: Connection, at: datetime) -> Records:
    schedulers = process.c.kind == Kind.SCHEDULER
    last_stop = select(func.max(process.c.stopped)).where(schedulers).correlate(None).scalar_subquery()
    processes = (
        select(*(process.c[name] for name in ProcessRow.__annotations__))
        .where(schedulers, process.c.stopped.is_(None) | (process.c.stopped == last_stop))
        .order_by(process.c.seen.desc())
        .limit(MOST_PROCESSES)
    )
    finished = job.c.fence - case((job.c.owner.is_(None), 0), else_=1)
    error = select(run.c.error).where(run.c.job == job.c.name, run.c.fence == finished).scalar_subquery()
    columns = [job.c[name] for name in JobRow.__annotations__ if name != "error"]
    jobs = select(*columns, case((job.c.failures > 0, error)).label("error")).order_by(job.c.name)
    return Records(
        at,
        sorted((ProcessRow(*row) for row in connection.execute(processes)), key=lambda row: row.started),
        {row.name: JobRow(**row._asdict()) for row in connection.execute(jobs)},
    )
