"""Schedules that the engine rejects, that could not be read, or that do not do what they seem to."""

from collections.abc import Iterator

from cronctl import rules
from cronctl.findings import Finding
from cronctl.jobs import Job, Sign
from cronctl.lint.application import Application, about
from cronctl.schedule import Timing


def check(application: Application) -> Iterator[Finding]:
    # An omitted minute is reported at its crontab call, which may be on a later line than the job.
    explicit = {(seen.file, seen.line) for seen in application.observed(Sign.EXPLICIT_MINUTE)}
    omitted = {(seen.file, seen.subject) for seen in application.observed(Sign.OMITTED_MINUTE)}
    for job in application.inventory.jobs:
        yield from _check_job(job, minute_settled=(job.file, job.line) in explicit or (job.file, job.name) in omitted)
    for seen in application.observed(Sign.OMITTED_MINUTE):
        message = f"{seen.subject} fires 60 times an hour"
        yield about(
            seen, rules.SURPRISING_SCHEDULE, message, help='give the minute, or minute="*" if every minute is meant'
        )
    for seen in application.observed(Sign.DROPPED_ITEM):
        yield about(
            seen,
            rules.SURPRISING_SCHEDULE,
            f"{seen.subject} loses part of its schedule",
            help="remove the spaces in the list",
        )


def _check_job(job: Job, *, minute_settled: bool) -> Iterator[Finding]:
    timing = Timing(job)
    if "schedule" in job.unread:
        message = f"the schedule of {job.name} could not be read"
        yield about(
            job, rules.UNRESOLVED_SCHEDULE, message, detail=job.unresolved, help="write it as a literal or a constant"
        )
    if timing.invalid:
        help = "correct it; `cronctl schedule explain` says what an expression means"
        yield about(
            job, rules.INVALID_SCHEDULE, f"{job.name} has a schedule that cannot run", detail=timing.invalid, help=help
        )
        return
    for surprise in timing.surprises():
        if surprise.kind != "open-minute" or not minute_settled:
            message, _, detail = surprise.message.partition(": ")
            yield about(
                job, rules.SURPRISING_SCHEDULE, f"{job.name} {message}", detail=detail or None, help=surprise.help
            )
