"""The records of runs, and each job's figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, Text, case, cast, exists, func, select

from cronctl.db.database import Database, existing_tables
from cronctl.db.outcomes import Outcome
from cronctl.db.scheduler_tables import job, run
from cronctl.db.tables import lease
from cronctl.db.time import now, sql_moment
from cronctl.errors import CronctlError, did_you_mean
from cronctl.jobs import Scope

# Without a time filter, the figures cover each job's latest runs: this many for one job, and for all.
LATEST_OF_ONE, LATEST_OF_EACH = 10_000, 100
SPARKLINE = 20


@dataclass(frozen=True)
class Filter:
    job: str | None = None
    since: datetime | timedelta | None = None
    until: datetime | timedelta | None = None
    outcomes: Sequence[Outcome] = ()
    limit: int = 20  # 0 for all

    @property
    def latest(self) -> int | None:
        return None if self.since or self.until else LATEST_OF_ONE if self.job else LATEST_OF_EACH


@dataclass(frozen=True, slots=True)
class Run:
    job: str
    fence: int
    tick: datetime | None
    process: str
    started: datetime
    lag_seconds: float | None
    duration_seconds: float | None
    outcome: str
    error: str | None
    failed_rows: int | None


@dataclass(frozen=True)
class Recent:
    outcome: str
    duration_seconds: float | None


@dataclass(frozen=True)
class Figures:
    job: str
    runs: int
    success_rate: float | None  # of the runs that ended by themselves
    p50_seconds: float | None
    p95_seconds: float | None
    last_started: datetime
    recent: list[Recent]  # oldest first


@dataclass(frozen=True)
class History:
    runs: list[Run]  # oldest first
    more: bool
    jobs: list[Figures]


def read_history(database: Database, wanted: Filter) -> History:
    with database.reading() as connection:
        if not existing_tables(connection, run.name):
            raise CronctlError(
                f"{database.name} has no run history: only `cronctl run` and `cronctl exec` keep one.\n"
                "`cronctl lease list` shows what is running now."
            )
        if not database.is_sqlite:
            connection.exec_driver_sql("SET LOCAL jit = off")  # compiling these queries takes longer than running them
        if wanted.job is not None:
            _check_name(connection, wanted.job)
        runs = read_runs(connection, wanted, wanted.limit and wanted.limit + 1)
        more, runs = 0 < wanted.limit < len(runs), runs[-wanted.limit :]
        figures = _read_figures(connection, wanted)
    listed = {one.job for one in runs}
    return History(runs, more, [one for one in figures if wanted.job or not wanted.outcomes or one.job in listed])


def _check_name(connection: Connection, name: str) -> None:
    scope = connection.scalar(select(job.c.scope).where(job.c.name == name))
    if scope is None:
        hint = did_you_mean(name, connection.scalars(select(job.c.name))) or " `cronctl history` lists those that have."
        raise CronctlError(f"No job named {name} has been registered in this database.{hint}")
    if scope == Scope.BOTH:
        raise CronctlError(
            f"{name} has the scope both. It runs in every process without a lease, and leaves no record."
        )


def read_runs(connection: Connection, wanted: Filter, limit: int) -> list[Run]:
    """The latest, oldest first."""
    outcome = _outcome(run)
    columns = [outcome if column is run.c.outcome else column for column in run.columns]
    query = select(*columns).where(*_conditions(wanted)).limit(limit or None)
    if wanted.outcomes:
        query = query.where(outcome.in_(wanted.outcomes))
    order = (run.c.fence.desc(),) if wanted.job else (run.c.started.desc(),)
    return [Run(*row) for row in reversed(connection.execute(query.order_by(*order)).all())]


def _conditions(wanted: Filter) -> list[ColumnElement[bool]]:
    conditions = [] if wanted.job is None else [run.c.job == wanted.job]
    conditions += [run.c.started >= sql_moment(wanted.since)] if wanted.since else []
    return conditions + ([run.c.started < sql_moment(wanted.until)] if wanted.until else [])


def _outcome(runs: FromClause) -> ColumnElement[str]:
    """A killed run stays `running` in the table until its job's next claim. Its lease tells the truth sooner."""
    own = job.alias("own")
    holds_lease = (
        exists()
        .where(own.c.name == runs.c.job, own.c.fence == runs.c.fence)
        .where(lease.c.name == own.c.name, lease.c.owner == own.c.owner, lease.c.expires > now())
        .correlate(runs)
    )
    running = case((holds_lease, Outcome.RUNNING.value), else_=Outcome.LOST.value)
    return case((runs.c.outcome == Outcome.RUNNING.value, running), else_=runs.c.outcome)


def _read_figures(connection: Connection, wanted: Filter) -> list[Figures]:
    """A row a job. The durations come as one text, since SQLite has no percentiles and rows are slow to fetch."""
    outcome = _outcome(run)
    totals = select(
        run.c.job,
        func.count().label("runs"),
        func.count().filter(run.c.outcome.in_([one.value for one in Outcome if one.did_its_work])).label("good"),
        func.count().filter(outcome.in_([one.value for one in Outcome if one.is_failure])).label("bad"),
        func.aggregate_strings(cast(run.c.duration, Text), " ").label("durations"),
        func.max(run.c.started).label("last_started"),
        func.min(run.c.fence).label("first"),
        func.max(run.c.fence).label("last"),
    ).where(*_conditions(wanted))
    if wanted.latest:
        totals = totals.where(run.c.job == job.c.name, run.c.fence > job.c.fence - wanted.latest)
    each, recent = totals.group_by(run.c.job).subquery(), run.alias("recent")
    point = cast(recent.c.fence, Text) + " " + _outcome(recent) + " " + func.coalesce(cast(recent.c.duration, Text), "")
    points = select(func.aggregate_strings(point, ",")).where(
        recent.c.job == each.c.job, recent.c.fence.between(each.c.last - SPARKLINE + 1, each.c.last)
    )
    rows = connection.execute(select(each, points.scalar_subquery().label("points")))
    return sorted(map(_figures, rows), key=lambda figures: figures.job)


def _figures(row: Any) -> Figures:
    durations = sorted(map(float, (row.durations or "").split()))
    p50, p95 = (durations[ceil(len(durations) * share) - 1] if durations else None for share in (0.5, 0.95))
    points = sorted((point.split(" ") for point in row.points.split(",")), key=lambda point: int(point[0]))
    recent = [Recent(ended, float(time) if time else None) for fence, ended, time in points if int(fence) >= row.first]
    rate = row.good / (row.good + row.bad) if row.good + row.bad else None
    return Figures(row.job, row.runs, rate, p50, p95, row.last_started, recent)
