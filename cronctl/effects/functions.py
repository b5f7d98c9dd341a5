"""Reads one function, with the decorators that wrap it, into its summary."""

import re

from tree_sitter import Node

from cronctl.effects import expressions, foreign, libraries, literals, operators, statements
from cronctl.effects.classes import Class
from cronctl.effects.coverage import does_guarded_work
from cronctl.effects.expressions import argument_values
from cronctl.effects.graph import Call, Kind, Routine, Spot
from cronctl.effects.routines import Routines, Summary
from cronctl.effects.values import (
    CALLBACK,
    PLAIN,
    UNKNOWN,
    Claim,
    Foreign,
    Function,
    Held,
    Value,
    more_telling,
    options_of,
)
from cronctl.effects.walker import Walker
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import decorator_name

WRAPS_METHOD = re.compile(rb"\.value\s*=[^=]|applyDecorators\(")
VISITORS = statements.VISITORS | expressions.VISITORS | operators.VISITORS | literals.VISITORS


def read_function(routines: Routines, summary: Summary, function: Function, bound: dict[int, Value]) -> None:
    walker = Walker(VISITORS, routines, summary, function, None)
    if function.node.type == "public_field_definition":
        walker.visit(function.node.child_by_field_name("value"))
        return
    declared = walker.type(function.node.child_by_field_name("return_type"))
    if declared is not CALLBACK:
        summary.result = declared  # for calls from within itself
    decorators = function.cls.decorated.get(function.node, ()) if function.cls else ()
    wrappers = [_decorate(walker, decorator) for decorator in decorators]
    start = walker.progress() if wrappers else None
    if function.node.has_error:
        walker.effect(Kind.UNFOLLOWED, "a part of it could not be parsed", function.node.children[0])
    outer = walker.guard
    returned = walker.run(
        function.node, [bound.get(position, UNKNOWN) for position in range(max(bound, default=-1) + 1)]
    )
    if start and any(wrapper and not wrapper.awaits_callback for wrapper in wrappers):
        walker.leave_running(start, walker.progress())
    always_takes = walker.guard is not outer and all(guard for _, guard in walker.returned)
    if always_takes and not summary.guards_callback and not does_guarded_work(summary.routine):  # else it also releases
        summary.holds = walker.guard
    if (
        type(returned) is Claim
        and summary.releases
        and summary.releases == summary.keys.get(returned.guard, returned.guard.key)
    ):
        returned = PLAIN  # it no longer holds what it won
    if type(returned) is Held and not returned.is_whole:  # an entity from a cache is not followed back into it
        returned = returned.value
    summary.result = more_telling(declared, returned)


def evaluate(routines: Routines, file: File, node: Node, this: Value, cls: Class | None) -> Value:
    """An initialiser runs at boot, so what it does is no job's and no request's."""
    summary = Summary(Routine("", Spot(file.path, node)))
    return Walker(VISITORS, routines, summary, Function(file, node, "", this, cls), None).visit(node)


def _decorate(walker: Walker, decorator: Node) -> Summary | None:
    """Follows a decorator that wraps the method. The method runs under any guard that the wrapper takes."""
    node = decorator.named_children[0]
    name = decorator_name(decorator)
    hints = walker.routines.hints
    if hints.match(hints.guards, [name]):
        claim = walker.call_hinted([name], (), node)
        walker.guard = claim.guard if type(claim) is Claim else None
        return None
    function = walker.declarations.name(walker.file, name)
    if type(function) is Foreign and libraries.LOCK_NAME.search(name):
        walker.effect(Kind.UNSEEN_LOCK, foreign.unseen_lock(function), node)
    if type(function) is not Function or not WRAPS_METHOD.search(function.file.data, *function.node.byte_range):
        return None
    summary = Summary(Routine(f"@{name}", Spot(function.file.path, function.node)))
    wrapper = Walker(VISITORS, walker.routines, summary, function, None)
    wrapper.decorated = walker.this
    applied: Value = function
    if node.type == "call_expression":
        applied = wrapper.inline(function, argument_values(walker, node))
    for one in options_of(applied):
        if type(one) is Function:
            wrapper.inline(one, [walker.this, PLAIN, CALLBACK])
    walker.routine.calls.append(Call(summary.routine, walker.file.path, node, walker.guard))
    if not summary.calls_back_unguarded:
        walker.guard = walker.guard or summary.guards_callback
    return summary
