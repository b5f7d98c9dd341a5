"""Jobs that no kill switch stops, and kill switches that stop nothing."""

from collections.abc import Iterator

from cronctl import rules
from cronctl.findings import Finding
from cronctl.jobs import Job
from cronctl.lint.application import Application, at_job


def missing_flag(application: Application) -> Iterator[Finding]:
    return map(_missing_flag_finding, _jobs_without_flag(application))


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
    reasons = {}
    for job in _jobs_without_flag(application):
        suppressions = application.suppressions.covering(_missing_flag_finding(job))
        if suppressions:
            reasons[job] = suppressions[-1].reason
    return reasons


def _jobs_without_flag(application: Application) -> list[Job]:
    """None, in a project that has no flags at all."""
    inventory = application.inventory
    if not inventory.flags and not any(job.flag for job in inventory.jobs):
        return []
    return [job for job in inventory.jobs if job.takes_flag and job.flag is None and "flag" not in job.unread]


def _missing_flag_finding(job: Job) -> Finding:
    help = "give it a flag, or say why not in a comment: cronctl: ignore[missing-flag] REASON"
    return at_job(job, rules.MISSING_FLAG, f"{job.name} has no kill switch", help=help)
