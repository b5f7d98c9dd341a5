"""Other schedulers' jobs and locks, as tables."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from cronctl.backends.snapshot import Lock, LockState
from cronctl.operate.schedulers import JobCondition, ScheduledJob, SchedulerStatus
from cronctl.output.table import Cell, print_table
from cronctl.output.terminal import Style, Styled, say_more, say_wrapped
from cronctl.text.words import count_each, format_relative

MAX_JOBS = 10
JOB_STYLES: dict[JobCondition, Style] = {
    JobCondition.OVERDUE: "red",
    JobCondition.FAILING: "red",
    JobCondition.PAUSED: "yellow",
    JobCondition.UNKNOWN: "yellow",
    JobCondition.RUNNING: "green",
    JobCondition.SCHEDULED: "green",
    JobCondition.ENDED: "dim",
}
LOCK_STYLES: dict[LockState, Style] = {
    LockState.LIVE: "green",
    LockState.STALE: "red",
    LockState.DEAD: "red",
    LockState.UNKNOWN: "yellow",
}


def print_scheduler(status: SchedulerStatus, *, with_location: bool) -> None:
    """The jobs that most need a look come first."""
    counts = Counter(job.state for job in status.jobs)
    summary = count_each(counts, JobCondition) or "no jobs"
    if status.processes:
        summary += f"; {status.processes}"
    title = f"{status.title} at {status.location}" if with_location else status.title
    say_wrapped(summary, label=Styled(f"{title}: ", "bold"), hanging=2)

    rank = {state: position for position, state in enumerate(JobCondition)}
    jobs = sorted((job for job in status.jobs if job.state is not JobCondition.ENDED), key=lambda job: rank[job.state])
    if jobs:
        rows = [_row(job, status.at) for job in jobs[:MAX_JOBS]]
        print_table(("JOB", "STATE", "LAST RUN", "NEXT RUN", "RUNS"), rows)
    say_more(len(jobs) - MAX_JOBS)


def _row(job: ScheduledJob, at: datetime) -> tuple[Cell, ...]:
    last_run = next_run = runs = None
    if job.last_run:
        last_run = f"{job.last_outcome or 'due'} {format_relative(job.last_run, at)}"
    if job.next_run and job.next_run > at:
        next_run = format_relative(job.next_run, at)
    elif job.next_run:
        next_run = f"due {format_relative(job.next_run, at)}"
    if job.runs is not None:
        runs = f"{job.runs:,}"
    return job.name, Styled(job.state, JOB_STYLES[job.state]), last_run, next_run, runs


def print_locks(locks: Sequence[Lock]) -> None:
    if not locks:
        say_wrapped(
            "No lock is held in the schedulers' stores. Only RedBeat and procrastinate keep locks that cronctl reads."
        )
        return
    now = datetime.now(UTC)
    rows = [
        (
            lock.name,
            Styled(lock.state, LOCK_STYLES[lock.state]),
            lock.job,
            format_relative(lock.since, now) if lock.since else None,
            format_relative(lock.expires, now) if lock.expires else "never",
            lock.holder,
            lock.evidence,
        )
        for lock in locks
    ]
    print_table(("LOCK", "STATE", "JOB", "SINCE", "EXPIRES", "HOLDER", "NOTE"), rows)
