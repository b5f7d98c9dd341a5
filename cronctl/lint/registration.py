"""Jobs that the application registers never, more than once, or on the wrong object."""

from collections.abc import Iterator

from cronctl import rules
from cronctl.findings import Finding
from cronctl.jobs import Job, Sign
from cronctl.lint.application import Application, about


def check(application: Application) -> Iterator[Finding]:
    # A dropped entry is reported once, as duplicate-name.
    dropped = {(seen.file, seen.line) for seen in application.observed(Sign.REPEATED_KEY)}
    for job in application.inventory.jobs:
        if job.registered is False and (job.file, job.line) not in dropped:
            yield about(
                job, rules.NEVER_REGISTERED, f"{job.name} never runs", detail=job.why_unregistered, help=_remedy(job)
            )
        if len(job.runs_as) > 1:
            message = f"{job.name} is registered {len(job.runs_as)} times"
            detail = f"it runs once for each provided subclass: {', '.join(job.runs_as)}"
            yield about(
                job,
                rules.MULTIPLE_REGISTRATIONS,
                message,
                detail=detail,
                help="if it should run once, move it to one provider",
            )
    for seen in application.observed(Sign.TWO_INSTANCES):
        message = f"{seen.subject} runs on another object than its class's routes"
        yield about(seen, rules.TWO_INSTANCES, message, help="move the job and its state to a provider")


def _remedy(job: Job) -> str:
    is_on_controller = "`controllers`" in (job.why_unregistered or "")
    return "move the job to a provider" if is_on_controller else "register the job, or remove it"
