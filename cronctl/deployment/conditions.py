"""What an expression of JavaScript or Python, such as a job's condition, comes to in one process's environment."""

import ast
import re
from collections.abc import Callable
from typing import Any

from cronctl.formats.variables import Variables

# JavaScript's simple tests are Python's once these are replaced. String literals come first, and are kept.
TOKEN = re.compile(r"""'[^']*'|"[^"]*"|===|!==|!=|&&|\|\||\?\?|\?\.|!""")
AS_PYTHON = {"===": "==", "!==": "!=", "&&": " and ", "||": " or ", "??": " or ", "?.": ".", "!": " not "}
CONSTANTS = {"true": True, "false": False, "undefined": None, "null": None, "__name__": "__main__"}
ENVIRONMENTS = ("process.env", "os.environ", "environ")
GETTERS = ("os.getenv", "getenv", "os.environ.get", "environ.get")
NEST_SETTING = re.compile(r"this\.config(?:Service)?\.get(?:OrThrow)?")
METHODS: dict[str, Callable[[str], str]] = {
    "lower": str.lower,
    "toLowerCase": str.lower,
    "upper": str.upper,
    "strip": str.strip,
    "trim": str.strip,
}


class _NotKnown(Exception):
    pass


def holds(condition: str, variables: Variables) -> bool | None:
    """None unless environment variables alone decide it."""
    return _truth(_parse(condition), variables)


def text_of(expression: str, variables: Variables) -> str | None:
    """For `process.env.INSTANCES || 1` or `int(os.getenv("WORKERS", 2))`. Empty where it is unset, None if unknown."""
    try:
        value = _value(_parse(expression), variables)
    except _NotKnown:
        return None
    return "" if value is None else str(value)


def _parse(expression: str) -> ast.expr:
    source = TOKEN.sub(lambda token: AS_PYTHON.get(token[0], token[0]), expression.replace("<string>(", "("))
    try:
        return ast.parse(f"({source.strip()})", mode="eval").body
    except (SyntaxError, ValueError):
        return ast.Name("unknown")


def _truth(node: ast.expr, variables: Variables) -> bool | None:
    if isinstance(node, ast.BoolOp):
        deciding = isinstance(node.op, ast.Or)
        truths = [_truth(value, variables) for value in node.values]
        if deciding in truths:
            return deciding
        return None if None in truths else not deciding
    try:
        return bool(_value(node, variables))
    except _NotKnown:
        return None


def _value(node: ast.expr, variables: Variables) -> Any:
    def value(part: ast.expr) -> Any:
        return _value(part, variables)

    def variable(name: str, default: object = None) -> object:
        found = variables(name)
        if found and found.unknown:
            raise _NotKnown
        if not found or found.value is None:
            return default
        return found.value

    match node:
        case ast.Constant(constant):
            return constant
        case ast.Name(name) if name in CONSTANTS:
            return CONSTANTS[name]
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            return list(map(value, items))
        case ast.UnaryOp(ast.Not(), operand) if _truth(operand, variables) is not None:
            return not _truth(operand, variables)
        case ast.BoolOp(ast.Or(), [left, right]):  # process.env.ROLE ?? 'all'
            return value(left) or value(right)
        case ast.Compare(ast.Call(function, [ast.Constant(str(name))]), [ast.Eq() | ast.NotEq() as test], [right]) if (
            NEST_SETTING.fullmatch(ast.unparse(function))
        ):
            # Its schema may supply a default, or turn the text into a boolean.
            if variable(name) is not None and isinstance(value(right), str):
                return (variable(name) == value(right)) == isinstance(test, ast.Eq)
        case ast.Compare(left, [ast.Eq() | ast.Is()], [right]):
            return value(left) == value(right)
        case ast.Compare(left, [ast.NotEq() | ast.IsNot()], [right]):
            return value(left) != value(right)
        case ast.Compare(left, [ast.In() | ast.NotIn() as test], [ast.Tuple() | ast.List() | ast.Set() as right]):
            return (value(left) in value(right)) == isinstance(test, ast.In)
        case ast.Attribute(owner, name) | ast.Subscript(owner, ast.Constant(str(name))):
            if ast.unparse(owner) in ENVIRONMENTS:
                return variable(name)
        case ast.Call(function, [ast.Constant(str(name)), *default], []) if ast.unparse(function) in GETTERS:
            return variable(name, *map(value, default[:1]))
        case ast.Call(ast.Name("int" | "Number" | "parseInt"), [number]) if str(value(number)).isdecimal():
            return int(value(number))
        case ast.Call(ast.Attribute(owner, method), []) if method in METHODS:
            text = value(owner)
            return METHODS[method](text) if isinstance(text, str) else None
    raise _NotKnown
