"""The records of runs, and each job's figures."""

from collections import Counter, defaultdict
from datetime import timedelta
from heapq import merge
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Text, cast, func, select

from cronctl.db.gaps import INSTANT, Gap, read_gaps
from cronctl.db.outcomes import FAILURES, SUCCESSES, GapReason, Outcome
from cronctl.db.runs import true_outcome
from cronctl.db.standing import read_unrecorded_gaps
from cronctl.db.tables import gap, job, run
from cronctl.db.time import read_now, sql_moment
from cronctl.errors import CronctlError, did_you_mean
from cronctl.history import RECENT_RUNS, History, JobFigures, PastRun, RecentRun, RunFilter, Stretch, percentile
from cronctl.jobs import Scope

REASONS = {
    GapReason.MISSED: "no process started it in time",
    GapReason.DISABLED: "switched off",
    GapReason.HELD: "its lease was held",
    GapReason.DOUBLED: "its period had run under the old schedule",
    GapReason.ENVIRONMENT: "switched off by the environment",
    GapReason.RESCHEDULED: "its schedule was changed",
    GapReason.UNDEPLOYED: "the running release did not have it",
}
COLUMNS_OF_0002 = 10


def read_history(connection: Connection, wanted: RunFilter, *, has_gaps: bool) -> History:
    """A database at revision 0002 has no gaps, and no attempts."""
    if wanted.job is not None:
        _check_name(connection, wanted.job)

    stretches = _read_stretches(connection, wanted) if has_gaps else []
    limit = wanted.limit + 1 if wanted.limit else None
    runs = _interleave(_read_runs(connection, wanted, limit, has_gaps=has_gaps), stretches, wanted)
    more = 0 < wanted.limit < len(runs)
    runs = runs[-wanted.limit :]

    figures = _read_figures(connection, wanted, stretches)
    if wanted.outcomes and not wanted.job:
        listed = {past.job for past in runs}
        figures = [one for one in figures if one.job in listed]
    return History(runs, more, figures)


def read_records_of(connection: Connection, wanted: RunFilter, *, has_gaps: bool) -> list[PastRun]:
    """The latest runs and stretches, oldest first, without the figures."""
    stretches = _read_stretches(connection, wanted) if has_gaps else []
    runs = _read_runs(connection, wanted, wanted.limit, has_gaps=has_gaps)
    return _interleave(runs, stretches, wanted)[-wanted.limit :]


def read_run(connection: Connection, name: str, fence: int) -> PastRun | None:
    row = connection.execute(select(*_run_columns()).where(run.c.job == name, run.c.fence == fence)).first()
    return PastRun(*row) if row else None


def _check_name(connection: Connection, name: str) -> None:
    scope = connection.scalar(select(job.c.scope).where(job.c.name == name))
    if scope is None:
        hint = did_you_mean(name, connection.scalars(select(job.c.name))) or " `cronctl history` lists those that have."
        raise CronctlError(f"No job named {name} has been registered in this database.{hint}")
    if scope == Scope.BOTH:
        raise CronctlError(
            f"{name} has the scope both. It runs in every process without a lease, and leaves no record."
        )


def _run_columns() -> list[ColumnElement[Any]]:
    """In the order of PastRun's fields."""
    before = run.c["job", "fence", "tick", "process", "started", "lag", "duration"]
    return [*before, true_outcome(run), *run.c["error", "failed_rows", "attempt", "requested_by"]]


def _read_runs(connection: Connection, wanted: RunFilter, limit: int | None, *, has_gaps: bool) -> list[PastRun]:
    """The latest, oldest first."""
    columns = _run_columns()
    if not has_gaps:
        columns = columns[:COLUMNS_OF_0002]
    query = select(*columns).where(*_conditions(wanted)).limit(limit)
    if wanted.outcomes:
        query = query.where(true_outcome(run).in_(wanted.outcomes))
    if wanted.job:
        query = query.order_by(run.c.fence.desc())
    else:
        query = query.order_by(run.c.started.desc())
    return [PastRun(*row) for row in reversed(connection.execute(query).all())]


def _read_stretches(connection: Connection, wanted: RunFilter) -> list[PastRun]:
    """Each is cut to the time that is asked for."""
    now = read_now(connection)
    since, until = (now - end if isinstance(end, timedelta) else end for end in (wanted.since, wanted.until))
    conditions = []
    if wanted.job is not None:
        conditions.append(gap.c.job == wanted.job)
    if since:
        conditions.append(gap.c.ends >= since)
    stretches = []
    for each in _join_gaps(read_gaps(connection, *conditions) + read_unrecorded_gaps(connection, wanted.job)):
        if since:
            each = each._replace(begins=max(each.begins, since - INSTANT))
        if until:
            each = each._replace(ends=min(each.ends, until - INSTANT))
        stretch = each.stretch()
        if stretch:
            stretches.append(_as_record(each, stretch))
    return stretches


def _join_gaps(gaps: list[Gap]) -> list[Gap]:
    """Makes one of those that continue each other. An operator may add a gap, and not extend one."""
    joined: list[Gap] = []
    for each in sorted(gaps):
        if joined and joined[-1]._replace(ends=each.ends, begins=joined[-1].ends) == each:
            joined[-1] = joined[-1]._replace(ends=each.ends)
        else:
            joined.append(each)
    return joined


def _as_record(gap: Gap, stretch: Stretch) -> PastRun:
    return PastRun(
        job=gap.job,
        fence=None,
        tick=stretch.first,
        process=None,
        started=stretch.first,
        lag_seconds=None,
        duration_seconds=None,
        outcome=gap.reason.outcome.value,
        error=REASONS[gap.reason],
        failed_rows=None,
        attempt=None,
        ticks=stretch.ticks,
        last_tick=stretch.last,
        reason=gap.reason.value,
    )


def _interleave(runs: list[PastRun], stretches: list[PastRun], wanted: RunFilter) -> list[PastRun]:
    listed = [stretch for stretch in stretches if not wanted.outcomes or stretch.outcome in wanted.outcomes]
    by_start = attrgetter("started")
    return list(merge(runs, sorted(listed, key=by_start), key=by_start))


def _conditions(wanted: RunFilter) -> list[ColumnElement[bool]]:
    conditions = []
    if wanted.job is not None:
        conditions.append(run.c.job == wanted.job)
    if wanted.since:
        conditions.append(run.c.started >= sql_moment(wanted.since))
    if wanted.until:
        conditions.append(run.c.started < sql_moment(wanted.until))
    return conditions


def _read_figures(connection: Connection, wanted: RunFilter, stretches: list[PastRun]) -> list[JobFigures]:
    """A row a job. Its lists come as text, since SQLite has no percentiles and rows are slow to fetch."""
    query = select(
        run.c.job,
        func.count().label("runs"),
        func.count().filter(run.c.outcome.in_(SUCCESSES)).label("successes"),
        func.count().filter(true_outcome(run).in_(FAILURES)).label("failures"),
        func.aggregate_strings(cast(run.c.duration, Text), " ").label("durations"),  # "0.25 1.5"
        func.max(run.c.started).label("last_started"),
        func.min(run.c.started).label("first_started"),
        func.min(run.c.fence).label("first_fence"),
        func.max(run.c.fence).label("last_fence"),
    ).where(*_conditions(wanted))
    if wanted.figures_cover_latest:
        query = query.where(run.c.job == job.c.name, run.c.fence > job.c.fence - wanted.figures_cover_latest)
    totals = query.group_by(run.c.job).subquery()

    recent = run.alias("recent")
    duration = func.coalesce(cast(recent.c.duration, Text), "")
    entry = cast(recent.c.fence, Text) + " " + true_outcome(recent) + " " + duration
    entries = select(func.aggregate_strings(entry, ",")).where(
        recent.c.job == totals.c.job,
        recent.c.fence.between(totals.c.last_fence - RECENT_RUNS + 1, totals.c.last_fence),
    )
    rows = {row.job: row for row in connection.execute(select(totals, entries.scalar_subquery().label("recent")))}

    unrun: dict[str, Counter[str]] = defaultdict(Counter)
    for stretch in stretches:
        row = rows.get(stretch.job)
        is_before_the_figures = row and row.runs == wanted.figures_cover_latest and stretch.started < row.first_started
        if not is_before_the_figures:
            unrun[stretch.job][stretch.outcome] += stretch.ticks
    return [_figures(name, rows.get(name), unrun[name]) for name in sorted(rows.keys() | unrun.keys())]


def _figures(name: str, row: Any, unrun: Counter[str]) -> JobFigures:
    missed, skipped = unrun[Outcome.MISSED], unrun[Outcome.SKIPPED]
    if row is None:
        return JobFigures(name, 0, 0, None, None, None, [], missed, skipped)
    durations = sorted(map(float, (row.durations or "").split()))
    counted = row.successes + row.failures + missed + skipped
    return JobFigures(
        job=name,
        runs=row.runs,
        success_rate=row.successes / counted if counted else None,
        p50_seconds=percentile(durations, 0.5),
        p95_seconds=percentile(durations, 0.95),
        last_started=row.last_started,
        recent=_recent_runs(row.recent, row.first_fence),
        missed=missed,
        skipped=skipped,
    )


def _recent_runs(entries: str, first_fence: int) -> list[RecentRun]:
    """Each entry is a fence, an outcome and a duration, in no order: `8 running ,7 succeeded 0.25`."""
    by_fence = {}
    for entry in entries.split(","):
        fence, outcome, duration = entry.split(" ")
        by_fence[int(fence)] = RecentRun(outcome, float(duration) if duration else None)
    return [by_fence[fence] for fence in sorted(by_fence) if fence >= first_fence]
