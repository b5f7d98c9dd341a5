"""Jobs that no kill switch stops, and kill switches that stop nothing."""

from collections.abc import Iterator

from cronctl import rules
from cronctl.findings import Finding
from cronctl.jobs import Job
from cronctl.lint.application import Application, about


def check(application: Application) -> Iterator[Finding]:
    yield from _missing(application).values()
    inventory = application.inventory
    on_jobs = {job.flag for job in inventory.jobs}
    for flag in inventory.flags if application.sees_everything else ():
        if flag.value not in on_jobs and not flag.checks:
            member = f"{flag.enum}.{flag.key}" if flag.enum else flag.key
            yield rules.UNUSED_FLAG.finding(
                f"{flag.value} switches nothing off",
                flag.file,
                flag.line,
                detail=f"{member} is on no job, and is checked nowhere",
                help="remove it, or put it on the job that it was meant for",
                subject=flag.value,
            )


def excuses(application: Application) -> dict[Job, str]:
    """Why each job that deliberately has no flag has none."""
    covered = ((job, application.suppressions.covering(found)) for job, found in _missing(application).items())
    return {job: suppressions[-1].reason for job, suppressions in covered if suppressions}


def _missing(application: Application) -> dict[Job, Finding]:
    inventory = application.inventory
    if not inventory.flags and not any(job.flag for job in inventory.jobs):
        return {}
    help = "give it a flag, or say why not in a comment: cronctl: ignore[missing-flag] REASON"
    return {
        job: about(job, rules.MISSING_FLAG, f"{job.name} has no kill switch", help=help)
        for job in inventory.jobs
        if job.takes_flag and job.flag is None and "flag" not in job.unread
    }
