"""JavaScript's literals and operators, on values that are known. Each gives None where it cannot be sure."""

import math
import operator
import re
from collections.abc import Callable
from typing import Any

from cronctl.source.typescript.lang.values import Value

MAX_TEXT = 10_000
ESCAPE = re.compile(r"\\(?:u\{([\da-fA-F]{1,5})\}|u([\da-fA-F]{4})|x([\da-fA-F]{2})|\r?\n|(.))")
ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0"}
ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": math.fmod,
    "**": math.pow,
}
ORDER: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
NUMERIC: dict[str, Callable[..., float]] = {
    "Math.floor": math.floor,
    "Math.ceil": math.ceil,
    "Math.round": lambda number: math.floor(number + 0.5),
    "Math.min": lambda *numbers: min(numbers),
    "Math.max": lambda *numbers: max(numbers),
    "Number": float,
}
PARSERS = {"Number", "parseInt", "parseFloat", "Number.parseInt", "Number.parseFloat"}


def number(written: str) -> float | None:
    if written[:2].lower() in ("0x", "0o", "0b"):
        return _finite(lambda: int(written, 0))
    return _finite(lambda: float(written))


def unescape(written: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = match[1] or match[2] or match[3]
        if code:
            return chr(int(code, 16))
        return ESCAPED.get(match[4], match[4] or "")

    # The round trip joins two escaped surrogates into one character.
    return ESCAPE.sub(character, written).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def as_text(value: Value) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and (value == 0 or 1e-4 <= abs(value) < 2**53):  # beyond, Python spells it otherwise
        return repr(value + 0.0).removesuffix(".0")  # adding zero turns -0 into 0
    return None


def join(values: list[Value], separator: str = "") -> str | None:
    texts = []
    for value in values:
        written = as_text(value)
        if written is None:
            return None
        texts.append(written)
    if sum(map(len, texts)) > MAX_TEXT:
        return None
    return separator.join(texts)


def is_true(value: Value) -> bool:
    is_object = not isinstance(value, str | float | bool | None)
    return is_object or bool(value)


def stops_at_left(sign: str, left: Value) -> bool:
    """Whether `??`, `||` or `&&` gives its left side."""
    if sign == "??":
        return left is not None
    return is_true(left) == (sign == "||")


def binary(sign: str, left: Value, right: Value) -> Value:
    if sign == "+" and (isinstance(left, str) or isinstance(right, str)):
        return join([left, right])
    if isinstance(left, float) and isinstance(right, float):
        if sign in ARITHMETIC:
            return _finite(lambda: ARITHMETIC[sign](left, right))
        if sign in ORDER:
            return ORDER[sign](left, right)
    if sign in ("===", "!==", "==", "!=") and left is None and isinstance(right, str):  # an unset variable
        return sign.startswith("!")
    if sign in ("===", "!==", "==", "!=") and all(isinstance(side, str | float | bool) for side in (left, right)):
        same_type = type(left) is type(right)
        if sign in ("==", "!=") and not same_type:  # '1' == 1
            return None
        is_equal = same_type and left == right
        return is_equal == sign.startswith("=")
    return None


def unary(sign: str, value: Value) -> Value:
    if sign == "!":
        return not is_true(value)
    if sign == "typeof":
        return {str: "string", float: "number", bool: "boolean"}.get(type(value))
    if sign == "-" and isinstance(value, float):
        return -value
    if sign == "+" and isinstance(value, float):
        return value
    return None


def builtin(name: str, arguments: list[Value]) -> Value:
    if name == "String" and arguments:
        return as_text(arguments[0])
    if name in PARSERS and arguments[1:] in ([], [10.0]):
        digits = as_text(next(iter(arguments), None)) or ""
        if digits.isascii() and digits.isdecimal():  # parseInt('60', 10)
            return _finite(lambda: digits)
    if name in NUMERIC and all(isinstance(argument, float) for argument in arguments):
        return _finite(lambda: NUMERIC[name](*arguments))
    return None


def _finite(compute: Callable[[], Any]) -> float | None:
    try:
        result = float(compute())
    except (ArithmeticError, TypeError, ValueError):
        return None
    if not math.isfinite(result):
        return None
    return result
