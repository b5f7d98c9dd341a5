"""Reads the job that one use of a project's own decorator declares."""

import re
from dataclasses import replace
from datetime import timedelta

from cronctl.config.source import DeclaredDecorator
from cronctl.jobs import Decorator
from cronctl.schedulers import UNKNOWN_PYTHON, scheduler_for_dialect
from cronctl.source.python.declarations import (
    Frameworks,
    PythonJob,
    ScheduleSpec,
    cron_schedule,
    interval_schedule,
)
from cronctl.source.python.flags import flag_name
from cronctl.source.python.frameworks.cronctl import scope_name
from cronctl.source.python.frameworks.custom.inference import any_schedule_object
from cronctl.source.python.lang.call_sites import CallSite, decorated_by
from cronctl.source.python.lang.flow import iterations
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.references import calls_of
from cronctl.source.python.lang.values import Definition, Expr, Value, as_seconds, as_text
from cronctl.source.python.zones import zone_name
from cronctl.source.spec import Unknown, UnknownKind

NO_UNIT = "is in a unit that is not known; name its argument as `every` in cronctl.yaml"
NAME_LIKE = re.compile(r"[\w.:-]*")  # "bills.send" is no cron string


def jobs_of(
    variants: list[Decorator], program: PythonProgram, frameworks: Frameworks, declared: DeclaredDecorator | None
) -> list[PythonJob]:
    """The variants differ in which argument holds the schedule. A use is read by the first that gives a known one."""
    by_use: dict[Expr, list[PythonJob]] = {}
    for decorator in variants:
        for use in _uses(decorator, program):
            earlier = by_use.get(use, [])
            if all(job.schedule.unknown for job in earlier):
                jobs = [
                    read_use(decorator, CallSite.of(iteration), frameworks, declared) for iteration in iterations(use)
                ]
                by_use[use] = [job for job in jobs if job] or earlier
    return [job for jobs in by_use.values() for job in jobs]


def _uses(decorator: Decorator, program: PythonProgram) -> list[Expr]:
    argument = decorator.arguments.get("schedule") or decorator.arguments.get("every")
    if not argument:
        return []
    within = None
    if decorator.file and decorator.dialect and argument.isidentifier():
        # A decorator may have many more uses than schedules. Only the files that hold its keyword need parsing.
        within = program.files.containing(argument)
    return [use for use in calls_of(program, decorator.name.rpartition(".")[2], within) if decorated_by(use)]


def read_use(
    decorator: Decorator, call: CallSite, frameworks: Frameworks, declared: DeclaredDecorator | None
) -> PythonJob | None:
    at = call.at
    schedule = _schedule(decorator, call, frameworks, declared.unit_seconds("seconds") if declared else 1)
    if not schedule:
        return None
    given = {field: call.argument(path) for field, path in decorator.arguments.items()}
    zone = schedule.timezone or zone_name(given.get("timezone"), at) or decorator.timezone
    if not zone and not schedule.dialect:
        zone = Unknown(UnknownKind.UNDEFINED, "its engine is not known")
    schedule = replace(schedule, timezone=zone)
    for framework in frameworks:
        schedule = framework.with_app_zone(schedule, at)
    return PythonJob(
        at=at,
        via=f"@{decorator.name}",
        scheduler=scheduler_for_dialect(schedule.dialect, UNKNOWN_PYTHON),
        schedule=schedule,
        task=call.decorated,
        name=as_text(given.get("name"), at),
        scope=scope_name(given.get("scope"), at),
        flag=flag_name(given.get("flag"), at),
        flag_value=given.get("flag"),
        timeout_seconds=as_seconds(given.get("timeout"), at) or _from_milliseconds(given.get("timeout_ms"), at),
        lane=as_text(given.get("lane"), at),
        takes_scope="scope" in given,
        takes_flag="flag" in given,
    )


def _schedule(decorator: Decorator, call: CallSite, frameworks: Frameworks, unit_seconds: float) -> ScheduleSpec | None:
    """None for a use that is no job."""
    value, every = _argument(decorator, call, "schedule"), _argument(decorator, call, "every")
    made = any_schedule_object(value, frameworks)
    if made:
        return made
    is_namesake = isinstance(call.callee, Definition) and decorator.file not in ("", call.callee.at.module.path)
    if is_namesake or (decorator.file and _is_name_or_count(value, decorator.dialect, frameworks)):
        return None
    if isinstance(value, int | float) and not decorator.dialect:
        return ScheduleSpec(None, Unknown(UnknownKind.UNSUPPORTED, f"`{value}` {NO_UNIT}"))
    if isinstance(value, int | float | timedelta):
        return interval_schedule(decorator.dialect, value, call.at)
    if value is not None:
        return cron_schedule(decorator.dialect, value, call.at)
    if isinstance(every, int | float):
        every *= unit_seconds
    if every is not None:
        return interval_schedule(decorator.dialect, every, call.at)
    interval = call.arguments.find("interval") or call.arguments.find("every")  # where other uses pass `crontab=`
    if interval and not decorator.dialect:
        return ScheduleSpec(None, interval.unknown(NO_UNIT, UnknownKind.UNSUPPORTED))
    return None


def _argument(decorator: Decorator, call: CallSite, field: str) -> Value:
    if field not in decorator.arguments:
        return None
    return call.argument(decorator.arguments[field])


def _is_name_or_count(value: Value, dialect: str | None, frameworks: Frameworks) -> bool:
    """`@task("bills.send")` or `@task(3)`, in the place where another use of an inferred decorator has its schedule."""
    if isinstance(value, int):
        return any(dialect in framework.dialects_without_seconds for framework in frameworks)
    return isinstance(value, str) and NAME_LIKE.fullmatch(value) is not None


def _from_milliseconds(value: Value, at: Expr) -> float | Unknown | None:
    number = as_seconds(value, at)
    if isinstance(number, int | float):
        return number / 1000
    return number
