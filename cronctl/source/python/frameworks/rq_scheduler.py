"""rq-scheduler's `schedule` with an `interval`, and `cron`."""

from dataclasses import replace

from cronctl.schedulers import RQ_SCHEDULER
from cronctl.source.python.declarations import Declaration, PythonFramework, Schedule, cron_schedule, interval_schedule
from cronctl.source.python.lang.call_sites import Call
from cronctl.source.python.lang.classes import library_class
from cronctl.source.python.lang.program import Library, Program
from cronctl.source.python.lang.values import as_bool
from cronctl.source.python.wrappers import declared_by
from cronctl.source.spec import Unknown, UnknownKind

SCHEDULERS = ("rq_scheduler.", "django_rq.get_scheduler", "django_rq.queues.get_scheduler")


def find(program: Program) -> list[Declaration]:
    return declared_by(program, "schedule", _interval) + declared_by(program, "cron", _cron)


def _interval(call: Call) -> Declaration | None:
    interval = call.arguments.get("interval", 4)
    if interval is None or not _is_on_scheduler(call):  # without an interval it runs once
        return None
    return _job(call, interval_schedule(None, interval, call.at))


def _cron(call: Call) -> Declaration | None:
    if not _is_on_scheduler(call):
        return None
    schedule = cron_schedule(None, call.arguments.get("cron_string", 0), call.at)
    if as_bool(call.arguments.get("use_local_timezone")) is not False:
        schedule = replace(schedule, timezone=Unknown(UnknownKind.EXTERNAL, "`use_local_timezone` takes the host's"))
    return _job(call, schedule)


def _is_on_scheduler(call: Call) -> bool:
    if not call.receiver:
        return False
    scheduler = call.receiver.value
    if isinstance(scheduler, Unknown):  # def register(scheduler): ...
        names_library = any(word in call.at.module.source for word in (b"rq_scheduler", b"django_rq"))
        return names_library and "scheduler" in call.receiver.text.lower()
    return library_class(scheduler).startswith(SCHEDULERS)


def _job(call: Call, schedule: Schedule) -> Declaration:
    name = call.text("id")
    return Declaration(
        at=call.at,
        via=call.name,
        scheduler=RQ_SCHEDULER,
        schedule=schedule,
        task=call.arguments.find("func", 1) or call.at.with_value(call.arguments.get("func", 1)),
        name=name if isinstance(name, str) else None,  # an id that is worked out is often a hash, and names nothing
        runs_as=None if isinstance(name, str) else (),
        lane=call.text("queue_name"),
    )


FRAMEWORK = PythonFramework(
    title="rq-scheduler",
    packages=("rq-scheduler",),
    libraries=(Library("rq_scheduler", "scheduler.py"), Library("django_rq", "queues.py")),
    find=find,
)
