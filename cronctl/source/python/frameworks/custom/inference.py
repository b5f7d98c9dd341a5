"""Which decorators are a project's own way to declare a job: those that some use gives a schedule."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import timedelta

from cronctl.jobs import Decorator
from cronctl.source.python.declarations import Frameworks, ScheduleSpec
from cronctl.source.python.frameworks import SCHEDULING_DECORATOR
from cronctl.source.python.lang.arguments import arguments_of, parameters
from cronctl.source.python.lang.call_sites import CallSite, decorated_by
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.references import Search, calls_of
from cronctl.source.python.lang.syntax import (
    assignment_target,
    call_taking,
    enclosing_function,
    first_child,
    is_field,
    keyword_or_position,
    last_name,
    line,
    name_of,
    parent,
)
from cronctl.source.python.lang.values import Definition, Expr, Value, file_root, unwrap_enum
from cronctl.source.python.schedule_objects import schedule_object

ScheduledUse = tuple[Expr, str]  # a use of a decorator, and the keyword or position that has its schedule

USUAL_KEYWORDS = {
    "name": ("name", "id", "actor_name", "job_name", "task_name"),
    "lane": ("queue", "queue_name", "lane"),
}
MAX_HOPS = 3
TELLING_MAKERS = ("crontab", "CronTrigger")
SCHEDULE_KEYWORD = re.compile(r"cron\w*|schedule|run_every")
SCHEDULING_NAME = re.compile(r"cron|schedule|periodic")
SCHEDULING_FRAGMENTS = ("cron", "chedule", "eriodic", "run_every")  # each such name or keyword holds one
CRON_STRING = re.compile(r"[\d*][\d*/,-]*(?: +[\w*/,?#-]+){4,5}")
MONITOR = re.compile(r"(?i)monitor|cronitor|sentry|healthcheck")  # these are told a schedule, and run nothing


def any_schedule_object(value: Value, frameworks: Frameworks) -> ScheduleSpec | None:
    schedules = (schedule_object(value, framework.read_schedule) for framework in frameworks)
    return next(filter(None, schedules), None)


def infer_decorators(
    program: PythonProgram, frameworks: Frameworks, already_read: Collection[object]
) -> dict[str, list[Decorator]]:
    """By name, once for each argument that takes a schedule."""
    inferred: dict[str, dict[str, Decorator]] = defaultdict(dict)
    for use, argument in (*_given_schedule_objects(program, frameworks), *_given_plain_schedules(program)):
        name = last_name(use.node)
        if use.location not in already_read and argument not in inferred[name]:
            inferred[name][argument] = _describe(CallSite.of(use), argument, frameworks)
    return {name: list(by_argument.values()) for name, by_argument in inferred.items()}


def _given_schedule_objects(program: PythonProgram, frameworks: Frameworks) -> Iterator[ScheduledUse]:
    """`@actor(trigger=CronTrigger(hour=7))`."""
    for maker in dict.fromkeys(maker for framework in frameworks for maker in framework.schedule_makers):
        if not program.contains(maker):
            continue
        for made in calls_of(program, maker.rpartition(".")[2]):
            # A `crontab` from a package that is not at hand still makes a job, though its times are unknown.
            if maker in TELLING_MAKERS or any_schedule_object(made.value, frameworks):
                yield from _decorators_reached(made, frameworks, hops=0)


def _decorators_reached(schedule: Expr, frameworks: Frameworks, hops: int) -> Iterator[ScheduledUse]:
    call = call_taking(schedule.node)
    if call and decorated_by(schedule.at(call)):
        yield schedule.at(call), str(keyword_or_position(schedule.node))
    elif schedule.parent.node.type == "conditional_expression":
        yield from _decorators_reached(schedule.parent, frameworks, hops)
    elif hops < MAX_HOPS:
        for use in _indirect_uses(schedule):
            if any_schedule_object(use.value, frameworks):
                yield from _decorators_reached(use, frameworks, hops + 1)


def _indirect_uses(schedule: Expr) -> list[Expr]:
    target, function = assignment_target(schedule.node), enclosing_function(schedule.node)
    if target and last_name(target) and not function:  # NIGHTLY = crontab(0, 7)
        uses = Search(schedule.program).references(last_name(target))
        return [use for use in uses if not is_field(use.node, "assignment", "left")]
    if function and schedule.parent.node.type == "return_statement":  # def nightly(): return crontab(0, 7)
        return calls_of(schedule.program, name_of(function))
    return []


def _given_plain_schedules(program: PythonProgram) -> Iterator[ScheduledUse]:
    """`@task(cron="0 7 * * *")` or `@periodic(timedelta(hours=1))`: the keyword or the name says that it is one."""
    files = program.files
    for path in dict.fromkeys(path for fragment in SCHEDULING_FRAGMENTS for path in files.containing(fragment)):
        if not SCHEDULING_DECORATOR.search(files.sources[path]):
            continue
        for use in _decorator_calls(file_root(program, path)):
            arguments = arguments_of(use)
            by_key = arguments.keywords.by_key
            candidates = {str(key): by_key[key].value for key in by_key if SCHEDULE_KEYWORD.fullmatch(str(key))}
            if not candidates and SCHEDULING_NAME.search(last_name(use.node)):
                candidates = {"0": arguments.get("0", 0)}
            yield from ((use, argument) for argument, value in candidates.items() if _is_plain_schedule(value))


def _decorator_calls(root: Expr) -> Iterator[Expr]:
    for sign in root.module.matches(rb"@"):
        if sign.type == "@" and parent(sign).type == "decorator":
            use = root.at(first_child(parent(sign)))
            if use.node.type == "call" and not MONITOR.search(use.field("function").text):
                yield use


def _is_plain_schedule(value: Value) -> bool:
    value = unwrap_enum(value)
    return isinstance(value, timedelta) or (isinstance(value, str) and CRON_STRING.fullmatch(value) is not None)


def _describe(use: CallSite, argument: str, frameworks: Frameworks) -> Decorator:
    defined_at = use.callee.at if isinstance(use.callee, Definition) else use.at
    accepted = {*parameters(defined_at.node), *use.arguments.keywords.by_key}
    arguments = {"schedule": argument}
    for field, keywords in USUAL_KEYWORDS.items():
        for keyword in keywords:
            if keyword in accepted:
                arguments.setdefault(field, keyword)
    schedule = any_schedule_object(use.argument(argument), frameworks)
    return Decorator(
        name=use.name,
        file=defined_at.module.path,
        line=line(defined_at.node),
        arguments=arguments,
        dialect=schedule.dialect if schedule else None,
    )
