"""The calls and settings that add a job."""

from collections.abc import Iterator
from dataclasses import replace

from cronctl.schedulers import APSCHEDULER
from cronctl.source.python.declarations import PythonJob, ScheduleSpec, block_of
from cronctl.source.python.frameworks.apscheduler.instances import PACKAGES, instance_of, scheduler_zone, schedulers
from cronctl.source.python.frameworks.apscheduler.triggers import (
    TRIGGER_KEYWORDS,
    cron_trigger,
    fires_once,
    interval_trigger,
    read_trigger,
)
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.settings import settings_named
from cronctl.source.python.lang.values import (
    Arguments,
    DictValue,
    Expr,
    Value,
    as_list,
    as_text,
    as_unknown,
    unwrap_enum,
)
from cronctl.source.python.schedule_objects import schedule_object
from cronctl.source.python.signatures import passed_arguments, rejected_keyword
from cronctl.source.python.wrappers import declared_by
from cronctl.source.spec import Unknown, UnknownKind

CALLS_OF_OTHER_VERSIONS = ("add_schedule", "cron_schedule", "interval_schedule", "add_cron_job", "add_interval_job")
TRIGGERS_BY_NAME = {"cron": cron_trigger, "interval": interval_trigger}
JOB_KEYWORDS = (
    *("func", "trigger", "args", "kwargs", "id", "name", "misfire_grace_time", "coalesce", "max_instances"),
    *("next_run_time", "jobstore", "executor", "replace_existing", "type", "scheduler"),  # the last two: Flask, Django
)


def find_calls(program: PythonProgram) -> list[PythonJob]:
    jobs = declared_by(program, "add_job", _add_job) + declared_by(program, "scheduled_job", _scheduled_job)
    if program.contains("apscheduler"):
        jobs += [job for name in CALLS_OF_OTHER_VERSIONS for job in declared_by(program, name, _of_other_version)]
    if program.contains("django_apscheduler"):
        jobs += declared_by(program, "register_job", _django_register_job)
    if program.contains("flask_apscheduler"):
        jobs += [*declared_by(program, "task", _flask_task), *_flask_settings(program)]
    return jobs


def _add_job(call: CallSite) -> PythonJob | None:
    get, find = call.arguments.get, call.arguments.find
    positional = call.arguments.positional.items
    if (find("trigger") and len(positional) == 2) or (find("func") and positional):  # Flask's add_job(id, func, ...)
        return _job(call, "add_job", get("trigger"), find("func", 1), get("id", 0))
    task = find("func", 0) or call.at.with_value(get("func", 0))
    return _job(call, "add_job", get("trigger", 1), task, get("id", 4) or get("name", 5))


def _scheduled_job(call: CallSite) -> PythonJob | None:
    get = call.arguments.get
    return _job(call, f"@{call.name}", get("trigger", 0), call.decorated, get("id", 3) or get("name", 4))


def _of_other_version(call: CallSite) -> PythonJob | None:
    may_be_librarys = not call.is_project_function and b"apscheduler" in call.at.module.source
    if not may_be_librarys and not schedulers(call.receiver):
        return None
    why = Unknown(UnknownKind.UNSUPPORTED, f"`{call.name}` is not from APScheduler 3, the version that cronctl reads")
    return PythonJob(
        at=call.at,
        via=call.name,
        scheduler=APSCHEDULER,
        schedule=ScheduleSpec("apscheduler", why),
        task=call.decorated or call.arguments.find("func", 0) or call.at.with_value(None),
        name=call.text("id"),
    )


def _django_register_job(call: CallSite) -> PythonJob | None:
    """`@register_job(scheduler, trigger, ...)`."""
    if not call.external_name.startswith("django_apscheduler."):
        return None
    return _job(call, "@register_job", call.arguments.get("trigger", 1), call.decorated, call.arguments.get("id"))


def _flask_task(call: CallSite) -> PythonJob | None:
    """`@scheduler.task("cron", ...)`, among the many decorators that are called `task`."""
    names_trigger = unwrap_enum(call.arguments.get("trigger", 0)) in ("cron", "interval")
    if call.decorated and (names_trigger or schedulers(call.receiver)):
        return _scheduled_job(call)
    return None


def _flask_settings(program: PythonProgram) -> Iterator[PythonJob]:
    """`JOBS = [{"id": "bill", "func": "shop:bill", "trigger": "cron", "hour": 7}]`."""
    for setting in ("JOBS", "SCHEDULER_JOBS"):
        items = [item for _, value in settings_named(program, setting) for item in as_list(value).items]
        for item in items:
            options = item.value
            if isinstance(options, DictValue) and "func" in options.by_key:
                call = CallSite(item, None, Arguments(keywords=options), item)
                job = _job(call, setting, options.get("trigger"), options.by_key["func"], options.get("id"))
                if job:
                    yield job


def _job(call: CallSite, via: str, trigger: Value, task: Expr | None, name: Value) -> PythonJob | None:
    """None for a job that runs once."""
    trigger = unwrap_enum(trigger)
    schedule, is_guess = _known_trigger(call, trigger), False
    if not schedule:
        written = call.arguments.find("trigger", 1)
        if isinstance(trigger, DictValue):
            trigger = trigger.get("type")
        if trigger is None and written and written.node.type == "attribute":  # `self.trigger` starts as None
            trigger = written.unknown()
        if fires_once(trigger):
            return None
        schedule, is_guess = ScheduleSpec("apscheduler", as_unknown(trigger, call.at)), not _is_apschedulers(call)
    job = PythonJob(
        at=call.at,
        via=via,
        scheduler=APSCHEDULER,
        schedule=schedule,
        task=task,
        name=as_text(name, call.at),
        instance=instance_of(call),
        is_guess=is_guess,
        call=call,
        passes=_passed(call),
    )
    if isinstance(call.text("id"), str) and call.at == call.site and call.receiver:
        job = replace(job, key_space=f"{call.receiver.text} in {block_of(call.at)}")
    return job


def _passed(call: CallSite) -> Arguments | None:
    arguments = call.arguments
    if arguments.keywords.unknown_keys or arguments.positional.unknown_items:
        return None
    position = 1 if call.name == "scheduled_job" else 2
    return passed_arguments(arguments.find("args", position), arguments.find("kwargs", position + 1))


def _known_trigger(call: CallSite, trigger: Value) -> ScheduleSpec | None:
    keywords = call.arguments.keywords
    if isinstance(trigger, DictValue):  # Flask's {"type": "cron", "hour": 7}
        keywords = keywords.updated(trigger)
        trigger = trigger.get("type")
    if not isinstance(trigger, str) or trigger not in TRIGGERS_BY_NAME:
        return schedule_object(trigger, read_trigger)
    schedule = TRIGGERS_BY_NAME[trigger](Arguments(keywords=keywords), call.at)
    if not call.is_project_function and _is_apschedulers(call):
        known = (*TRIGGER_KEYWORDS[trigger], *JOB_KEYWORDS)
        schedule = replace(schedule, invalid=rejected_keyword(f"The {trigger} trigger", keywords, known))
    if schedule.timezone or "timezone" in keywords.by_key:
        return schedule
    return replace(schedule, timezone=scheduler_zone(call))


def _is_apschedulers(call: CallSite) -> bool:
    """For a call whose trigger does not tell. Other libraries have an `add_job` too."""
    if schedulers(call.receiver) or call.external_name.startswith(PACKAGES):
        return True
    if call.is_project_function or not call.at.program.contains("apscheduler"):
        return False
    if call.arguments.find("trigger"):
        return True
    return call.receiver is not None and ("sched" in call.receiver.text.lower() or call.receiver.text == "super()")
