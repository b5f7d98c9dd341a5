"""What a call returns: the project's own functions are followed, and a few of Python's are applied."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from tree_sitter import Node

from cronctl.source.python.lang.arguments import arguments_of, bind, dict_from
from cronctl.source.python.lang.environment import read_variable, reads_environment
from cronctl.source.python.lang.flow import has_run
from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.operators import compute, operand, operand_or_tuple, refuse_wide_format
from cronctl.source.python.lang.program import OutOfSteps
from cronctl.source.python.lang.syntax import always_exits, children, decorator_names, descendants_in_scope, field
from cronctl.source.python.lang.values import (
    Arguments,
    BuiltinMethod,
    CallResult,
    Definition,
    DictValue,
    Expr,
    ExternalName,
    Frame,
    ListValue,
    Scalar,
    Value,
    as_list,
    as_scalar,
    as_set,
    derived_from,
    first_unknown,
    non_null_alternatives,
    one_of,
    unwrap_enum,
)
from cronctl.source.spec import Unknown, UnknownKind

MAX_CALL_DEPTH = 5
MAX_STEPS = 1_500
TRANSPARENT_DECORATORS = {"cache", "cached_property", "classmethod", "lru_cache", "property", "staticmethod"}
PURE_FUNCTIONS: dict[str, Callable[..., Any]] = {
    f"builtins.{function.__name__}": function for function in (abs, bool, float, int, len, max, min, range, round, str)
}
PURE_METHODS = {"format", "join", "lower", "replace", "split", "strip", "total_seconds", "upper"}


def callee_and_arguments(call: Expr) -> tuple[Value, Arguments]:
    """What is called, and with what, seen through `functools.partial`. A bare decorator is a call with nothing."""
    if call.node.type != "call":
        return _unwrap_partial(call.value, Arguments())
    return _unwrap_partial(call.field("function").value, arguments_of(call))


def call_value(call: Expr) -> Value:
    callee, arguments = callee_and_arguments(call)
    if isinstance(callee, Unknown) and callee.options:
        calls = (_unwrap_partial(choice, arguments) for choice in non_null_alternatives(callee))
        return one_of((_result(choice, given, call) for choice, given in calls), call)
    return _result(callee, arguments, call)


def return_value(function: Definition, arguments: Arguments, call: Expr) -> Value:
    """Calls that branch into more calls grow exponentially, so the outermost one has a budget for the rest."""
    program = call.program
    if program.steps_left is not None:
        return _follow(function, arguments, call)
    program.steps_left = MAX_STEPS
    try:
        return _follow(function, arguments, call)
    except OutOfSteps:
        return call.unknown("takes too long to work out", UnknownKind.TOO_DEEP)
    finally:
        program.steps_left = None


def _unwrap_partial(callee: Value, arguments: Arguments) -> tuple[Value, Arguments]:
    if isinstance(callee, CallResult) and callee.made_by == "functools.partial" and callee.arguments.positional.items:
        function, *fixed = callee.arguments.positional.items
        positional = ListValue(tuple(fixed), callee.arguments.positional.unknown_items)
        earlier = Arguments(positional, callee.arguments.keywords)
        return _unwrap_partial(function.value, earlier.followed_by(arguments))
    return callee, arguments


def _result(callee: Value, arguments: Arguments, call: Expr) -> Value:
    if reads_environment(callee):
        return read_variable(callee, arguments, call)
    match callee:
        case Definition(is_class=False):
            return return_value(callee, arguments, call)
        case Definition():
            return CallResult(callee, arguments, call)
        case ExternalName(name) if name.endswith(".timedelta"):  # it is often imported from a library that imports it
            return _apply(timedelta, arguments, call, _scalar)
        case ExternalName("builtins.len" | "builtins.min" | "builtins.max" as name):
            return _apply(PURE_FUNCTIONS[name], arguments, call, operand_or_tuple)
        case ExternalName("builtins.str"):
            return _apply(str, arguments, call, operand)
        case ExternalName(name) if name in PURE_FUNCTIONS:
            return _apply(PURE_FUNCTIONS[name], arguments, call, _scalar)
        case ExternalName("builtins.isinstance") if arguments.get("class_or_tuple", 1) == ExternalName(
            "datetime.timedelta"
        ):
            return compute(lambda value: isinstance(value, timedelta), call, as_scalar(arguments.get("obj", 0), call))
        case ExternalName(name) if name.endswith(call.program.known(name).pair_makers):
            return ListValue((call.with_value(CallResult(callee, arguments, call)), call.with_value(call.unknown())))
        case ExternalName(name):
            return _container_function(name, arguments, call) or CallResult(callee, arguments, call)
        case BuiltinMethod():
            return _method_result(callee, arguments, call)
        case Unknown():
            return derived_from(callee, call)
    return call.unknown()


def _follow(function: Definition, arguments: Arguments, call: Expr) -> Value:
    node = function.at.node
    if call.frame.call_depth >= MAX_CALL_DEPTH or not decorator_names(node) <= TRANSPARENT_DECORATORS:
        return call.unknown()
    frame = bind(function, arguments, call)
    if not frame:
        return call.unknown()
    if node.type == "lambda":
        return frame.at(field(node, "body")).value
    values = _returned_values(function, frame)
    if values == [None]:  # it is called for its effect, or is a stub that subclasses override
        return call.unknown()
    value = one_of(values, call)
    if isinstance(value, Unknown):
        return replace(derived_from(value, call), options=value.options)
    return value


def _returned_values(function: Definition, frame: Frame) -> list[Value]:
    """The value of each `return` that this call may reach. A generator has none."""
    exits = _exits(function)
    if any(node.type == "yield" for node in exits):
        return []
    values: list[Value] = []
    for statement in exits:
        is_reached = has_run(frame.at(statement), function.at.node)
        if is_reached is False:
            continue
        returned = children(statement)
        values.append(frame.at(returned[0]).value if returned else None)
        if is_reached:
            return values
    if not always_exits(field(function.at.node, "body")):
        values.append(None)
    return values


@memoized
def _exits(function: Definition) -> list[Node]:
    return list(descendants_in_scope(field(function.at.node, "body"), "return_statement", "yield"))


def _scalar(argument: Expr) -> Scalar | Unknown:
    return as_scalar(argument.value, argument)


def _apply(function: Callable[..., Any], arguments: Arguments, call: Expr, read: Callable[[Expr], object]) -> Value:
    """`read` turns an argument into what the real function is given."""
    unknown = first_unknown([arguments.positional.unknown_items, arguments.keywords.unknown_keys])
    if unknown:
        return unknown
    keywords = {str(key): read(value) for key, value in arguments.keywords.by_key.items()}
    return compute(function, call, *map(read, arguments.positional.items), **keywords)


def _container_function(name: str, arguments: Arguments, call: Expr) -> Value:
    """The result of the functions that only pass a container, or a value, along. None for any other."""
    given = arguments.positional.items
    match name:
        case "builtins.dict" | "collections.OrderedDict":
            return dict_from(arguments, call)
        case "builtins.list" | "builtins.tuple" | "builtins.set" | "builtins.frozenset" if not given:
            return ListValue(unknown_items=arguments.positional.unknown_items)
        case "builtins.list" | "builtins.tuple":
            return as_list(given[0])
        case "builtins.set" | "builtins.frozenset":
            return as_set(as_list(given[0]))
        case "builtins.sorted" if given:
            return replace(as_list(given[0]), is_exact=False)
        case "builtins.enumerate" if given:
            return _enumerated(as_list(given[0]), arguments.get("start", 1) or 0, call)
        case "builtins.zip" if given and not arguments.positional.unknown_items:
            columns = [as_list(expr) for expr in given]
            if all(column.is_fully_known for column in columns):
                return ListValue(_zipped([column.items for column in columns], call))
        case "copy.copy" | "copy.deepcopy" | "typing.cast" | "types.MappingProxyType" if given:
            return given[-1].value
    return None


def _enumerated(values: ListValue, start: Value, call: Expr) -> ListValue | None:
    if not isinstance(start, int):
        return None
    numbers = [call.with_value(start + index) for index in range(len(values.items))]
    if not values.is_exact:
        numbers = [call.with_value(call.unknown())] * len(numbers)
    return replace(values, items=_zipped([numbers, values.items], call))


def _zipped(columns: list[Sequence[Expr]], call: Expr) -> tuple[Expr, ...]:
    return tuple(call.with_value(ListValue(row)) for row in zip(*columns, strict=False))


def _method_result(method: BuiltinMethod, arguments: Arguments, call: Expr) -> Value:
    owner, given = method.owner, arguments.positional.items
    if method.name == "copy":
        return owner
    if isinstance(owner, DictValue) and method.name in ("keys", "values", "items"):
        return _dict_view(owner, method.name, call)
    if isinstance(owner, DictValue) and method.name in ("get", "pop") and given:
        key = unwrap_enum(given[0].value)
        if isinstance(key, Scalar) and owner.may_have(key):
            return owner.get(key)
        if isinstance(key, Scalar):
            return arguments.get("default", 1)
    if isinstance(owner, Scalar) and method.name in PURE_METHODS:

        def real_method(*positional: object, **keywords: object) -> object:
            if method.name == "format":
                refuse_wide_format(owner)
            return getattr(owner, method.name)(*positional, **keywords)

        return _apply(real_method, arguments, call, operand_or_tuple)
    return first_unknown(expr.value for expr in given) or call.unknown()


def _dict_view(owner: DictValue, view: str, call: Expr) -> ListValue:
    if view == "keys":
        items = [key for key, _ in owner.pairs]
    elif view == "values":
        items = [value for _, value in owner.pairs]
    else:
        items = [call.with_value(ListValue(pair)) for pair in owner.pairs]
    return ListValue(tuple(items), owner.unknown_keys, owner.is_exact)
