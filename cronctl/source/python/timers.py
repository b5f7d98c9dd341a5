"""Work that repeats outside the scheduler: a `threading.Timer` that sets itself again, or an endless sleep loop."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cronctl.jobs import Observation, Sign
from cronctl.source.python.arguments import arguments_of, parameters
from cronctl.source.python.drafts import Found, seconds
from cronctl.source.python.modules import Project
from cronctl.source.python.syntax import (
    BRANCHING,
    FUNCTIONS,
    ancestors,
    function_around,
    holds,
    last_name,
    line,
    loop_around,
    name_of,
    part,
    parts,
    quoted,
    text,
    within_scope,
)
from cronctl.source.python.uses import calls
from cronctl.source.python.values import Definition, Expr, External

SLEEPS = {External(f"{library}.sleep") for library in ("anyio", "asyncio", "eventlet", "gevent", "time", "trio")}
UNTIL_SHUTDOWN = re.compile(
    r"(?i)True|1|not [\w.]*(?:stop|shut|exit|quit|clos|terminat|cancel)[\w.]*(?:\(.*\))?"
    r"|(?:self\.)?_*(?:is_|keep_)?running"
)
SHUTDOWN_ERRORS = re.compile(r"CancelledError|KeyboardInterrupt|SystemExit")
CONNECTIONS = {"conn", "connection", "reader", "request", "sock", "socket", "websocket", "writer", "ws"}
SHORTEST_PERIOD = 1  # seconds; a loop that sleeps less is draining something, not keeping time


def find(project: Project, jobs: list[Found]) -> Iterator[Observation]:
    tasks = [found.draft.task.value for found in jobs if found.draft.task]
    bodies = {task.at.node for task in tasks if isinstance(task, Definition)}
    for at, evidence in (*_timers(project), *_loops(project)):
        if bodies.isdisjoint(ancestors(at.node)):
            subject = "threading.Timer" if at.node.type == "call" else f"while {text(part(at.node, 'condition'))}"
            yield Observation(
                sign=Sign.UNMANAGED_TIMER, file=at.module.path, line=line(at.node), subject=subject, evidence=evidence
            )


def _timers(project: Project) -> Iterator[tuple[Expr, str]]:
    for timer in calls(project, "Timer"):
        function = function_around(timer.node)
        if function and timer.part("function").value == External("threading.Timer") and not _is_retry(timer.node):
            callback = arguments_of(timer).get("function", 1)
            if isinstance(callback, Definition) and (callback.at.node == function or _always_calls(callback, function)):
                yield timer, f"`{name_of(callback.at.node)}` sets this timer again each time that it fires"


def _always_calls(callback: Definition, function: Node) -> bool:
    inside = [callback.at.at(call) for call in within_scope(callback.at.node, "call") if not _is_retry(call)]
    callees = [call.part("function").value for call in inside if last_name(call.node) == name_of(function)]
    return any(isinstance(callee, Definition) and callee.at.node == function for callee in callees)


def _is_retry(node: Node) -> bool:
    """Whether it only happens after a failure, or under a condition other than that the process goes on."""
    for outer in ancestors(node):
        if outer.type in FUNCTIONS:
            exits = [exit for exit in within_scope(outer, "return_statement") if exit.end_byte <= node.start_byte]
            return not all(map(_is_at_shutdown, exits))
        if outer.type == "except_clause" or (outer.type in BRANCHING and not _lasts(part(outer, "condition"))):
            return True
    return False


def _lasts(condition: Node) -> bool:
    return UNTIL_SHUTDOWN.fullmatch(text(condition)) is not None


def _is_at_shutdown(exit: Node) -> bool:
    guard = next((outer for outer in ancestors(exit) if outer.type in ("except_clause", "if_statement")), None)
    if guard and guard.type == "except_clause":
        return SHUTDOWN_ERRORS.search(text(parts(guard)[0])) is not None
    condition = text(part(guard, "condition")) if guard else ""
    opposite = condition.removeprefix("not ") if condition.startswith("not ") else f"not {condition}"
    return UNTIL_SHUTDOWN.fullmatch(opposite) is not None


def _loops(project: Project) -> Iterator[tuple[Expr, str]]:
    waiting = {*project.holding("sleep"), *project.holding(".wait(")}
    for module in (project.module(path) for path in project.holding("while ") if path in waiting):
        for loop in (keyword.parent for keyword in module.matches(rb"\bwhile\b") if keyword.type == "while"):
            if loop and _is_endless(loop) and (pause := _pause(module.frame.at(loop))):
                yield module.frame.at(loop), f"it does its work, waits in {quoted(pause)} and repeats"


def _is_endless(loop: Node) -> bool:
    """A loop that can end by itself retries or waits for something. One that serves a connection ends with it."""
    function = function_around(loop)
    if not _lasts(part(loop, "condition")) or (function and CONNECTIONS & {name for name, _ in parameters(function)}):
        return False
    exits = within_scope(loop, "break_statement", "return_statement", "raise_statement", "yield")
    return all(_is_at_shutdown(exit) for exit in exits if exit.type != "break_statement" or loop_around(exit) == loop)


def _pause(loop: Expr) -> Node | None:
    """The wait that every turn goes through, if the loop also does something."""
    inside = list(within_scope(loop.node, "call"))
    waits = [call for call in inside if _is_wait(loop.at(call)) and loop_around(call) == loop.node]
    work = [call for call in inside if holds(part(loop.node, "body"), call) and not any(holds(w, call) for w in waits)]
    for wait in waits if work else ():
        guards = [outer for outer in ancestors(wait) if outer.type in (*BRANCHING, "except_clause")]
        if not any(holds(loop.node, guard) and holds(guard, wait) and not _in_test(wait, guard) for guard in guards):
            return wait
    return None


def _in_test(node: Node, guard: Node) -> bool:
    return (condition := guard.child_by_field_name("condition")) is not None and holds(condition, node)


def _is_wait(call: Expr) -> bool:
    waits_for_shutdown = last_name(call.node) == "wait" and UNTIL_SHUTDOWN.fullmatch(f"not {text(call.node)}")
    if not waits_for_shutdown and not (last_name(call.node) == "sleep" and _is_sleep(call)):
        return False
    arguments = arguments_of(call)
    given = (*arguments.positional.known, *arguments.keywords.by_key.values())
    length = seconds(given[0].value, call) if given else 0
    return not isinstance(length, int | float) or length >= SHORTEST_PERIOD


def _is_sleep(call: Expr) -> bool:
    return isinstance(callee := call.part("function").value, External) and callee in SLEEPS
