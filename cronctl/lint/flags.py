"""Jobs that no kill switch stops, and kill switches that stop nothing."""

from collections.abc import Iterator

from cronctl import rules
from cronctl.findings import Finding, Suppression
from cronctl.jobs import Job, Scope, hitting
from cronctl.lint.application import Application


def missing_flag(application: Application) -> Iterator[Finding]:
    """A job of scope `both` keeps each process's own memory fresh, as the one that reloads the switches does."""
    jobs = [job for job in _jobs_without_flag(application) if job.scope != Scope.BOTH]
    if jobs:
        help = "give each a flag, or say why not in a comment: cronctl: ignore[missing-flag] REASON"
        yield hitting(rules.MISSING_FLAG.finding("no kill switch stops {jobs}", help=help), jobs)


def unused_flag(application: Application) -> Iterator[Finding]:
    if not application.sees_everything:
        return
    on_jobs = {job.flag for job in application.inventory.jobs}
    for flag in application.inventory.flags:
        if flag.value in on_jobs or flag.checks:
            continue
        member = f"{flag.enum}.{flag.key}" if flag.enum else flag.key
        yield rules.UNUSED_FLAG.finding(
            f"{flag.value} switches nothing off",
            flag.file,
            flag.line,
            detail=f"{member} is on no job, and is checked nowhere",
            help="remove it, or put it on the job that it was meant for",
            subject=flag.value,
        )


def reasons_for_no_flag(application: Application) -> dict[Job, str]:
    """From the suppressions of missing-flag."""
    return {job: suppressions[-1].reason for job, suppressions in excused_jobs(application).items()}


def excused_jobs(application: Application) -> dict[Job, list[Suppression]]:
    """Jobs of scope `both` are among them: they need no excuse, but the document prints one that is given."""
    excused = {}
    for job in _jobs_without_flag(application):
        finding = rules.MISSING_FLAG.finding("", job.file, job.line, subject=job.name)
        suppressions = application.suppressions.covering(finding)
        if suppressions:
            excused[job] = suppressions
    return excused


def _jobs_without_flag(application: Application) -> list[Job]:
    """None, in a project that has no flags at all."""
    inventory = application.inventory
    if not inventory.flags and not any(job.flag for job in inventory.jobs):
        return []
    return [job for job in inventory.jobs if job.takes_flag and job.flag is None and "flag" not in job.unread]
