"""Which decorators are a project's own way to declare a job: those that some use gives a schedule."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from tree_sitter import Node

from cronctl.jobs import Decorator
from cronctl.source.python.arguments import arguments_of, parameters
from cronctl.source.python.calling import callee_and_arguments
from cronctl.source.python.crontabs import MAKERS, schedule_object
from cronctl.source.python.modules import Module, Project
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
from cronctl.source.python.values import Definition, Expr, Table, Value, plain

# The keywords that say the same in most decorators.
USUAL_KEYWORDS = {
    "name": ("name", "id", "actor_name", "job_name", "task_name"),
    "lane": ("queue", "queue_name", "lane"),
}
MAX_HOPS = 3
CRON_KEYWORD = re.compile(r"cron\w*|schedule|run_every")
SCHEDULING_NAME = re.compile(r"cron|schedule|periodic")
SCHEDULING_DECORATOR = re.compile(
    rb"@[\w.]*(?:(?:cron|schedule|periodic)\w*\(|\((?:[^()]|\([^()]*\)){0,300}?\b(?:cron\w*|schedule|run_every)=)"
)
CRON_STRING = re.compile(r"[\d*][\d*/,-]*(?: +[\w*/,?#-]+){4,5}")
WATCHER = re.compile(r"(?i)monitor|cronitor|sentry|healthcheck")  # these are told a schedule, and run nothing


def infer(project: Project, known: set[tuple[Module, Node]]) -> dict[str, list[Decorator]]:
    """By name, once for each argument that takes a schedule. `known` are the uses that are read already."""
    inferred: dict[str, dict[str, Decorator]] = defaultdict(dict)
    for use, argument in (*_scheduled_uses(project), *_uses_with_plain_schedules(project)):
        if (use.module, use.node) not in known and argument not in inferred[last_name(use.node)]:
            inferred[last_name(use.node)][argument] = _described_by(use, argument)
    return {name: list(by_argument.values()) for name, by_argument in inferred.items()}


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


def _uses_with_plain_schedules(project: Project) -> Iterator[tuple[Expr, str]]:
    """Each decorator that is given cron fields or a timedelta, where its name or the keyword says it is a schedule."""
    for path in dict.fromkeys(
        path for stem in ("cron", "chedule", "eriodic", "run_every") for path in project.holding(stem)
    ):
        if SCHEDULING_DECORATOR.search(project.sources[path]):
            module = project.module(path)
            for use in (module.frame.at(parts(above(sign))[0]) for sign in module.matches(rb"@") if _starts_call(sign)):
                arguments = arguments_of(use)
                keywords = [key for key in arguments.keywords.by_key if CRON_KEYWORD.fullmatch(str(key))]
                for argument in keywords or (["0"] if SCHEDULING_NAME.search(last_name(use.node)) else []):
                    value = plain(arguments.get(str(argument), 0 if argument == "0" else None))
                    if isinstance(value, timedelta) or (isinstance(value, str) and CRON_STRING.fullmatch(value)):
                        yield use, str(argument)


def _starts_call(sign: Node) -> bool:
    written = parts(above(sign))[0] if sign.type == "@" and above(sign).type == "decorator" else sign
    return written.type == "call" and not WATCHER.search(text(part(written, "function")))


def _described_by(use: Expr, argument: str) -> Decorator:
    callee, arguments = callee_and_arguments(use)
    home = callee.at if isinstance(callee, Definition) else use
    taken = {name for name, _ in parameters(home.node)} | arguments.keywords.by_key.keys()
    usual = {role: next((key for key in keywords if key in taken), None) for role, keywords in USUAL_KEYWORDS.items()}
    when = schedule_object(argument_value(Call(use, callee, arguments, use), argument))
    return Decorator(
        name=last_name(use.node),
        file=home.module.path,
        line=line(home.node),
        arguments={"schedule": argument} | {role: keyword for role, keyword in usual.items() if keyword},
        dialect=when.dialect if when else None,
    )


def argument_value(call: Call, argument: str | None) -> Value:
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
