"""The jobs of a project's own decorators: those that are inferred, and those that cronctl.yaml describes."""

import re
from dataclasses import replace
from datetime import timedelta

from tree_sitter import Node

from cronctl.config import Config
from cronctl.jobs import Decorator
from cronctl.source.python.calling import callee_and_arguments
from cronctl.source.python.celery_zone import in_app_zone
from cronctl.source.python.crontabs import schedule_object
from cronctl.source.python.drafts import Draft, Found, When, cron_string, interval, seconds
from cronctl.source.python.flow import each_turn
from cronctl.source.python.inference import argument_value, infer
from cronctl.source.python.modules import Module, Project
from cronctl.source.python.native import flag_name, scope_name
from cronctl.source.python.sites import Call, applied_to
from cronctl.source.python.syntax import line
from cronctl.source.python.uses import calls
from cronctl.source.python.values import Definition, Expr, Unknown, Value, as_text
from cronctl.source.python.zones import zone_name

NO_UNIT = "is in a unit that is not known; name its argument as `every` in cronctl.yaml"


def find(project: Project, config: Config, taken: list[Found]) -> tuple[list[Found], list[Decorator]]:
    """`taken` are the jobs that the frameworks' readers found."""
    known = {(job.at.module, job.at.node) for job in taken}
    inferred = infer(project, known)
    jobs, described = [], []
    for name in dict.fromkeys((*inferred, *config.decorators)):
        decorator, *variants = inferred.get(name) or [Decorator(name=name, file="", line=0, arguments={})]
        if declared := config.decorators.get(name):
            arguments, dialect = declared.over(decorator.arguments), declared.dialect or decorator.dialect
            decorator = replace(decorator, arguments=arguments, dialect=dialect, timezone=declared.default_timezone)
        readings = [decorator, *variants] if "schedule" in decorator.arguments else [decorator]
        if found := _jobs(project, readings, set() if declared else known):
            jobs += found
            described.append(_described(decorator, found))
    return jobs, described


def _jobs(project: Project, readings: list[Decorator], known: set[tuple[Module, Node]]) -> list[Found]:
    """A use is read by the first of the decorator's schedule arguments that gives a known schedule."""
    found: dict[Expr, list[Found]] = {}
    for decorator in readings:
        for use in _uses(project, decorator):
            if (use.module, use.node) not in known and all(job.draft.when.unknown for job in found.get(use, ())):
                jobs = [job for turn in each_turn(use) if (job := _read(decorator, turn))]
                found[use] = jobs or found.get(use, [])
    return [job for jobs in found.values() for job in jobs]


def _uses(project: Project, decorator: Decorator) -> list[Expr]:
    schedule = decorator.arguments.get("schedule") or decorator.arguments.get("every")
    if not schedule:
        return []
    name = decorator.name.rpartition(".")[2]
    if decorator.file and decorator.dialect and schedule.isidentifier():
        # A decorator may have many more uses than schedules. Only the files that hold its keyword need parsing.
        uses = calls(project, name, tuple(project.holding(schedule)))
    else:
        uses = calls(project, name)
    return [use for use in uses if applied_to(use)]


def _read(decorator: Decorator, use: Expr) -> Found | None:
    call = Call(use, *callee_and_arguments(use), use)
    is_namesake = isinstance(call.callee, Definition) and decorator.file not in ("", call.callee.at.module.path)
    if is_namesake and not schedule_object(argument_value(call, decorator.arguments.get("schedule"))):
        return None
    whens = (argument_value(call, decorator.arguments.get(role)) for role in ("schedule", "every"))
    if decorator.dialect and all(value is None for value in whens):
        return None
    given = {role: argument_value(call, argument) for role, argument in decorator.arguments.items()}
    if decorator.file and _is_something_else(given.get("schedule"), decorator.dialect):
        return None
    if given.get("schedule") is not None:
        when = schedule_object(given["schedule"]) or _plain_schedule(decorator, given["schedule"], use)
    elif given.get("every") is not None:
        when = interval(decorator.dialect, given["every"], use)
    elif not decorator.dialect and (every := call.arguments.find("interval") or call.arguments.find("every")):
        when = When(None, unknown=every.unknown(NO_UNIT))
    else:
        return None
    zone = when.timezone or zone_name(given.get("timezone"), use) or decorator.timezone
    when = replace(when, timezone=zone or (None if when.dialect else Unknown("its engine is not known")))
    milliseconds = seconds(given.get("timeout_ms"), use)
    in_seconds = milliseconds / 1000 if isinstance(milliseconds, int | float) else milliseconds
    draft = Draft(
        via=f"@{decorator.name}",
        when=in_app_zone(when, use) if when.dialect == "celery" else when,
        task=call.target,
        name=as_text(given.get("name"), use),
        scope=scope_name(given.get("scope"), use),
        flag=flag_name(given.get("flag"), use),
        flag_value=given.get("flag"),
        timeout=seconds(given.get("timeout"), use) or in_seconds,
        lane=as_text(given.get("lane"), use),
        takes_scope="scope" in given,
        takes_flag="flag" in given,
    )
    return Found(use, draft)


def _is_something_else(value: Value, dialect: str | None) -> bool:
    """A name or a count, in the place where another use of an inferred decorator has its schedule."""
    is_count = isinstance(value, int) and dialect in ("huey", "apscheduler")
    return is_count or (isinstance(value, str) and re.fullmatch(r"[\w.:-]*", value) is not None)


def _plain_schedule(decorator: Decorator, value: Value, use: Expr) -> When:
    if isinstance(value, int | float) and not decorator.dialect:
        return When(None, unknown=Unknown(f"`{value}` {NO_UNIT}"))
    read = interval if isinstance(value, int | float | timedelta) else cron_string
    return read(decorator.dialect, value, use)


def _described(decorator: Decorator, found: list[Found]) -> Decorator:
    """One that only cronctl.yaml names is placed where it is defined, or else at its first use."""
    if decorator.file:
        return decorator
    callee = callee_and_arguments(found[0].at)[0]
    home = callee.at if isinstance(callee, Definition) else found[0].at
    return replace(decorator, file=home.module.path, line=line(home.node))
