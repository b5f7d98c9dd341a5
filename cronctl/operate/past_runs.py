"""`history` of the runs that other schedulers' stores, or the record of leases, still have."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from cronctl.backends.protocol import SchedulerStore
from cronctl.backends.snapshot import Part, StoredSchedule
from cronctl.db.outcomes import FAILURES, SUCCESSES
from cronctl.history import RECENT_RUNS, SENT, History, JobFigures, PastRun, RecentRun, RunFilter, percentile


def history_in(store: SchedulerStore, schedules: Sequence[StoredSchedule], wanted: RunFilter) -> History:
    return history_of(store.past_runs(schedules, wanted), wanted, store.snapshot(Part.NONE).at)


def history_of(past_runs: Sequence[PastRun], wanted: RunFilter, now: datetime) -> History:
    since, until = _moment(wanted.since, now), _moment(wanted.until, now)
    runs = sorted(past_runs, key=lambda run: run.started)
    runs = [run for run in runs if (not since or run.started >= since) and (not until or run.started < until)]

    by_job = defaultdict(list)
    for run in runs:
        by_job[run.job].append(run)
    figures = [_figures(by_job[job][-(wanted.figures_cover_latest or 0) :]) for job in sorted(by_job)]
    if all(run.outcome == SENT for run in runs):  # one send of each job makes no figures
        figures = []
    if wanted.outcomes:
        runs = [run for run in runs if run.outcome in wanted.outcomes]
    return limited(History(runs, more=False, jobs=figures), wanted.limit)


def limited(history: History, limit: int) -> History:
    runs = sorted(history.runs, key=lambda run: run.started)
    return History(runs[-limit:], history.more or 0 < limit < len(runs), history.jobs)


def _moment(given: datetime | timedelta | None, now: datetime) -> datetime | None:
    if isinstance(given, timedelta):
        return now - given
    return given


def _figures(runs: Sequence[PastRun]) -> JobFigures:
    successes = sum(run.outcome in SUCCESSES for run in runs)
    ended = successes + sum(run.outcome in FAILURES for run in runs)
    durations = sorted(run.duration_seconds for run in runs if run.duration_seconds is not None)
    return JobFigures(
        job=runs[0].job,
        runs=len(runs),
        success_rate=successes / ended if ended else None,
        p50_seconds=percentile(durations, 0.5),
        p95_seconds=percentile(durations, 0.95),
        last_started=runs[-1].started,
        recent=[RecentRun(run.outcome, run.duration_seconds) for run in runs[-RECENT_RUNS:]],
    )
