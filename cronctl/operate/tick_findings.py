"""Work that cronctl's scheduler has lost, and releases that disagree."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime

from cronctl import rules
from cronctl.backends.snapshot import LatestRun, StoredSchedule
from cronctl.findings import Finding
from cronctl.history import OwedEffects
from cronctl.text.words import format_time, join_truncated


def tick_findings(job: StoredSchedule, run: LatestRun) -> Iterator[Finding]:
    if run.missed:
        yield rules.JOB_MISSED.finding(
            f"{job.name} missed {run.missed.words}, and no run has succeeded since",
            help=_remedies(job, run.missed.last),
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
