"""The records of runs, and each job's figures."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, Text, case, cast, exists, func, select

from cronctl.db.outcomes import FAILURES, SUCCESSES, Outcome
from cronctl.db.tables import job, lease, run
from cronctl.db.time import now, sql_moment
from cronctl.errors import CronctlError, did_you_mean
from cronctl.history import RECENT_RUNS, History, JobFigures, PastRun, RecentRun, RunFilter, percentile
from cronctl.jobs import Scope


def read_history(connection: Connection, wanted: RunFilter) -> History:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL jit = off")  # compiling these queries takes longer than running them
    if wanted.job is not None:
        _check_name(connection, wanted.job)

    if wanted.limit:
        runs = read_runs(connection, wanted, wanted.limit + 1)
        more = len(runs) > wanted.limit
        runs = runs[-wanted.limit :]
    else:
        runs = read_runs(connection, wanted, None)
        more = False

    figures = _read_figures(connection, wanted)
    if wanted.outcomes and not wanted.job:
        listed = {past.job for past in runs}
        figures = [one for one in figures if one.job in listed]
    return History(runs, more, figures)


def _check_name(connection: Connection, name: str) -> None:
    scope = connection.scalar(select(job.c.scope).where(job.c.name == name))
    if scope is None:
        hint = did_you_mean(name, connection.scalars(select(job.c.name))) or " `cronctl history` lists those that have."
        raise CronctlError(f"No job named {name} has been registered in this database.{hint}")
    if scope == Scope.BOTH:
        raise CronctlError(
            f"{name} has the scope both. It runs in every process without a lease, and leaves no record."
        )


def read_runs(connection: Connection, wanted: RunFilter, limit: int | None) -> list[PastRun]:
    """The latest, oldest first."""
    outcome = _true_outcome(run)
    columns = [outcome if column is run.c.outcome else column for column in list(run.columns)[:10]]
    query = select(*columns).where(*_conditions(wanted)).limit(limit)
    if wanted.outcomes:
        query = query.where(outcome.in_(wanted.outcomes))
    if wanted.job:
        query = query.order_by(run.c.fence.desc())
    else:
        query = query.order_by(run.c.started.desc())
    return [PastRun(*row) for row in reversed(connection.execute(query).all())]


def _conditions(wanted: RunFilter) -> list[ColumnElement[bool]]:
    conditions = []
    if wanted.job is not None:
        conditions.append(run.c.job == wanted.job)
    if wanted.since:
        conditions.append(run.c.started >= sql_moment(wanted.since))
    if wanted.until:
        conditions.append(run.c.started < sql_moment(wanted.until))
    return conditions


def _true_outcome(runs: FromClause) -> ColumnElement[str]:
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


def _read_figures(connection: Connection, wanted: RunFilter) -> list[JobFigures]:
    """A row a job. Its lists come as text, since SQLite has no percentiles and rows are slow to fetch."""
    query = select(
        run.c.job,
        func.count().label("runs"),
        func.count().filter(run.c.outcome.in_(SUCCESSES)).label("successes"),
        func.count().filter(_true_outcome(run).in_(FAILURES)).label("failures"),
        func.aggregate_strings(cast(run.c.duration, Text), " ").label("durations"),  # "0.25 1.5"
        func.max(run.c.started).label("last_started"),
        func.min(run.c.fence).label("first_fence"),
        func.max(run.c.fence).label("last_fence"),
    ).where(*_conditions(wanted))
    if wanted.figures_cover_latest:
        query = query.where(run.c.job == job.c.name, run.c.fence > job.c.fence - wanted.figures_cover_latest)
    totals = query.group_by(run.c.job).subquery()

    recent = run.alias("recent")
    duration = func.coalesce(cast(recent.c.duration, Text), "")
    entry = cast(recent.c.fence, Text) + " " + _true_outcome(recent) + " " + duration
    entries = select(func.aggregate_strings(entry, ",")).where(
        recent.c.job == totals.c.job,
        recent.c.fence.between(totals.c.last_fence - RECENT_RUNS + 1, totals.c.last_fence),
    )
    rows = connection.execute(select(totals, entries.scalar_subquery().label("recent")))
    return sorted(map(_figures, rows), key=lambda figures: figures.job)


def _figures(row: Any) -> JobFigures:
    durations = sorted(map(float, (row.durations or "").split()))
    ended = row.successes + row.failures
    return JobFigures(
        job=row.job,
        runs=row.runs,
        success_rate=row.successes / ended if ended else None,
        p50_seconds=percentile(durations, 0.5),
        p95_seconds=percentile(durations, 0.95),
        last_started=row.last_started,
        recent=_recent_runs(row.recent, row.first_fence),
    )


def _recent_runs(entries: str, first_fence: int) -> list[RecentRun]:
    """Each entry is a fence, an outcome and a duration, in no order: `8 running ,7 succeeded 0.25`."""
    by_fence = {}
    for entry in entries.split(","):
        fence, outcome, duration = entry.split(" ")
        by_fence[int(fence)] = RecentRun(outcome, float(duration) if duration else None)
    return [by_fence[fence] for fence in sorted(by_fence) if fence >= first_fence]
