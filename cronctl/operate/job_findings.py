"""An overdue, failing or long-running job, in the same words whichever scheduler runs it."""

import shlex
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from cronctl import rules
from cronctl.backends.snapshot import LatestRun, StoredSchedule
from cronctl.db.outcomes import Outcome
from cronctl.findings import Finding
from cronctl.text.words import first_line, format_duration, format_time, join_truncated

# A shorter run is never remarked on: a job that polls every second often passes over a few ticks.
LONG_RUN = timedelta(minutes=5)
FAILURE_WORDS: dict[str | None, str] = {
    Outcome.FAILED: "failed",
    Outcome.TIMED_OUT: "was cancelled at its timeout",
    Outcome.PARTIAL: "failed some rows",
    Outcome.HELD_BACK: "held all its work back",
    Outcome.LOST: "lost its lease or its process",
    Outcome.INTERRUPTED: "was cut off by a shutdown",
    Outcome.RUNNING: "has not ended",
}


def overdue_finding(name: str, due: datetime, now: datetime, cause: str, help: str) -> Finding:
    return rules.JOB_OVERDUE.finding(
        f"{name} was due {format_duration(now - due)} ago and no run is recorded: {cause}",
        detail=f"due at {format_time(due)}",
        help=help,
        subject=name,
    )


def see_history(name: str) -> str:
    return f"`cronctl history {shlex.quote(name)}` shows its runs"


def failing_finding(run: LatestRun, help: str | None = None) -> Finding:
    help = help or see_history(run.job)
    message = f"the latest run of {run.job} {FAILURE_WORDS.get(run.outcome, 'failed')}"
    if run.failures > 1:
        message += f" ({run.failures:,} in a row without success)"
    return rules.JOB_FAILING.finding(message, detail=first_line(run.error), help=help, subject=run.job)


def unknown_of_long_runs(seconds_by_job: Mapping[str, float]) -> Iterator[str]:
    """For runs that have no timeout."""
    long_runs = [
        f"{name} (running for {format_duration(seconds)})"
        for name, seconds in seconds_by_job.items()
        if seconds > LONG_RUN.total_seconds()
    ]
    if long_runs:
        yield f"whether {join_truncated(long_runs, 3)} may be hung: no timeout is known."


def clock_findings(job: StoredSchedule, now: datetime) -> Iterator[Finding]:
    until = job.waits_for_clock(now)
    if until and job.cron:
        yield rules.JOB_OVERDUE.finding(
            f"{job.name} cannot run for another {format_duration(until - now)}: its last tick lies in the future",
            detail=f"it waits until {format_time(until)}, since the database's clock has been set back",
            help=f"if the clock is right now, `cronctl dismiss {shlex.quote(job.name)}` lets it run from its next tick",
            subject=job.name,
        )
