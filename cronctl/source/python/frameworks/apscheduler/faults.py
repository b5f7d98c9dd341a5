"""The ways in which a job that APScheduler accepts does not run as it seems to."""

import re

from cronctl import rules
from cronctl.jobs import Fault, State
from cronctl.schedulers import APSCHEDULER
from cronctl.source.python.declarations import PythonJob, ScheduleSpec, fault_at
from cronctl.source.python.frameworks.apscheduler.instances import scheduler_zone
from cronctl.source.python.frameworks.apscheduler.options import (
    component,
    default_grace,
    is_stored,
    replaces_existing,
    scheduler_of,
)
from cronctl.source.python.frameworks.apscheduler.triggers import read_trigger
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.django import django_setting
from cronctl.source.python.lang.syntax import decorator_names, quoted
from cronctl.source.python.lang.values import CallResult, Definition, alternatives
from cronctl.source.python.signatures import wrong_arguments

THREAD_SCHEDULERS = ("BackgroundScheduler", "BlockingScheduler")
RESUMES = (".resume", "modify_job(", "reschedule_job(", ".modify(", ".reschedule(")
MAY_START = re.compile(rb"\.(?:start|start_in_background|run_until_stopped)\b")
CLEARS_STORE = ("remove_all_jobs(", "remove_job(", "get_job(", "get_jobs(", "ConflictingIdError")
AT_MOST_DAILY = re.compile(r"(?:\d+ )?\d+ \d+ \S+ \S+ \S+")  # one minute of one hour


def with_faults(jobs: list[PythonJob]) -> list[PythonJob]:
    return [_with_faults(job) for job in jobs]


def _with_faults(job: PythonJob) -> PythonJob:
    call = job.call
    if job.scheduler is not APSCHEDULER or not call or job.why_invalid:
        return job
    for fault in filter(None, (_never_awaited(job), _wrong_arguments(job))):
        job = job.with_fault(fault, consumed=False, why_unconsumed=fault.detail)
    for find in (_never_started, _never_resumed, _short_grace, _added_again, _zone_ignored, _weekday_numbers):
        found = find(job, call)
        if found:
            job = job.with_fault(found)
    return job


def _plain_function(job: PythonJob) -> Definition | None:
    """The job's function, where no decorator may have changed how it is called."""
    function = job.task_value
    if isinstance(function, Definition) and decorator_names(function.at.node) <= {"scheduled_job"}:
        return function
    return None


def _never_awaited(job: PythonJob) -> Fault | None:
    function, scheduler, executor = _plain_function(job), scheduler_of(job), component(job, "executor")
    if not function or not scheduler or not function.at.text.startswith("async "):
        return None
    kind = scheduler.made_by.rpartition(".")[2]
    if executor == "" and kind in THREAD_SCHEDULERS:
        detail = f"{kind} calls a coroutine function on a thread, where nothing awaits it"
    elif executor and re.search(r"(?:thread|process)pool", executor):
        detail = "its executor is a pool, where nothing awaits a coroutine"
    else:
        return None
    help = "use AsyncIOScheduler with its own executor, or a plain function that calls asyncio.run()"
    return fault_at(scheduler.at, rules.NEVER_AWAITED, "the body of {jobs} will never run", detail, help)


def _wrong_arguments(job: PythonJob) -> Fault | None:
    function = _plain_function(job)
    if not function or not scheduler_of(job):
        return None
    return wrong_arguments(job, function)


def _never_started(job: PythonJob, call: CallSite) -> Fault | None:
    """Only likely, since a library may be handed the scheduler."""
    scheduler, files = scheduler_of(job), job.at.program.files
    if job.started_at or not scheduler or scheduler.package != "apscheduler":
        return None
    if any(MAY_START.search(files.sources[path]) for path in files.containing("ched")):
        return None
    detail, help = "nothing starts its scheduler", "call the scheduler's `start()` as the application boots"
    return fault_at(scheduler.at, rules.NEVER_REGISTERED, "{jobs} may never run", detail, help, proved=False)


def _never_resumed(job: PythonJob, call: CallSite) -> Fault | None:
    if job.state is not State.PAUSED or job.at.program.contains(*RESUMES):
        return None
    detail = f"`{job.condition}` pauses it, and nothing resumes it"
    return fault_at(job.at, rules.NEVER_RESUMED, "{jobs} stays paused", detail, "leave that argument out")


def _short_grace(job: PythonJob, call: CallSite) -> Fault | None:
    scheduler, times = scheduler_of(job), job.schedule.times
    if not scheduler or not isinstance(times, str) or not AT_MOST_DAILY.fullmatch(times):
        return None
    if call.arguments.keywords.may_have("misfire_grace_time") or default_grace(scheduler) != 1:
        return None
    detail = "`misfire_grace_time` is 1 s, and the next run is a day or more away"
    if scheduler.arguments.find("misfire_grace_time"):
        detail += "; the scheduler ignores that keyword outside `job_defaults`"
    help = 'give the scheduler job_defaults={"misfire_grace_time": SECONDS}, as late as a run may start'
    message = "{jobs} will be skipped when the scheduler is a second late"
    return fault_at(scheduler.at, rules.SHORT_MISFIRE_GRACE, message, detail, help)


def _added_again(job: PythonJob, call: CallSite) -> Fault | None:
    if job.schedule.unknown or not is_stored(job) or job.at.program.contains(*CLEARS_STORE):
        return None
    if call.arguments.get("id", 3 if call.name == "scheduled_job" else 4) is None:
        message = "{jobs} gains a copy at each boot"
        detail = "its store keeps it, and it has no `id`"
    elif not replaces_existing(job):
        message, detail = (
            "{jobs} will fail the second boot",
            "its store keeps it, so its `id` raises ConflictingIdError",
        )
    else:
        return None
    return fault_at(job.at, rules.STORED_JOB_READDED, message, detail, "give it an `id` and replace_existing=True")


def _cron_triggers(call: CallSite) -> list[CallResult]:
    """The trigger objects that it may be given."""
    trigger = call.arguments.get("trigger", 0 if call.name == "scheduled_job" else 1)
    made = [choice for choice in alternatives(trigger) if isinstance(choice, CallResult)]
    return [choice for choice in made if choice.package == "apscheduler" and "CronTrigger" in choice.made_by]


def _zone_ignored(job: PythonJob, call: CallSite) -> Fault | None:
    schedules = [schedule for schedule in map(read_trigger, _cron_triggers(call)) if schedule]
    if not any(not schedule.timezone and _depends_on_zone(schedule) for schedule in schedules):
        return None
    scheduler = scheduler_of(job)
    written = call.arguments.find("timezone") or (scheduler and scheduler.arguments.find("timezone"))
    zone = call.text("timezone") or scheduler_zone(call)
    # Servers mostly run in UTC, and Django gives its process the zone of TIME_ZONE.
    if zone in (None, "UTC", django_setting("TIME_ZONE", job.at)):
        return None
    if not isinstance(zone, str):
        if not written or re.search(r"local|TIME_ZONE|\bTZ\b", written.text + zone.reason):  # the host's own
            return None
        zone = quoted(written.node)
    message = f"{{jobs}} will run in the host's zone, and not in {zone}"
    detail = "a trigger object takes no zone from its scheduler or from `add_job`"
    return fault_at(
        job.instance or job.at, rules.SURPRISING_SCHEDULE, message, detail, "give each trigger a `timezone`"
    )


def _depends_on_zone(schedule: ScheduleSpec) -> bool:
    """`5 * * * *` is the same in nearly any zone."""
    return not isinstance(schedule.times, str) or set(schedule.times.split()[-4:]) != {"*"}


def _weekday_numbers(job: PythonJob, call: CallSite) -> Fault | None:
    times = job.schedule.times
    if not isinstance(times, str) or not any(made.made_by.endswith(".from_crontab") for made in _cron_triggers(call)):
        return None
    weekdays = times.rpartition(" ")[2]
    if not weekdays[:1].isdecimal() or weekdays in ("0-4", "0-6"):  # Monday to Friday is what is meant
        return None
    detail = f"in `{times}`, APScheduler 3 counts the weekdays from Monday as 0, where cron counts from Sunday"
    message = "{jobs} runs a day later than it would in cron"
    return fault_at(job.at, rules.SURPRISING_SCHEDULE, message, detail, "name the days, as in `mon-fri`")
