"""Statements, and how far a guard that one takes stays in force."""

import re
from itertools import takewhile

from tree_sitter import Node

from cronctl.effects.values import (
    NOTHING,
    PLAIN,
    UNKNOWN,
    Claim,
    Value,
    Variable,
    element_of,
    more_telling,
)
from cronctl.effects.walker import Visitors, Walker
from cronctl.source.typescript.lang.syntax import called_name, exits, field, is_a, offsets, text

KEEPS_PROMISE = re.compile(rb"\.push\(|\bresolve\b")  # pending.push(pay(row)), or save().then(resolve)
MAY_GIVE_PROMISE = {f"{kind}_expression" for kind in ("call", "unary", "binary", "ternary", "assignment")}
WAITS = {"await_expression", "return_statement"}


def expression_statement(walker: Walker, node: Node) -> Value:
    expression = node.named_children[0]
    if not _may_drop_promise(walker, expression):
        walker.visit(expression)
        return UNKNOWN
    start = walker.progress()
    walker.visit(expression)
    end = walker.progress()
    if end == start:
        return UNKNOWN
    if expression.type == "await_expression":
        walker.leave_running(start, end)
    elif expression.type != "assignment_expression" or not _is_awaited_later(walker, field(expression, "left")):
        walker.leave_running(start, end, _first_await(walker, expression))
    return UNKNOWN


def _may_drop_promise(walker: Walker, expression: Node) -> bool:
    """`pay()`, `void pay()`, `isDue && pay()`, `this.running = pay()` and `await rows.forEach(pay)`."""
    kind = expression.type
    if kind == "await_expression":
        has_loop = walker.file.data.find(b".forEach(", *expression.byte_range) >= 0
        return has_loop and called_name(expression.named_children[0]) == "forEach"
    return kind in MAY_GIVE_PROMISE and not KEEPS_PROMISE.search(walker.file.data, *expression.byte_range)


def _first_await(walker: Walker, node: Node) -> Node | None:
    if walker.file.data.find(b"await", *node.byte_range) < 0:
        return None
    return next(iter(walker.file.descendants(node, {"await_expression"}, into_functions=False)), None)


def _is_awaited_later(walker: Walker, target: Node | None) -> bool:
    """`paying = this.pay();` and then `await paying`, `return paying` or `all.push(paying)`."""
    if not target or not target.parent:
        return False
    file = walker.file
    for offset in offsets(file.data, text(target).encode(), target.parent.end_byte, walker.routine.spot.node.end_byte):
        in_statement = takewhile(lambda outer: outer.type != "statement_block", file.ancestors(file.at(offset)))
        if any(outer.type in WAITS or called_name(outer) == "push" for outer in in_statement):
            return True
    return False


def inner_block(walker: Walker, node: Node) -> Value:
    """A name that it declares again means the outer one afterwards."""
    outer = walker.names
    walker.names = dict(outer)
    walker.block(node)
    walker.names = outer
    return UNKNOWN


def _variable(walker: Walker, node: Node, may_change: bool) -> None:
    initialiser = node.child_by_field_id(walker.ids.value)
    start = initialiser and initialiser.type == "call_expression" and walker.progress()
    value = walker.visit(initialiser) if initialiser else NOTHING
    if start and walker.progress() != start and not _is_awaited_later(walker, field(node, "name")):
        walker.leave_running(start, walker.progress(), _first_await(walker, node))
    annotation = node.child_by_field_id(walker.ids.type)
    if annotation:
        value = more_telling(walker.type(annotation), value)
    if may_change:
        value = Variable(value, is_a(initialiser, "true"))
    walker.bind(node.child_by_field_id(walker.ids.name), value)


def declaration(walker: Walker, node: Node) -> Value:
    may_change = not walker.file.data.startswith(b"const", node.start_byte)
    for declarator in node.named_children:
        _variable(walker, declarator, may_change)
    return UNKNOWN


def if_statement(walker: Walker, node: Node) -> Value:
    condition = node.child_by_field_id(walker.ids.condition)
    tested = walker.tested(condition)
    consequence = node.child_by_field_id(walker.ids.consequence)
    alternative = node.child_by_field_id(walker.ids.alternative)
    if type(tested) is not Claim:
        walker.branch(consequence, None)
        if alternative:
            walker.branch(alternative, None)
        return UNKNOWN
    won, lost = (alternative, consequence) if tested.means_lost else (consequence, alternative)
    walker.branch(won, tested.guard)
    walker.branch(lost, None)
    if exits(lost):  # if (!acquired) return;
        walker.guard = walker.guard or tested.guard
    return UNKNOWN


def for_in(walker: Walker, node: Node) -> Value:
    over = walker.visit(node.child_by_field_id(walker.ids.right))
    outer = walker.names
    walker.names = dict(outer)
    is_keys = walker.text(node.child_by_field_id(walker.ids.operator)) == "in"
    walker.bind(node.child_by_field_id(walker.ids.left), PLAIN if is_keys else element_of(over))
    walker.branch(node.child_by_field_id(walker.ids.body), over.guard if type(over) is Claim else None)
    walker.names = outer
    return UNKNOWN


def loop(walker: Walker, node: Node) -> Value:
    outer = walker.guard
    walker.each_child(node)
    walker.guard = outer
    return UNKNOWN


def try_statement(walker: Walker, node: Node) -> Value:
    """A guard that is taken in it holds afterwards only if a failure leaves the function."""
    outer = walker.guard
    earlier_returns = len(walker.returned_promises)
    walker.visit(field(node, "body"))
    inner, walker.guard = walker.guard, outer
    handler = field(node, "handler")
    walker.branch(handler, None)  # it also runs where the lock could not be taken
    if handler is None or exits(handler) or inner is None:
        walker.guard = inner
    before_finally = walker.progress()
    walker.branch(field(node, "finalizer"), inner)
    if inner and walker.progress() != before_finally:  # it is taken to release the guard, in whatever way
        walker.routine.releases = True
        for start, end in walker.returned_promises[earlier_returns:]:  # try { return work(); } finally { ... }
            walker.leave_running(start, end)
    return UNKNOWN


def catch_clause(walker: Walker, node: Node) -> Value:
    walker.bind(node.child_by_field_id(walker.ids.parameter), PLAIN)
    return walker.branch(node.child_by_field_id(walker.ids.body), None)


def return_statement(walker: Walker, node: Node) -> Value:
    expression = node.named_child(0) if node.named_child_count else None
    start = walker.guard and walker.progress()
    value = walker.visit(expression) if expression else NOTHING
    if start and not _first_await(walker, node):
        walker.returned_promises.append((start, walker.progress()))
    if value is PLAIN and walker.text(expression) == "0":  # no row was claimed
        value = NOTHING
    walker.returned.append((value, walker.guard))
    return UNKNOWN


VISITORS: Visitors = {
    "expression_statement": expression_statement,
    "statement_block": inner_block,
    "lexical_declaration": declaration,
    "variable_declaration": declaration,
    "if_statement": if_statement,
    "for_in_statement": for_in,
    "for_statement": loop,
    "while_statement": loop,
    "do_statement": loop,
    "switch_case": loop,
    "try_statement": try_statement,
    "catch_clause": catch_clause,
    "return_statement": return_statement,
}
