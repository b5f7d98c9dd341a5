"""Work that escapes the application's own decision about which process runs what."""

from collections.abc import Iterator

from cronctl import rules
from cronctl.findings import Finding
from cronctl.jobs import Scope, Sign
from cronctl.lint.application import Application, at_job, at_observation


def missing_scope(application: Application) -> Iterator[Finding]:
    for job in application.inventory.jobs:
        if not job.takes_scope or job.scope in tuple(Scope) or "scope" in job.unread:
            continue
        if job.scope is None:
            message = f"{job.name} has no scope"
        else:
            message = f"{job.name} has the unknown scope {job.scope!r}"
        detail = f"{job.via} takes a scope, which decides the processes that run the job"
        yield at_job(job, rules.MISSING_SCOPE, message, detail=detail, help=f"give it one of {', '.join(Scope)}")


def unmanaged_timer(application: Application) -> Iterator[Finding]:
    for seen in application.observed(Sign.UNMANAGED_TIMER):
        message = f"{seen.subject} runs in every process that loads it"
        help = "declare it with the project's own job decorator"
        yield at_observation(seen, rules.UNMANAGED_TIMER, message, help=help)


def redundant_guard(application: Application) -> Iterator[Finding]:
    for seen in application.observed(Sign.REDUNDANT_GUARD):
        message = f"{seen.subject} tests whether crons are enabled"
        help = "remove the test: the scheduler decides whether this process runs jobs"
        yield at_observation(seen, rules.REDUNDANT_GUARD, message, help=help)
