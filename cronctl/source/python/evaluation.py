"""The value of an expression, as far as the source alone decides it. None of the project's code is run."""

import ast
import warnings
from collections.abc import Callable
from dataclasses import replace
from operator import getitem, neg, pos
from typing import Any

from cronctl.source.python.arguments import entries_of
from cronctl.source.python.attributes import attribute
from cronctl.source.python.calling import result
from cronctl.source.python.environment import from_environment
from cronctl.source.python.flow import as_set, each_turn, iterated, truth
from cronctl.source.python.modules import OutOfSteps
from cronctl.source.python.names import look_up
from cronctl.source.python.operators import compute, operand, operate, refuse_wide
from cronctl.source.python.syntax import COMPREHENSIONS, part, parts, text
from cronctl.source.python.values import (
    MAX_ITEMS,
    Definition,
    Entry,
    Expr,
    External,
    Items,
    Scalar,
    Table,
    Unknown,
    Value,
    as_unknown,
    either,
    first_unknown,
    options,
    plain,
)


def evaluate(expr: Expr) -> Value:
    known, key = expr.frame.values, expr.node.id
    if key not in known:
        if expr.frame.calls != 1:  # the outermost call's own loops are bounded already
            expr.module.project.take_step()
        known[key] = IN_PROGRESS
        try:
            known[key] = (_broken if expr.node.has_error else KINDS.get(expr.node.type, Expr.unknown))(expr)
        except RecursionError:
            known[key] = TOO_DEEP
        except OutOfSteps:
            del known[key]
            raise
    return expr.unknown() if known[key] is IN_PROGRESS else known[key]


def _broken(expr: Expr) -> Value:
    return expr.unknown("has a syntax error")


def _inner(expr: Expr) -> list[Expr]:
    return [Expr(node, expr.frame) for node in parts(expr.node)]


def _literal(source: str) -> object:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.literal_eval(source)
        except SyntaxError as error:
            raise ValueError from error


def _string(expr: Expr) -> Value:
    pieces = _inner(expr)
    opening, closing = text(pieces[0].node).lower(), text(pieces[-1].node)
    if "f" not in opening:
        content = text(expr.node)[len(opening) : -len(closing)]
        is_simple = opening == closing and "\\" not in content and "\r" not in content
        return content if is_simple else compute(_literal, expr, text(expr.node))

    def fixed(source: str) -> object:
        unbraced = source.replace("{{", "{").replace("}}", "}")
        return str(_literal(f"{opening.replace('f', '')}{unbraced} {closing}"))[:-1]

    values = [
        _formatted(piece) if piece.node.type == "interpolation" else compute(fixed, piece, text(piece.node))
        for piece in pieces[1:-1]
    ]
    return compute(lambda *texts: "".join(texts), expr, *values)


def _formatted(hole: Expr) -> Value:
    conversion = text(hole.node.child_by_field_name("type_conversion"))
    specifier = text(hole.node.child_by_field_name("format_specifier"))
    if any(child.type == "=" for child in hole.node.children):
        return hole.unknown()

    def apply(value: object) -> str:
        refuse_wide(specifier)
        return f"{{0{conversion}{specifier}}}".format(value)

    return compute(apply, hole, operand(hole.part("expression")))


def _sequence(expr: Expr) -> Value:
    known: list[Expr] = []
    gap, is_exact = None, True
    for item in _inner(expr):
        more = iterated(_inner(item)[0]) if item.node.type == "list_splat" else Items((item,))
        known += more.known
        gap, is_exact = gap or more.gap, is_exact and more.is_exact and not more.gap
    if len(known) > MAX_ITEMS:
        return expr.unknown("is too large to work out")
    items = Items(tuple(known), gap, is_exact)
    return as_set(items) if expr.node.type == "set" else items


def _comprehension(expr: Expr) -> Value:
    conditions = [parts(clause)[0] for clause in parts(expr.node) if clause.type == "if_clause"]
    loops = [clause for clause in parts(expr.node) if clause.type == "for_in_clause"]
    kept: list[tuple[Expr, bool]] = []
    gap = None
    for turn in each_turn(expr.part("body"), expr.node.parent):
        verdicts = [truth(turn.at(condition).value) for condition in conditions]
        gap = gap or first_unknown(iterated(turn.at(part(loop, "right"))).gap for loop in loops)
        if turn.frame is expr.frame:
            gap = gap or expr.unknown()
        if False not in verdicts:
            kept.append((turn, all(verdicts) and not gap))
    if expr.node.type == "dictionary_comprehension":
        return Table(tuple(Entry(pair.part("key"), pair.part("value"), certain) for pair, certain in kept), gap)
    items = Items(tuple(item for item, _ in kept), gap, all(certain for _, certain in kept))
    return as_set(items) if expr.node.type == "set_comprehension" else items


def _subscript(expr: Expr) -> Value:
    return either((_item(container, expr) for container in options(expr.part("value").value)), expr)


def _item(container: Value, expr: Expr) -> Value:
    index = expr.part("subscript")
    if container == External("os.environ"):
        return from_environment(expr.quoted)
    if isinstance(container, Table) and isinstance(key := plain(index.value), Scalar):
        return container.get(key) if key in container.by_key or container.doubt else expr.unknown("would fail")
    if isinstance(container, Items) and container.is_exact and not container.gap and isinstance(index.value, int):
        is_there = -len(container.known) <= index.value < len(container.known)
        return container.known[index.value].value if is_there else expr.unknown("would fail")
    if isinstance(container, str):
        return compute(getitem, expr, container, operand(index))
    unknown = first_unknown([container, index.value])
    return unknown.beyond(expr) if unknown else expr.unknown()


def _unary(expr: Expr) -> Value:
    function = SIGNS.get(text(part(expr.node, "operator")))
    return compute(function, expr, operand(expr.part("argument"))) if function else expr.unknown()


def _not(expr: Expr) -> Value:
    value = expr.part("argument").value
    return as_unknown(value, expr) if (verdict := truth(value)) is None else not verdict


def _binary(expr: Expr) -> Value:
    return operate(text(part(expr.node, "operator")), expr.part("left"), expr.part("right"), expr)


def _comparison(expr: Expr) -> Value:
    sides = _inner(expr)
    sign = " ".join(text(expr.node.child_by_field_name("operators")).split())
    return operate(sign, sides[0], sides[1], expr) if len(sides) == 2 else expr.unknown()


def _boolean(expr: Expr) -> Value:
    left = expr.part("left").value
    if (verdict := truth(left)) is None:
        return either([left, expr.part("right").value], expr)
    return left if verdict == (text(part(expr.node, "operator")) == "or") else expr.part("right").value


def _conditional(expr: Expr) -> Value:
    if len(inner := _inner(expr)) != 3:
        return expr.unknown()
    then, condition, otherwise = inner
    if (verdict := truth(condition.value)) is not None:
        return then.value if verdict else otherwise.value
    value = either([then.value, otherwise.value], expr)
    decider = first_unknown([condition.value])
    if isinstance(value, Unknown) and decider and not value.parameter_of:
        return replace(value, parameter_of=decider.parameter_of)
    return value


SIGNS: dict[str, Callable[[Any], Any]] = {"-": neg, "+": pos}
IN_PROGRESS = Unknown("")  # met again by what is defined in terms of itself
TOO_DEEP = Unknown("its definition is nested too deeply")
KINDS: dict[str, Callable[[Expr], Value]] = {
    "attribute": lambda expr: attribute(expr.part("object").value, text(part(expr.node, "attribute")), expr),
    "binary_operator": _binary,
    "boolean_operator": _boolean,
    "call": result,
    "comparison_operator": _comparison,
    "concatenated_string": lambda expr: compute(lambda *texts: "".join(texts), expr, *map(operand, _inner(expr))),
    "conditional_expression": _conditional,
    "dictionary": lambda expr: entries_of(expr, parts(expr.node)),
    "false": lambda expr: False,
    "identifier": look_up,
    "lambda": Definition,
    "named_expression": lambda expr: expr.part("value").value,
    "none": lambda expr: None,
    "not_operator": _not,
    "parenthesized_expression": lambda expr: _inner(expr)[0].value,
    "string": _string,
    "subscript": _subscript,
    "true": lambda expr: True,
    "unary_operator": _unary,
    **dict.fromkeys(("integer", "float"), lambda expr: compute(_literal, expr, text(expr.node))),
    **dict.fromkeys(("list", "tuple", "set", "expression_list"), _sequence),
    **dict.fromkeys(COMPREHENSIONS, _comprehension),
}
