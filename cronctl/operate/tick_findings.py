"""Work that cronctl's scheduler has lost, and releases that disagree."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime

from cronctl import rules
from cronctl.backends.snapshot import LatestRun, StoredProcess, StoredSchedule
from cronctl.findings import Finding
from cronctl.history import RECOVERED_AFTER, OwedEffects, Relapses
from cronctl.text.words import format_duration, format_time, join_truncated


def tick_findings(job: StoredSchedule, run: LatestRun) -> Iterator[Finding]:
    if run.missed:
        yield rules.JOB_MISSED.finding(
            f"{job.name} missed {run.missed.words}, and no run has succeeded since",
            help=_remedies(job, run.missed.last),
            subject=job.name,
        )
    if run.lapsed_trigger:
        yield rules.JOB_NOT_TRIGGERED.finding(
            f"{job.name} was triggered at {format_time(run.lapsed_trigger)}, and no worker started it in time",
            help=_remedies(job, None),
            subject=job.name,
        )
    if job.disagreements:
        yield rules.RELEASES_DISAGREE.finding(
            f"live processes declare {job.name} differently, and `{job.cron}` with the flag {job.flag or 'none'} holds",
            detail=join_truncated(job.disagreements, 3),
            help="finish the deploy or the rollback. If these are two applications, give each job its own name",
            subject=job.name,
        )


def effect_findings(effects: Sequence[OwedEffects]) -> Iterator[Finding]:
    """Also of a pass that is switched off or retired: its members are still waiting."""
    for owed in effects:
        if not owed.is_under_way:
            yield rules.EFFECTS_LOST.finding(
                owed.words,
                detail=owed.details(),
                help=f"nothing runs them again. `cronctl dismiss {shlex.quote(owed.job)}` lists them all, "
                "and says that they have been dealt with",
                subject=owed.job,
            )


def clock_findings(job: StoredSchedule, now: datetime) -> Iterator[Finding]:
    until = job.waits_for_clock(now)
    if until and job.cron:
        yield rules.JOB_OVERDUE.finding(
            f"{job.name} cannot run for another {format_duration(until - now)}: its last tick lies in the future",
            detail=f"it waits until {format_time(until)}, since the database's clock has been set back",
            help=f"if the clock is right now, `cronctl dismiss {shlex.quote(job.name)}` lets it run from its next tick",
            subject=job.name,
        )


def both_job_findings(job: StoredSchedule, alive: Sequence[StoredProcess]) -> Iterator[Finding]:
    errors = {each.name: each.failing[job.name] for each in alive if each.failing and job.name in each.failing}
    if errors:
        yield rules.JOB_FAILING.finding(
            f"{job.name} is failing in {join_truncated(list(errors), 3)}",
            detail=_first_line(next(iter(errors.values()))),
            help="a job of scope `both` has no history, so see the logs there",
            subject=job.name,
        )


def relapse_finding(job: StoredSchedule, relapses: Relapses) -> Finding:
    return rules.JOB_FAILING.finding(
        f"{job.name} keeps failing: {relapses.failures} of its last {relapses.runs} runs did not do their work",
        detail=_first_line(relapses.error),
        help=f"`cronctl history JOB` shows its runs. This ends after {RECOVERED_AFTER} successes in a row, "
        f"or with `cronctl dismiss {shlex.quote(job.name)}`",
        subject=job.name,
    )


def _first_line(error: str | None) -> str | None:
    return error and error.partition("\n")[0]


def failure_help(job: StoredSchedule, run: LatestRun) -> str:
    if run.failed is None:
        return "`cronctl history JOB` shows its runs"
    if run.failed.will_retry:
        return f"it will be retried; `cronctl cancel {shlex.quote(job.name)}` drops the retry"
    return f"`cronctl history JOB` shows its runs. {_remedies(job, run.failed.tick)}"


def _remedies(job: StoredSchedule, tick: datetime | None) -> str:
    name = shlex.quote(job.name)
    dismiss = f"`cronctl dismiss {name}` says that it has been dealt with"
    if job.by_exec:
        return f"`cronctl exec` without --schedule runs it now, and {dismiss}"
    trigger = f"cronctl trigger {name}"
    if tick:
        trigger += f" --tick {format_time(tick)}"
    return f"`{trigger}` runs it, and {dismiss}"
