"""The failed runs, missed ticks and lapsed triggers that neither a later run nor a person has dealt with."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, Text, and_, case, cast, exists, func, or_, select

from cronctl.db.gaps import Gap, SwitchTimes, read_gaps, unclaimed_by
from cronctl.db.outcomes import FAILURES, SUCCESSES, GapReason, Outcome, ProcessKind
from cronctl.db.processes import deployed_jobs
from cronctl.db.requests import IS_UNANSWERED_TRIGGER, IS_WAITING_TRIGGER
from cronctl.db.runs import has_lease, outcome_without_lease
from cronctl.db.tables import gap, job, request, run
from cronctl.db.time import read_now
from cronctl.history import EXEC_GRACE, GRACE, RELAPSE_WINDOW, FailedRun, Relapses, Stretch, keeps_relapsing

LAST_ENDED = job.c.fence - case((job.c.owner.is_(None), 0), else_=1)  # the fence of a job's last run that has ended


def read_failed_runs(connection: Connection) -> dict[str, FailedRun]:
    """A success at an older tick, by a retry or by hand, does not make up for the failure of a newer one."""
    other, ended = run.alias("other"), run.alias("ended")
    of_job = select(other.c.fence).where(other.c.job == job.c.name).correlate(job).limit(1)
    last_failure = of_job.where(other.c.outcome.in_(FAILURES)).order_by(other.c.fence.desc())
    newest_first = (func.coalesce(other.c.tick, other.c.started).desc(), other.c.fence.desc())
    newest_tick = of_job.where(other.c.outcome.in_(FAILURES + SUCCESSES)).order_by(*newest_first)
    last_ended_out_of_turn = (
        exists()
        .where(ended.c.job == job.c.name, ended.c.fence == LAST_ENDED)
        .where(or_(ended.c.attempt > 1, ended.c.requested_by.is_not(None), ended.c.outcome == Outcome.CANCELLED))
        .correlate(job)
    )
    has_lost_its_lease = job.c.owner.is_not(None) & ~has_lease(job.c.name, job.c.owner)
    fence = case(
        (has_lost_its_lease, job.c.fence),
        (job.c.failures > 0, last_failure.scalar_subquery()),
        (last_ended_out_of_turn, newest_tick.scalar_subquery()),
    )
    # Merged into the join, it would be planned as a scan of the whole history.
    suspects = select(*job.c["name", "failures", "dismissed"], fence.label("fence")).cte().prefix_with("MATERIALIZED")
    query = select(run, *suspects.c["failures", "dismissed"]).join_from(
        suspects, run, (run.c.job == suspects.c.name) & (run.c.fence == suspects.c.fence)
    )
    failed = {}
    for row in connection.execute(query):
        outcome = outcome_without_lease(row)
        is_counted = row.failures or row.outcome == Outcome.RUNNING
        if outcome in FAILURES and (is_counted or not row.dismissed or row.started > row.dismissed):
            failed[row.job] = FailedRun(row.fence, row.tick, outcome, row.error, row.retry_delay is not None)
    return failed


def read_relapses(connection: Connection) -> dict[str, Relapses]:
    """A failure counts unless it was dismissed, or a further attempt at its tick did the work."""
    later = run.alias("later")
    made_up = exists().where(
        later.c.job == run.c.job,
        later.c.fence > run.c.fence,
        later.c.tick == run.c.tick,
        later.c.outcome.in_(SUCCESSES),
    )
    is_recent_failure = and_(
        run.c.job == job.c.name,
        run.c.fence.between(LAST_ENDED - RELAPSE_WINDOW + 1, LAST_ENDED),
        run.c.outcome.in_(FAILURES),
        job.c.dismissed.is_(None) | (run.c.started > job.c.dismissed),
        ~made_up,
    )
    # Subqueries, since a join may be planned as a scan of the whole history.
    fences = select(func.aggregate_strings(cast(run.c.fence, Text), ",")).where(is_recent_failure)
    error = select(run.c.error).where(is_recent_failure).order_by(run.c.fence.desc()).limit(1)
    query = select(job.c.name, LAST_ENDED, fences.scalar_subquery(), error.scalar_subquery())
    relapses = {}
    for name, last, listed, last_error in connection.execute(query):
        if listed:
            failed = set(map(int, listed.split(",")))
            window = range(max(last - RELAPSE_WINDOW, 0) + 1, last + 1)
            if keeps_relapsing([fence in failed for fence in window]):
                relapses[name] = Relapses(len(failed), len(window), last_error)
    return relapses


def read_missed_ticks(connection: Connection, unrecorded: Sequence[Gap] = ()) -> dict[str, Stretch]:
    """Each job's latest such stretch."""
    later_success = exists().where(
        run.c.job == gap.c.job,
        run.c.fence > gap.c.fence,
        run.c.outcome.in_(SUCCESSES),
        run.c.tick.is_(None) | (run.c.tick > gap.c.ends),
    )
    is_missed = gap.c.reason.in_([reason for reason in GapReason if reason.outcome is Outcome.MISSED])
    gaps = read_gaps(connection, is_missed, ~later_success)
    gaps += [each for each in unrecorded if each.reason is GapReason.MISSED]
    if not gaps:
        return {}
    dismissals = select(job.c.name, job.c.dismissed).where(job.c.dismissed.is_not(None))
    dismissed = {row.name: row.dismissed for row in connection.execute(dismissals)}
    missed: dict[str, Stretch] = {}
    for each in reversed(gaps):
        if each.job not in missed:
            stretch = each._replace(begins=max(each.begins, dismissed.get(each.job, each.begins))).stretch()
            if stretch:
                missed[each.job] = stretch
    return missed


def read_lapsed_triggers(connection: Connection) -> dict[str, datetime]:
    """When each job's latest trigger that no worker took was asked for, unless a run has started since."""
    latest_start = select(run.c.started).where(run.c.job == job.c.name, run.c.fence == job.c.fence).scalar_subquery()
    query = (
        select(request.c.job, request.c.requested)
        .join_from(request, job, job.c.name == request.c.job)
        .where(IS_UNANSWERED_TRIGGER, ~IS_WAITING_TRIGGER)
        .where(*((moment <= request.c.requested).is_not(False) for moment in (latest_start, job.c.dismissed)))
        .order_by(request.c.requested)
    )
    return {row.job: row.requested for row in connection.execute(query)}


def read_unrecorded_gaps(connection: Connection, name: str | None) -> list[Gap]:
    """The ticks of deployed jobs that are past their time, while no process has come to claim or record them."""
    query = select(job)
    if name:
        query = query.filter_by(name=name)
    moment, switches, deployed = read_now(connection), SwitchTimes(connection), deployed_jobs(connection)
    gaps = []
    for row in connection.execute(query):
        if row.kind == ProcessKind.EXEC:
            gaps += unclaimed_by(row, moment - EXEC_GRACE, switches)
        elif row.name in deployed:
            gaps += unclaimed_by(row, moment - GRACE, switches)
    return gaps
