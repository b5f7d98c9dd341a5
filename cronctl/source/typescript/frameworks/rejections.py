"""Whether a job's function may return a promise that rejects."""

from tree_sitter import Node

from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.syntax import (
    FUNCTIONS,
    called_name,
    callee,
    decorators_of,
    field,
    first_child,
    has_keyword,
    unwrap,
)
from cronctl.source.typescript.lang.values import Declaration, Expression, Value

MAX_CALL_DEPTH = 3


def may_reject(evaluator: Evaluator, function: Value, depth: int = 0) -> bool:
    """It awaits or throws outside a `try`, or returns what such a function gives."""
    if not isinstance(function, Declaration) or function.node.type not in FUNCTIONS or depth > MAX_CALL_DEPTH:
        return False
    file = function.file
    body = file.body(function.node)
    if body is None or decorators_of(function.node):  # a decorator such as @Lock may catch it
        return False
    kinds = {"await_expression", "throw_statement", "return_statement"}
    points = list(file.descendants(body, kinds, into_functions=False))
    if body.type != "statement_block":  # () => this.send()
        points.append(body)
    for point in points:
        if point.type != "return_statement" and _is_caught(Expression(file, point), function.node):
            continue
        if point.type == "throw_statement":
            if has_keyword(function.node, "async"):
                return True
            continue
        call = unwrap(first_child(point) if point.type == "return_statement" else point)
        if call is None or call.type != "call_expression" or called_name(call) in ("catch", "allSettled"):
            continue
        called = evaluator.value(Expression(file, call).at(callee(call)))
        is_awaited_unseen = point.type == "await_expression" and not isinstance(called, Declaration)
        if is_awaited_unseen or may_reject(evaluator, called, depth + 1):
            return True
    return False


def _is_caught(at: Expression, function: Node) -> bool:
    for outer in at.file.ancestors(at.node):
        if outer == function:
            break
        if outer.type == "try_statement" and field(outer, "handler"):  # what its handler awaits is taken as safe
            return True
    return False
