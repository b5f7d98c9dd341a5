"""A project's own job decorator: one that is given a schedule object, or that cronctl.yaml describes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from tree_sitter import Node

from cronctl.config import Config
from cronctl.jobs import Decorator
from cronctl.source.python.arguments import parameters
from cronctl.source.python.calling import callee_and_arguments
from cronctl.source.python.celery_zone import in_app_zone
from cronctl.source.python.crontabs import MAKERS, schedule_object
from cronctl.source.python.drafts import Draft, Found, When, cron_string, interval, seconds
from cronctl.source.python.flow import each_turn
from cronctl.source.python.modules import Project
from cronctl.source.python.native import flag_name, scope_name
from cronctl.source.python.sites import Call, applied_to
from cronctl.source.python.syntax import (
    above,
    assigned_to,
    call_given,
    function_around,
    is_part,
    last_name,
    line,
    name_of,
    part,
    parts,
    text,
)
from cronctl.source.python.uses import Search, calls
from cronctl.source.python.values import Definition, Expr, Table, Unknown, Value, as_text, plain
from cronctl.source.python.zones import zone_name

# The keywords that say the same in most decorators.
USUAL_KEYWORDS = {
    "name": ("name", "id", "actor_name", "job_name", "task_name"),
    "lane": ("queue", "queue_name", "lane"),
}
MAX_HOPS = 3
CRON_KEYWORD = re.compile(r"cron\w*|schedule")
SCHEDULING_NAME = re.compile(r"cron|schedule|periodic")
SCHEDULING_DECORATOR = re.compile(
    rb"@[\w.]*(?:(?:cron|schedule|periodic)\w*\(|\((?:[^()]|\([^()]*\)){0,300}?\b(?:cron\w*|schedule)=)"
)
CRON_STRING = re.compile(r"[\d*][\d*/,-]*(?: +[\w*/,?#-]+){4,5}")
WATCHER = re.compile(r"(?i)monitor|cronitor|sentry|healthcheck")  # these are told a schedule, and run nothing


def find(project: Project, config: Config, taken: list[Found]) -> tuple[list[Found], list[Decorator]]:
    """`taken` are the jobs that the frameworks' readers found, whose decorators need no inference."""
    known = {(job.at.module, job.at.node) for job in taken}
    inferred: dict[str, Decorator] = {}
    for use, argument in (*_scheduled_uses(project), *_uses_with_cron_strings(project)):
        if (use.module, use.node) not in known and last_name(use.node) not in inferred:
            inferred[last_name(use.node)] = _infer(use, argument)
    jobs, described = [], []
    for name in dict.fromkeys((*inferred, *config.decorators)):
        decorator = inferred.get(name) or Decorator(name=name, file="", line=0, arguments={})
        if declared := config.decorators.get(name):
            arguments, dialect = declared.over(decorator.arguments), declared.dialect or decorator.dialect
            decorator = replace(decorator, arguments=arguments, dialect=dialect, timezone=declared.default_timezone)
        uses = [use for use in _uses(project, decorator) if declared or (use.module, use.node) not in known]
        if found := [job for use in uses for turn in each_turn(use) if (job := _read(decorator, turn))]:
            jobs += found
            described.append(_described(decorator, found))
    return jobs, described


def _scheduled_uses(project: Project) -> Iterator[tuple[Expr, str]]:
    """Each decorator that a schedule object is passed to, with the argument that it is passed as."""
    for name in MAKERS if project.holding("crontab") or project.holding("Trigger") else ():
        for made in calls(project, name) if name != "from_string" or project.holding("crontab.from_string") else ():
            # A `crontab` from a package that is not at hand still makes a job, though its times are unknown.
            if schedule_object(made.value) or name in ("crontab", "CronTrigger"):
                yield from _passed_to_decorator(made, 0)


def _passed_to_decorator(value: Expr, hops: int) -> Iterator[tuple[Expr, str]]:
    node, parent = value.node, above(value.node)
    if (call := call_given(node)) and applied_to(value.at(call)):
        is_keyword = parent.type == "keyword_argument"
        position = sum(argument.end_byte <= node.start_byte for argument in parts(parent))
        yield value.at(call), text(part(parent, "name")) if is_keyword else str(position)
    elif parent.type == "conditional_expression":
        yield from _passed_to_decorator(value.at(parent), hops)
    elif hops < MAX_HOPS and (target := assigned_to(node)) and not function_around(node):
        for use in Search(value.module.project).references(last_name(target)) if last_name(target) else ():
            if not is_part(use.node, "assignment", "left") and schedule_object(use.value):
                yield from _passed_to_decorator(use, hops + 1)
    elif hops < MAX_HOPS and parent.type == "return_statement" and (function := function_around(node)):
        for use in calls(value.module.project, name_of(function)):
            if schedule_object(use.value):
                yield from _passed_to_decorator(use, hops + 1)


def _uses_with_cron_strings(project: Project) -> Iterator[tuple[Expr, str]]:
    """Each decorator that is given five or six cron fields, where its name or the keyword says that they are one."""
    for path in dict.fromkeys((*project.holding("cron"), *project.holding("chedule"), *project.holding("eriodic"))):
        if SCHEDULING_DECORATOR.search(project.sources[path]):
            module = project.module(path)
            for use in (module.frame.at(parts(above(sign))[0]) for sign in module.matches(rb"@") if _starts_call(sign)):
                arguments = callee_and_arguments(use)[1]
                keywords = [key for key in arguments.keywords.by_key if CRON_KEYWORD.fullmatch(str(key))]
                for argument in keywords or (["0"] if SCHEDULING_NAME.search(last_name(use.node)) else []):
                    value = plain(arguments.get(str(argument), 0 if argument == "0" else None))
                    if isinstance(value, str) and CRON_STRING.fullmatch(value):
                        yield use, str(argument)


def _starts_call(sign: Node) -> bool:
    written = parts(above(sign))[0] if sign.type == "@" and above(sign).type == "decorator" else sign
    return written.type == "call" and not WATCHER.search(text(part(written, "function")))


def _infer(use: Expr, argument: str) -> Decorator:
    callee, arguments = callee_and_arguments(use)
    home = callee.at if isinstance(callee, Definition) else use
    taken = {name for name, _ in parameters(home.node)} | arguments.keywords.by_key.keys()
    usual = {role: next((key for key in keywords if key in taken), None) for role, keywords in USUAL_KEYWORDS.items()}
    when = schedule_object(_argument(Call(use, callee, arguments, use), argument))
    return Decorator(
        name=last_name(use.node),
        file=home.module.path,
        line=line(home.node),
        arguments={"schedule": argument} | {role: keyword for role, keyword in usual.items() if keyword},
        dialect=when.dialect if when else None,
    )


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


def _argument(call: Call, argument: str | None) -> Value:
    """By position or by keyword, whichever way the use passes it, and then into a dict of options."""
    if argument is None:
        return None
    first, *keys = argument.split(".")
    callee = call.callee if isinstance(call.callee, Definition) else None
    listed = list(parameters(callee.at.node))[bool(callee.owner) :] if callee else []
    names = [name for name, _ in listed]
    by_position = names[: next((index for index, name in enumerate(names) if name[0] == "*"), len(names))]
    position = int(first) if first.isdecimal() else by_position.index(first) if first in by_position else None
    keyword = by_position[position] if position is not None and position < len(by_position) else first
    value = call.arguments.get(keyword, position)
    if (
        value is None
        and callee
        and not call.arguments.find(keyword, position)
        and (default := dict(listed).get(keyword))
    ):
        value = callee.at.at(default).value
    for key in keys:
        value = value.get(key) if isinstance(value, Table) else value
    return value


def _read(decorator: Decorator, use: Expr) -> Found | None:
    call = Call(use, *callee_and_arguments(use), use)
    is_namesake = isinstance(call.callee, Definition) and decorator.file not in ("", call.callee.at.module.path)
    if is_namesake and not schedule_object(_argument(call, decorator.arguments.get("schedule"))):
        return None
    given = {role: _argument(call, argument) for role, argument in decorator.arguments.items()}
    if decorator.file and _is_something_else(given.get("schedule"), decorator.dialect):
        return None
    if given.get("schedule") is not None:
        when = schedule_object(given["schedule"]) or _plain_schedule(decorator, given["schedule"], use)
    elif given.get("every") is not None:
        when = interval(decorator.dialect, given["every"], use)
    elif not decorator.dialect and (every := call.arguments.find("interval") or call.arguments.find("every")):
        when = When(None, unknown=every.unknown("is in a unit that is not known; name it as `every` in cronctl.yaml"))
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
    read = interval if isinstance(value, int | float | timedelta) else cron_string
    return read(decorator.dialect, value, use)


def _described(decorator: Decorator, found: list[Found]) -> Decorator:
    """One that only cronctl.yaml names is placed where it is defined, or else at its first use."""
    if decorator.file:
        return decorator
    callee = callee_and_arguments(found[0].at)[0]
    home = callee.at if isinstance(callee, Definition) else found[0].at
    return replace(decorator, file=home.module.path, line=line(home.node))
