"""Work that escapes the application's own decision about which process runs what."""

from collections.abc import Iterator

from cronctl import rules
from cronctl.findings import Finding
from cronctl.jobs import Scope, Sign
from cronctl.lint.application import Application, about


def check(application: Application) -> Iterator[Finding]:
    for job in application.inventory.jobs:
        if job.takes_scope and job.scope not in tuple(Scope) and "scope" not in job.unread:
            problem = "no scope" if job.scope is None else f"the unknown scope {job.scope!r}"
            detail = f"{job.via} takes a scope, which decides the processes that run the job"
            help = f"give it one of {', '.join(Scope)}"
            yield about(job, rules.MISSING_SCOPE, f"{job.name} has {problem}", detail=detail, help=help)
    for seen in application.observed(Sign.UNMANAGED_TIMER):
        message = f"{seen.subject} runs in every process that loads it"
        yield about(seen, rules.UNMANAGED_TIMER, message, help="declare it with the project's own job decorator")
    for seen in application.observed(Sign.REDUNDANT_GUARD):
        message = f"{seen.subject} tests whether crons are enabled"
        yield about(
            seen,
            rules.REDUNDANT_GUARD,
            message,
            help="remove the test: the scheduler decides whether this process runs jobs",
        )
