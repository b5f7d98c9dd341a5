"""The value of an expression, as far as the source alone decides it. None of the project's code is run."""

import ast
import operator
import re
import warnings
from collections.abc import Callable
from dataclasses import replace

from cronctl.source.python.lang.arguments import entries_of
from cronctl.source.python.lang.attributes import attribute
from cronctl.source.python.lang.calls import call_value
from cronctl.source.python.lang.flow import comprehension_filters, iterations
from cronctl.source.python.lang.names import look_up
from cronctl.source.python.lang.operators import compute, operand, operate, refuse_wide_format, too_large
from cronctl.source.python.lang.program import OutOfSteps
from cronctl.source.python.lang.syntax import COMPREHENSIONS, children, field, one_line, quoted, text
from cronctl.source.python.lang.values import (
    MAX_ITEMS,
    Definition,
    DictEntry,
    DictValue,
    Expr,
    ExternalName,
    ListValue,
    Scalar,
    UnreadPart,
    Value,
    alternatives,
    as_bool,
    as_list,
    as_set,
    as_unknown,
    derived_from,
    first_unknown,
    one_of,
    unwrap_enum,
)
from cronctl.source.spec import MAX_WRITTEN_BYTES, Unknown, UnknownKind, from_environment

COMPUTATIONS = {"binary_operator", "boolean_operator", "call", "conditional_expression", "string", "subscript"}
PLAIN_STRING = re.compile(r""""[^"\\]*"|'[^'\\]*'""")  # no prefix and no escape
IN_PROGRESS = Unknown(UnknownKind.TOO_DEEP, "")  # met again by what is defined in terms of itself
TOO_DEEP = Unknown(UnknownKind.TOO_DEEP, "its definition is nested too deeply")


def evaluate(expr: Expr) -> Value:
    cache, key = expr.frame.values, expr.node.id
    if key not in cache:
        if expr.frame.call_depth != 1:  # the outermost call's own loops are bounded already
            expr.program.take_step()
        cache[key] = IN_PROGRESS
        try:
            if expr.node.has_error:
                cache[key] = expr.unknown("has a syntax error")
            else:
                cache[key] = _with_code(EVALUATORS.get(expr.node.type, Expr.unknown)(expr), expr)
        except RecursionError:
            cache[key] = TOO_DEEP
        except OutOfSteps:
            del cache[key]
            raise
    if cache[key] is IN_PROGRESS:
        return expr.unknown(kind=UnknownKind.TOO_DEEP)
    return cache[key]


def _with_code(value: Value, expr: Expr) -> Value:
    """`diff` compares this where it has no value to compare. A name keeps the code of what it stands for."""
    if not isinstance(value, Unknown) or expr.node.type not in COMPUTATIONS:
        return value
    if expr.node.end_byte - expr.node.start_byte > MAX_WRITTEN_BYTES:
        return value
    return replace(value, written=one_line(expr.node))


def _parse_literal(source: str) -> object:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.literal_eval(source)
        except SyntaxError as error:
            raise ValueError from error


def _literal(expr: Expr) -> Value:
    return compute(_parse_literal, expr, expr.text)


def _integer(expr: Expr) -> Value:
    return compute(int, expr, expr.text, 0)


def _join(*pieces: str) -> str:
    return "".join(pieces)


def _string(expr: Expr) -> Value:
    if PLAIN_STRING.fullmatch(expr.text):
        return expr.text[1:-1]
    start, *pieces, end = expr.children()
    opening, closing = start.text.lower(), end.text
    if "f" not in opening:
        return _literal(expr)

    def unescape(source: str) -> str:
        """The added space keeps a final quote or backslash from joining the closing quote."""
        unbraced = source.replace("{{", "{").replace("}}", "}")
        return str(_parse_literal(f"{opening.replace('f', '')}{unbraced} {closing}"))[:-1]

    values = []
    for piece in pieces:
        if piece.node.type == "interpolation":
            values.append(_interpolation(piece))
        else:
            values.append(compute(unescape, piece, piece.text))
    return compute(_join, expr, *values)


def _interpolation(expr: Expr) -> Value:
    """The `{minute!s:>2}` of an f-string."""
    if any(child.type == "=" for child in expr.node.children):
        return expr.unknown()
    conversion = text(expr.node.child_by_field_name("type_conversion"))
    specifier = text(expr.node.child_by_field_name("format_specifier"))

    def formatted(value: object) -> str:
        refuse_wide_format(specifier)
        return ("{0" + conversion + specifier + "}").format(value)

    return compute(formatted, expr, operand(expr.field("expression")))


def _sequence(expr: Expr) -> Value:
    items: list[Expr] = []
    unknown_items, is_exact = None, True
    for item in expr.children():
        if item.node.type != "list_splat":
            items.append(item)
            continue
        spread = as_list(item.children()[0])
        items += spread.items
        unknown_items = unknown_items or spread.unknown_items
        is_exact = is_exact and spread.is_fully_known
    if len(items) > MAX_ITEMS:
        return too_large(expr)
    values = ListValue(tuple(items), unknown_items, is_exact)
    if expr.node.type == "set":
        return as_set(values)
    return values


def _comprehension(expr: Expr) -> Value:
    filters = comprehension_filters(expr.node)
    iterables = [field(clause, "right") for clause in children(expr.node) if clause.type == "for_in_clause"]
    outermost, inner = iterables[:1], iterables[1:]  # the first is the same in every iteration, so it is read once
    kept: list[tuple[Expr, bool]] = []  # each with whether it is certain
    unknown_items = first_unknown(as_list(expr.at(node)).unknown_items for node in outermost)
    for item in iterations(expr.field("body"), expr.node.parent):
        verdicts = [as_bool(item.at(condition).value) for condition in filters]
        unknown_items = unknown_items or first_unknown(as_list(item.at(node)).unknown_items for node in inner)
        if item.frame is expr.frame:  # it stands for the iterations that are not known
            unknown_items = unknown_items or expr.unknown()
        if False not in verdicts:
            kept.append((item, all(verdicts) and not unknown_items))
    if expr.node.type == "dictionary_comprehension":
        entries = tuple(DictEntry(pair.field("key"), pair.field("value"), is_certain) for pair, is_certain in kept)
        if unknown_items:
            return DictValue(entries, (UnreadPart(expr, unknown_items),))
        return DictValue(entries)
    values = ListValue(tuple(item for item, _ in kept), unknown_items, all(is_certain for _, is_certain in kept))
    if expr.node.type == "set_comprehension":
        return as_set(values)
    return values


def _subscript(expr: Expr) -> Value:
    return one_of((_item(container, expr) for container in alternatives(expr.field("value").value)), expr)


def _item(container: Value, expr: Expr) -> Value:
    index = expr.field("subscript")
    key = unwrap_enum(index.value)
    if container == ExternalName("os.environ"):
        return from_environment(quoted(expr.node), key if isinstance(key, str) else None)
    if isinstance(container, DictValue) and isinstance(key, Scalar):
        if container.may_have(key):
            return container.get(key)
        return expr.unknown("would fail")
    if isinstance(container, ListValue) and container.is_fully_known and isinstance(index.value, int):
        if -len(container.items) <= index.value < len(container.items):
            return container.items[index.value].value
        return expr.unknown("would fail")
    if isinstance(container, str):
        return compute(operator.getitem, expr, container, operand(index))
    unknown = first_unknown([container, index.value])
    if unknown:
        return derived_from(unknown, expr)
    return expr.unknown()


def _unary(expr: Expr) -> Value:
    if expr.field("operator").text == "-":
        return compute(operator.neg, expr, operand(expr.field("argument")))
    return expr.unknown()


def _not(expr: Expr) -> Value:
    value = expr.field("argument").value
    is_true = as_bool(value)
    if is_true is None:
        return as_unknown(value, expr)
    return not is_true


def _binary(expr: Expr) -> Value:
    return operate(expr.field("operator").text, expr.field("left"), expr.field("right"), expr)


def _comparison(expr: Expr) -> Value:
    sides = expr.children()
    if len(sides) != 2:  # a < b < c
        return expr.unknown()
    return operate(one_line(field(expr.node, "operators")), sides[0], sides[1], expr)


def _and_or(expr: Expr) -> Value:
    left = expr.field("left").value
    is_true = as_bool(left)
    if is_true is None:
        return one_of([left, expr.field("right").value], expr)
    is_or = expr.field("operator").text == "or"
    if is_true == is_or:  # it short-circuits
        return left
    return expr.field("right").value


def _conditional(expr: Expr) -> Value:
    if len(children(expr.node)) != 3:
        return expr.unknown()
    then, condition, otherwise = expr.children()
    is_true = as_bool(condition.value)
    if is_true:
        return then.value
    if is_true is False:
        return otherwise.value
    value = one_of([then.value, otherwise.value], expr)
    # In `5 if fast else 60`, the callers that pass `fast` decide the value.
    if isinstance(value, Unknown) and isinstance(condition.value, Unknown) and not value.needs:
        if condition.value.kind is UnknownKind.ENVIRONMENT:  # and in `5 if os.getenv("FAST") else 60`, the variable
            return replace(condition.value, options=value.options)
        return replace(value, needs=condition.value.needs)
    return value


EVALUATORS: dict[str, Callable[[Expr], Value]] = {
    "attribute": lambda expr: attribute(expr.field("object").value, expr.field("attribute").text, expr),
    "binary_operator": _binary,
    "boolean_operator": _and_or,
    "call": call_value,
    "comparison_operator": _comparison,
    "concatenated_string": lambda expr: compute(_join, expr, *map(operand, expr.children())),
    "conditional_expression": _conditional,
    "dictionary": lambda expr: entries_of(expr, children(expr.node)),
    "false": lambda expr: False,
    "float": _literal,
    "identifier": look_up,
    "integer": _integer,
    "lambda": Definition,
    "named_expression": lambda expr: expr.field("value").value,
    "none": lambda expr: None,
    "not_operator": _not,
    "parenthesized_expression": lambda expr: expr.children()[0].value,
    "string": _string,
    "subscript": _subscript,
    "true": lambda expr: True,
    "unary_operator": _unary,
    **dict.fromkeys(("list", "tuple", "set", "expression_list"), _sequence),
    **dict.fromkeys(COMPREHENSIONS, _comprehension),
}
