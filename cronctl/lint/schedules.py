"""Schedules that the engine rejects, that could not be read, or that do not do what they seem to."""

from collections.abc import Iterator

from cronctl import rules
from cronctl.findings import Finding
from cronctl.jobs import Sign, hitting
from cronctl.lint.application import Application, at_job, at_observation
from cronctl.schedule.fields import DAY
from cronctl.schedulers import CELERY, Processes
from cronctl.source.unread import as_finding


def invalid_schedule(application: Application) -> Iterator[Finding]:
    for job, timing in application.timings:
        if timing.invalid and not any(fault.proved for fault in job.faults):
            message = f"{job.name} has a schedule that cannot run"
            help = "correct it; `cronctl schedule explain` says what an expression means"
            yield at_job(job, rules.INVALID_SCHEDULE, message, detail=timing.invalid, help=help)


def unresolved_schedule(application: Application) -> Iterator[Finding]:
    for job in application.inventory.jobs:
        if "schedule" in job.unread and not job.dynamic:
            message = f"the schedule of {job.name} could not be read"
            help = "write it as a literal or a constant, or read it from a setting"
            yield at_job(job, rules.UNRESOLVED_SCHEDULE, message, detail=job.unresolved, help=help)


def unread_schedules(application: Application) -> Iterator[Finding]:
    return map(as_finding, application.inventory.passed_over)


def long_interval(application: Application) -> Iterator[Finding]:
    in_memory, in_beat = [], []
    for job, timing in application.timings:
        if (job.every_seconds or 0) < DAY or job.anchored or timing.invalid or job.registered is False:
            continue
        if timing.scheduler.processes is Processes.EACH_FIRES:
            in_memory.append(job)
        elif timing.scheduler is CELERY:
            in_beat.append(job)
    causes = (
        (in_memory, "an interval of a day or more counts from the boot"),
        (in_beat, "an interval of a day or more counts from a time in beat's own file, which a new container lacks"),
    )
    for jobs, cause in causes:
        if jobs:
            message = "frequent deploys can keep {jobs} from ever running"
            help = "use a cron expression, which names a time of day"
            yield hitting(rules.LONG_INTERVAL.finding(message, detail=cause, help=help), jobs)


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
