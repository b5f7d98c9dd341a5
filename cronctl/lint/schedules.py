"""Schedules that the engine rejects, that could not be read, or that do not do what they seem to."""

from collections.abc import Iterator

from cronctl import rules
from cronctl.findings import Finding
from cronctl.jobs import Sign
from cronctl.lint.application import Application, at_job, at_observation


def invalid_schedule(application: Application) -> Iterator[Finding]:
    for job, timing in application.timings:
        if timing.invalid and not any(fault.proved for fault in job.faults):
            message = f"{job.name} has a schedule that cannot run"
            help = "correct it; `cronctl schedule explain` says what an expression means"
            yield at_job(job, rules.INVALID_SCHEDULE, message, detail=timing.invalid, help=help)


def unresolved_schedule(application: Application) -> Iterator[Finding]:
    for job in application.inventory.jobs:
        if "schedule" in job.unread:
            message = f"the schedule of {job.name} could not be read"
            help = "write it as a literal or a constant"
            yield at_job(job, rules.UNRESOLVED_SCHEDULE, message, detail=job.unresolved, help=help)


def surprising_schedule(application: Application) -> Iterator[Finding]:
    rule = rules.SURPRISING_SCHEDULE
    explicit = application.observed_at(Sign.EXPLICIT_MINUTE)  # crontab(minute="*", hour=3) is meant
    # crontab(hour=3) is reported below, at the call, which may be on a later line than the job.
    omitted = {(seen.file, seen.subject) for seen in application.observed(Sign.OMITTED_MINUTE)}
    for job, timing in application.timings:
        if timing.invalid:
            continue
        skip_open_minute = (job.file, job.line) in explicit or (job.file, job.name) in omitted
        for surprise in timing.surprises():
            if surprise.kind == "open-minute" and skip_open_minute:
                continue
            yield at_job(job, rule, f"{job.name} {surprise.message}", detail=surprise.detail, help=surprise.help)
    for seen in application.observed(Sign.OMITTED_MINUTE):
        help = 'give the minute, or minute="*" if every minute is meant'
        yield at_observation(seen, rule, f"{seen.subject} fires 60 times an hour", help=help)
    for seen in application.observed(Sign.DROPPED_ITEM):
        help = "remove the spaces in the list"
        yield at_observation(seen, rule, f"{seen.subject} loses part of its schedule", help=help)
