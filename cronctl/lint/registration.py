"""Jobs that the application registers never, more than once, or on the wrong object."""

from collections.abc import Iterator

from cronctl.findings import Finding, Rule, Severity
from cronctl.jobs import Job, Sign
from cronctl.lint.application import Application, about

NEVER = Rule("never-registered", Severity.ERROR, "The job provably never runs.")
TWO_INSTANCES = Rule("two-instances", Severity.WARNING, "The job's class is both a controller and a provider.")
MULTIPLE = Rule("multiple-registrations", Severity.WARNING, "A base class's job runs once for each subclass.")
RULES = (NEVER, TWO_INSTANCES, MULTIPLE)


def check(application: Application) -> Iterator[Finding]:
    # A dropped entry is reported once, as duplicate-name.
    dropped = {(seen.file, seen.line) for seen in application.observed(Sign.REPEATED_KEY)}
    for job in application.inventory.jobs:
        if job.registered is False and (job.file, job.line) not in dropped:
            yield about(job, NEVER, f"{job.name} never runs", detail=job.why_unregistered, help=_remedy(job))
        if len(job.runs_as) > 1:
            message = f"{job.name} is registered {len(job.runs_as)} times"
            detail = f"it runs once for each provided subclass: {', '.join(job.runs_as)}"
            yield about(job, MULTIPLE, message, detail=detail, help="if it should run once, move it to one provider")
    for seen in application.observed(Sign.TWO_INSTANCES):
        message = f"{seen.subject} runs on another object than its class's routes"
        yield about(seen, TWO_INSTANCES, message, help="move the job and its state to a provider")


def _remedy(job: Job) -> str:
    is_on_controller = "`controllers`" in (job.why_unregistered or "")
    return "move the job to a provider" if is_on_controller else "register the job, or remove it"
