"""What a call returns: the project's own functions are followed, and a few of Python's are applied."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from cronctl.source.python import environment
from cronctl.source.python.arguments import arguments_of, bind, dict_of
from cronctl.source.python.flow import as_set, iterated, runs
from cronctl.source.python.modules import OutOfSteps
from cronctl.source.python.operators import compute, literal, operand, refuse_wide
from cronctl.source.python.syntax import always_leaves, decorators, last_name, part, parts, within_scope
from cronctl.source.python.values import (
    Arguments,
    Definition,
    Expr,
    External,
    Items,
    Made,
    Method,
    Scalar,
    Table,
    Unknown,
    Value,
    as_scalar,
    either,
    first_unknown,
    plain,
)

MAX_CALL_DEPTH = 5
MAX_STEPS = 1_500
TRANSPARENT_DECORATORS = {"cache", "cached_property", "classmethod", "lru_cache", "property", "staticmethod"}
PURE: dict[str, Callable[..., Any]] = {
    f"builtins.{function.__name__}": function for function in (abs, bool, float, int, len, max, min, range, round, str)
}
SEQUENCES = {f"builtins.{function.__name__}" for function in (enumerate, frozenset, list, set, sorted, tuple, zip)}
PURE_METHODS = {"format", "join", "lower", "replace", "split", "strip", "total_seconds", "upper"}


def callee_and_arguments(call: Expr) -> tuple[Value, Arguments]:
    """What is called, and with what, seen through `functools.partial`."""
    if call.node.type != "call":
        return _unwrap(call.value, Arguments())
    return _unwrap(call.part("function").value, arguments_of(call))


def _unwrap(callee: Value, arguments: Arguments) -> tuple[Value, Arguments]:
    if isinstance(callee, Made) and callee.maker == "functools.partial" and callee.arguments.positional.known:
        fixed = callee.arguments.positional
        earlier = Arguments(Items(fixed.known[1:], fixed.gap), callee.arguments.keywords)
        return _unwrap(fixed.known[0].value, earlier.then(arguments))
    return callee, arguments


def result(call: Expr) -> Value:
    callee, arguments = callee_and_arguments(call)
    if isinstance(callee, Unknown) and callee.options:
        return either((_result(*_unwrap(one, arguments), call) for one in callee.options if one is not None), call)
    return _result(callee, arguments, call)


def _result(callee: Value, arguments: Arguments, call: Expr) -> Value:
    match callee:
        case Definition(is_class=False):
            return returned(callee, arguments, call)
        case _ if environment.is_reader(callee):
            return environment.variable(callee, arguments, call)
        case External(name) if name.endswith(".timedelta"):  # it is often imported from a library that imports it
            return _apply(timedelta, arguments, call)
        case External(name) if name in PURE:
            return _apply(PURE[name], arguments, call, whole=name.endswith((".len", ".min", ".max")))
        case External():
            return _container(callee.name, arguments, call) or Made(callee, arguments, call)
        case Method():
            return _of_method(callee, arguments, call)
        case Definition():
            return Made(callee, arguments, call)
    return callee.beyond(call) if isinstance(callee, Unknown) else call.unknown()


def returned(function: Definition, arguments: Arguments, call: Expr) -> Value:
    """Calls that branch into more calls grow exponentially, so the outermost one has an allowance for the rest."""
    project = call.module.project
    if project.steps_left is not None:
        return _returned(function, arguments, call)
    project.steps_left = MAX_STEPS
    try:
        return _returned(function, arguments, call)
    except OutOfSteps:
        return call.unknown("takes too long to work out")
    finally:
        project.steps_left = None


def _returned(function: Definition, arguments: Arguments, call: Expr) -> Value:
    node = function.at.node
    is_followed = call.frame.calls < MAX_CALL_DEPTH and set(map(last_name, decorators(node))) <= TRANSPARENT_DECORATORS
    frame = bind(function, arguments, call) if is_followed else None
    if not frame:
        return call.unknown()
    body = part(node, "body")
    if node.type == "lambda":
        return frame.at(body).value
    values: list[Value] = []
    for exit in call.module.project.once(_exits, function.at):
        if exit.node.type == "yield":
            return call.unknown()
        if (certain := runs(frame.at(exit.node), node)) is not False:
            values.append(frame.at(parts(exit.node)[0]).value if parts(exit.node) else None)
            if certain:
                break
    else:
        values += [] if always_leaves(body) else [None]
    value = either(values, call) if values != [None] else call.unknown()
    return replace(value.beyond(call), options=value.options) if isinstance(value, Unknown) else value


def _exits(function: Expr) -> list[Expr]:
    found = within_scope(part(function.node, "body"), "return_statement", "yield")
    return sorted(map(function.at, found), key=lambda exit: exit.node.type != "yield")


def _apply(function: Callable[..., Any], arguments: Arguments, call: Expr, *, whole: bool = False) -> Value:
    if gap := first_unknown([arguments.positional.gap, arguments.keywords.doubt]):
        return gap
    read = literal if whole else operand if function is str else lambda expr: as_scalar(expr.value, expr)
    keywords = {str(key): read(value) for key, value in arguments.keywords.by_key.items()}
    return compute(function, call, *map(read, arguments.positional.known), **keywords)


def _container(name: str, arguments: Arguments, call: Expr) -> Value:
    """The result of the functions that only pass a container, or a value, along. None for any other."""
    given = arguments.positional.known
    if name in ("builtins.dict", "collections.OrderedDict"):
        return dict_of(arguments)
    over = [iterated(expr) for expr in given] if name in SEQUENCES else []
    match name:
        case "builtins.list" | "builtins.tuple":
            return over[0] if over else Items()
        case "builtins.set" | "builtins.frozenset":
            return as_set(over[0]) if over else Items()
        case "builtins.sorted" if over:
            return replace(over[0], is_exact=False)
        case "builtins.enumerate" if over and isinstance(start := arguments.get("start", 1) or 0, int):
            numbers = range(start, start + len(over[0].known))
            counts = [call.holding(number if over[0].is_exact else call.unknown()) for number in numbers]
            return replace(over[0], known=_zipped([counts, over[0].known], call))
        case "builtins.zip" if over and not arguments.positional.gap and all(o.is_exact and not o.gap for o in over):
            return Items(_zipped([items.known for items in over], call))
        case "copy.copy" | "copy.deepcopy" | "typing.cast" | "types.MappingProxyType" if given:
            return given[-1].value
    return None


def _zipped(columns: list[Sequence[Expr]], call: Expr) -> tuple[Expr, ...]:
    return tuple(call.holding(Items(row)) for row in zip(*columns, strict=False))


def _of_method(method: Method, arguments: Arguments, call: Expr) -> Value:
    owner, given = method.owner, arguments.positional.known
    if isinstance(owner, Table):
        if method.name in ("get", "pop") and given and isinstance(key := plain(given[0].value), Scalar):
            return owner.get(key) if key in owner.by_key or owner.doubt else arguments.get("default", 1)
        views = {"keys": 0, "values": 1}
        if method.name == "items" or method.name in views:
            items = [
                pair[views[method.name]] if method.name in views else call.holding(Items(pair)) for pair in owner.pairs
            ]
            return Items(tuple(items), owner.doubt, all(entry.certain for entry in owner.entries))
    if method.name == "copy":
        return owner
    if isinstance(owner, Scalar) and method.name in PURE_METHODS:

        def apply(*positional: object, **keywords: object) -> object:
            if method.name == "format":
                refuse_wide(owner)
            return getattr(owner, method.name)(*positional, **keywords)

        return _apply(apply, arguments, call, whole=True)
    return first_unknown(expr.value for expr in given) or call.unknown()
