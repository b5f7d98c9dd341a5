"""Python's operators and pure functions, on the values that are known."""

import operator
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from cronctl.source.python.lang.values import (
    MAX_ITEMS,
    CallResult,
    Container,
    Definition,
    DictValue,
    EnumValue,
    Expr,
    ListValue,
    Scalar,
    Value,
    alternatives,
    as_dict,
    as_scalar,
    first_unknown,
    one_of,
)
from cronctl.source.spec import Unknown, UnknownKind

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
MAX_NUMBER = 10**18
MAX_EXPONENT = 64
WIDE_FORMAT = re.compile(r"[%:][^\s}]{0,3}(?:\d{5}|\*|\{)")  # %99999d, %*d, {:{width}}


def operate(sign: str, left: Expr, right: Expr, at: Expr) -> Value:
    first, second = left.value, right.value
    if sign == "|" and any(isinstance(choice, DictValue) for choice in alternatives(first) + alternatives(second)):
        return as_dict(left).updated(as_dict(right))
    if sign == "+" and isinstance(first, ListValue) and isinstance(second, ListValue):
        if len(first.items) + len(second.items) > MAX_ITEMS:
            return too_large(at)
        is_exact = first.is_fully_known and second.is_exact
        return ListValue(first.items + second.items, first.unknown_items or second.unknown_items, is_exact)
    if sign == "+" and isinstance(second, ListValue) and isinstance(first, Unknown) and first.options:
        # `APPS += [...]`, after an earlier one under an `if`
        return one_of((operate(sign, left.with_value(choice), right, at) for choice in first.options), at)
    if sign in ("is", "is not") and second is None and _can_tell_from_none(first):
        return (first is None) == (sign == "is")
    if sign in ("in", "not in") and isinstance(second, DictValue):
        keys = tuple(entry.key for entry in second.entries)
        right = right.with_value(ListValue(keys, second.unknown_items, second.is_exact))
    if sign not in OPERATORS:
        return first_unknown([first, second]) or at.unknown()
    if sign in ("%", "in", "not in"):
        return compute(partial(_apply, sign), at, operand(left), operand_or_tuple(right))
    return compute(partial(_apply, sign), at, operand(left), operand(right))


def operand(expr: Expr) -> Scalar | Unknown:
    """What a member of an enum does in arithmetic or a format depends on its bases, so only its `.value` is used."""
    value = expr.value
    if isinstance(value, EnumValue):
        return expr.unknown()
    return as_scalar(value, expr)


def operand_or_tuple(expr: Expr) -> Scalar | tuple[Scalar, ...] | Unknown:
    value = expr.value
    if not isinstance(value, ListValue):
        return operand(expr)
    if not value.is_fully_known:
        return value.unknown_items or expr.unknown()
    items = [as_scalar(item.value, item) for item in value.items]
    return first_unknown(items) or tuple(item for item in items if isinstance(item, Scalar))


def compute(function: Callable[..., Any], at: Expr, *arguments: object, **keywords: object) -> Value:
    """Applies one of Python's own pure functions to known values."""
    unknown = first_unknown((*arguments, *keywords.values()))
    if unknown:
        return unknown
    try:
        result = function(*arguments, **keywords)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return at.unknown("would fail")
    if isinstance(result, list | tuple | range | str) and result[MAX_ITEMS:]:  # `len` fails on a huge range
        return too_large(at)
    if isinstance(result, int | float) and not abs(result) <= MAX_NUMBER:  # or it is NaN
        return too_large(at)
    if isinstance(result, list | tuple | range):
        return ListValue(tuple(map(at.with_value, result)))
    if isinstance(result, Scalar):
        return result
    return at.unknown()


def refuse_wide_format(template: object) -> None:
    if isinstance(template, str) and WIDE_FORMAT.search(template):
        raise OverflowError


def too_large(at: Expr) -> Unknown:
    return at.unknown("is too large to work out", UnknownKind.TOO_DEEP)


def _can_tell_from_none(value: Value) -> bool:
    """An instance of the project's or a known library's class is not None. What `re.match()` returns may be."""
    if isinstance(value, CallResult):
        return isinstance(value.callee, Definition) or value.package in value.at.program.libraries
    return isinstance(value, Scalar | Container | Definition | EnumValue)


def _apply(sign: str, left: Any, right: Any) -> Any:
    """Refuses what would take long to work out, before it starts."""
    if sign == "**" and abs(right) > MAX_EXPONENT:
        raise OverflowError
    if sign == "*":
        for string, count in ((left, right), (right, left)):
            if isinstance(string, str) and len(string) * count > MAX_ITEMS:
                raise OverflowError
    if sign == "%":
        refuse_wide_format(left)
    return OPERATORS[sign](left, right)
