"""rq-scheduler's `schedule` with an `interval`, and `cron`."""

from dataclasses import replace

from cronctl.schedulers import RQ_SCHEDULER
from cronctl.source.python.declarations import (
    PythonFramework,
    PythonJob,
    ScheduleSpec,
    cron_schedule,
    interval_schedule,
)
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.classes import library_class
from cronctl.source.python.lang.program import KnownPackage, PythonProgram
from cronctl.source.python.lang.values import as_bool
from cronctl.source.python.versions import versions_of
from cronctl.source.python.wrappers import declared_by
from cronctl.source.spec import Unknown, UnknownKind

SCHEDULERS = ("rq_scheduler.", "django_rq.get_scheduler", "django_rq.queues.get_scheduler")
DIALECT_IF_OLD = {True: "rq-scheduler-0.11", False: "rq-scheduler", None: None}


def find(program: PythonProgram) -> list[PythonJob]:
    return declared_by(program, "schedule", _interval) + declared_by(program, "cron", _cron)


def _interval(call: CallSite) -> PythonJob | None:
    interval = call.arguments.get("interval", 4)
    if interval is None or _ends(call, 5) or not _is_on_scheduler(call):  # without an interval it runs once
        return None
    return _job(call, interval_schedule(None, interval, call.at))


def _cron(call: CallSite) -> PythonJob | None:
    if _ends(call, 4) or not _is_on_scheduler(call):
        return None
    is_old = versions_of("rq-scheduler", call.at).is_before(0, 13)
    schedule = cron_schedule(DIALECT_IF_OLD[is_old], call.arguments.get("cron_string", 0), call.at)
    if is_old:  # later releases read it in the host's zone, whatever `use_local_timezone` says
        schedule = replace(schedule, timezone=_zone(call))
    return _job(call, schedule)


def _ends(call: CallSite, position: int) -> bool:
    """With `repeat=3` it runs three times. With 0 it runs once."""
    return isinstance(call.arguments.get("repeat", position), int)


def _zone(call: CallSite) -> str | Unknown | None:
    is_local = as_bool(call.arguments.get("use_local_timezone"))
    if is_local:
        return None
    if is_local is False:
        return "UTC"
    return Unknown(UnknownKind.COMPUTED, "`use_local_timezone` is only known at run time")


def _is_on_scheduler(call: CallSite) -> bool:
    if not call.receiver:
        return False
    scheduler = call.receiver.value
    if isinstance(scheduler, Unknown):  # def register(scheduler): ...
        names_library = any(word in call.at.module.source for word in (b"rq_scheduler", b"django_rq"))
        return names_library and "scheduler" in call.receiver.text.lower()
    return library_class(scheduler).startswith(SCHEDULERS)


def _job(call: CallSite, schedule: ScheduleSpec) -> PythonJob:
    name = call.text("id")
    return PythonJob(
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
    libraries=(KnownPackage("rq_scheduler", "scheduler.py"), KnownPackage("django_rq", "queues.py")),
    find=find,
)
