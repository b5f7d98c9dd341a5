"""Work that escapes the application's own decision about which process runs what."""

from collections.abc import Iterator

from cronctl.findings import Finding, Rule, Severity
from cronctl.jobs import Scope, Sign
from cronctl.lint.application import Application, about

MISSING = Rule("missing-scope", Severity.ERROR, "The job has no scope, or an unknown one.")
UNMANAGED = Rule("unmanaged-timer", Severity.ERROR, "A timer bypasses the project's own job decorator.")
GUARD = Rule("redundant-guard", Severity.WARNING, "The job begins by testing whether crons are enabled.")
RULES = (MISSING, UNMANAGED, GUARD)


def check(application: Application) -> Iterator[Finding]:
    for job in application.inventory.jobs:
        if job.takes_scope and job.scope not in tuple(Scope) and "scope" not in job.unread:
            problem = "no scope" if job.scope is None else f"the unknown scope {job.scope!r}"
            detail = f"{job.via} takes a scope, which decides the processes that run the job"
            help = f"give it one of {', '.join(Scope)}"
            yield about(job, MISSING, f"{job.name} has {problem}", detail=detail, help=help)
    for seen in application.observed(Sign.UNMANAGED_TIMER):
        message = f"{seen.subject} runs in every process that loads it"
        yield about(seen, UNMANAGED, message, help="declare it with the project's own job decorator")
    for seen in application.observed(Sign.REDUNDANT_GUARD):
        message = f"{seen.subject} tests whether crons are enabled"
        yield about(seen, GUARD, message, help="remove the test: the scheduler decides whether this process runs jobs")
