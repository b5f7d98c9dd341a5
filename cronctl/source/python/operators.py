"""Python's operators, on the values that are known."""

import operator
import re
from collections.abc import Callable
from typing import Any

from cronctl.source.python.arguments import as_table
from cronctl.source.python.values import (
    MAX_ITEMS,
    Definition,
    Expr,
    Items,
    Made,
    Member,
    Scalar,
    Table,
    Unknown,
    Value,
    as_scalar,
    as_unknown,
    first_unknown,
    options,
)

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, container: item in container,
    "not in": lambda item, container: item not in container,
}
LARGEST = 10**18
WIDE_FORMAT = re.compile(r"[%:][^\s}]{0,3}(?:\d{5}|\*|\{)")


def operate(sign: str, left: Expr, right: Expr, at: Expr) -> Value:
    first, second = left.value, right.value
    if sign == "|" and any(isinstance(choice, Table) for value in (first, second) for choice in options(value)):
        return as_table(left).updated(as_table(right))
    if sign == "+" and isinstance(first, Items) and isinstance(second, Items):
        is_exact = first.is_exact and second.is_exact and not first.gap
        fits = len(first.known) + len(second.known) <= MAX_ITEMS
        return Items(first.known + second.known, first.gap or second.gap, is_exact) if fits else _too_large(at)
    if sign in ("is", "is not") and second is None and isinstance(first, Scalar | Items | Table | Definition | Member):
        return (first is None) == (sign == "is")
    if sign in ("is", "is not") and second is None and isinstance(first, Made) and _is_instance(first):
        return sign == "is not"
    if sign in ("in", "not in") and isinstance(second, Table):
        certain = all(entry.certain for entry in second.entries)
        keys = Items(tuple(entry.key for entry in second.entries), second.gap, certain)
        right = right.holding(keys)
    if sign not in OPERATORS:
        return first_unknown([first, second]) or at.unknown()
    may_be_items = sign in ("%", "in", "not in")
    return compute(_bounded(sign), at, operand(left), literal(right) if may_be_items else operand(right))


def _is_instance(made: Made) -> bool:
    return isinstance(made.callee, Definition) or made.maker.startswith(("celery.", "apscheduler.", "huey."))


def operand(expr: Expr) -> Scalar | Unknown:
    """What a member of an enum does in arithmetic or a format depends on its bases, so only its `.value` is used."""
    value = expr.value
    return expr.unknown() if isinstance(value, Member) else as_scalar(value, expr)


def literal(expr: Expr) -> Scalar | tuple[Scalar, ...] | Unknown:
    """A scalar, or a sequence of them as a tuple."""
    value = expr.value
    if not isinstance(value, Items):
        return operand(expr)
    if value.gap or not value.is_exact:
        return value.gap or expr.unknown()
    items = [as_scalar(item.value, item) for item in value.known]
    return first_unknown(items) or tuple(item for item in items if isinstance(item, Scalar))


def compute(function: Callable[..., Any], at: Expr, *arguments: object, **keywords: object) -> Value:
    """Applies one of Python's own pure functions to known values."""
    if unknown := first_unknown((*arguments, *keywords.values())):
        return unknown
    try:
        result = function(*arguments, **keywords)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return at.unknown("would fail")
    if isinstance(result, list | tuple | range):
        return Items(tuple(map(at.holding, result))) if not result[MAX_ITEMS:] else _too_large(at)
    if isinstance(result, str) and len(result) > MAX_ITEMS:
        return _too_large(at)
    if isinstance(result, int | float) and not abs(result) <= LARGEST:
        return _too_large(at)
    return result if isinstance(result, Scalar) else as_unknown(None, at)


def refuse_wide(template: object) -> None:
    if isinstance(template, str) and WIDE_FORMAT.search(template):
        raise OverflowError


def _bounded(sign: str) -> Callable[[Any, Any], Any]:
    """Refuses what would take long to work out, before it starts."""

    def apply(left: Any, right: Any) -> Any:
        sizes = [len(side) if isinstance(side, str) else side for side in (left, right)]
        if sign == "**" and abs(right) > 64:
            raise OverflowError
        if sign == "*" and str in (type(left), type(right)) and sizes[0] * sizes[1] > MAX_ITEMS:
            raise OverflowError
        if sign == "%":
            refuse_wide(left)
        return OPERATORS[sign](left, right)

    return apply


def _too_large(at: Expr) -> Unknown:
    return at.unknown("is too large to work out")
