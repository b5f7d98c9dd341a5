"""The value of each form of expression: literals, operators, calls and names."""

import re
from collections.abc import Callable
from dataclasses import replace

from tree_sitter import Node

from cronctl.source.spec import Unknown, UnknownKind, from_environment, telling_rank
from cronctl.source.typescript.lang import durations, operators
from cronctl.source.typescript.lang.evaluation import Evaluator, Forms
from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.settings import declared_default
from cronctl.source.typescript.lang.syntax import (
    FUNCTIONS,
    callee,
    children,
    excerpt,
    field,
    first_child,
    has_keyword,
    is_a,
    key_of,
    parent_of,
    receiver,
    text,
)
from cronctl.source.typescript.lang.values import (
    NOT_CONSTRUCTED,
    Declaration,
    Expression,
    External,
    Instance,
    Lazy,
    Module,
    Record,
    Value,
    array,
    by_default,
    computed,
    derived_from,
    or_null,
    with_default,
)

SETTING_GETTER = re.compile(r"(?i)[\w.]*(?:config|env)\w*\.get(?:OrThrow)?")  # this.configService.get
VALIDATED_VARIABLE = re.compile(r"(?:[\w.]*\.)?(?i:\w*env)(?:\(\))?\.[A-Z][A-Z\d_]*")  # env.SYNC_MS


# Literals and operators


def _string(evaluator: Evaluator, at: Expression) -> Value:
    data = at.file.data
    pieces: list[Value] = []
    start = at.node.start_byte + 1
    for part in at.node.named_children:
        if part.type == "template_substitution":
            pieces.append(operators.unescape(data[start : part.start_byte].decode(errors="replace")))
            pieces.append(evaluator.resolve(at.at(first_child(part))))
            start = part.end_byte
    pieces.append(operators.unescape(data[start : at.node.end_byte - 1].decode(errors="replace")))
    value = _compute(at, pieces, operators.join)
    if isinstance(value, Unknown):
        return replace(value, written="".join(map(_as_written, pieces)))
    return value


def _number(evaluator: Evaluator, at: Expression) -> Value:
    return _compute(at, [], lambda _: operators.number(text(at.node)))


def _unary(evaluator: Evaluator, at: Expression) -> Value:
    value = evaluator.resolve(at.field("argument"))
    return _compute(at, [value], lambda known: operators.unary(text(field(at.node, "operator")), *known))


def _binary(evaluator: Evaluator, at: Expression) -> Value:
    sign = text(field(at.node, "operator"))
    if sign in ("??", "||", "&&"):
        return _short_circuit(evaluator, at, sign)
    left = evaluator.resolve(at.field("left"))
    right = evaluator.resolve(at.field("right"))
    return _compute(at, [left, right], lambda known: operators.binary(sign, *known))


def _short_circuit(evaluator: Evaluator, at: Expression, sign: str) -> Value:
    left = evaluator.value(at.field("left"))
    test = evaluator.resolve(left)
    if not isinstance(test, Unknown):
        return left if operators.stops_at_left(sign, test) else evaluator.value(at.field("right"))
    usual = by_default(test)
    if not isinstance(usual, Unknown) and operators.stops_at_left(sign, usual):  # (process.env.N ?? 5) || 1
        return test
    if sign == "&&":
        return replace(test, default=None)
    right = evaluator.resolve(at.field("right"))  # process.env.AT ?? '0 3 * * *'
    if isinstance(right, Unknown) and not test.variable:  # options.at ?? process.env.AT
        test = replace(test, variable=right.variable)
    return with_default(test, right)


def _ternary(evaluator: Evaluator, at: Expression) -> Value:
    test = evaluator.resolve(at.field("condition"))
    if not isinstance(test, Unknown):
        return evaluator.value(at.field("consequence" if operators.is_true(test) else "alternative"))
    yes = evaluator.resolve(at.field("consequence"))
    no = evaluator.resolve(at.field("alternative"))
    if isinstance(yes, str | float) and repr(yes) == repr(no):
        return yes
    reason = f"it depends on {excerpt(field(at.node, 'condition'))}"
    unknown = Unknown(UnknownKind.CONDITIONAL, reason, test.variable, needs=test.needs)
    usual = by_default(test)
    if test.variable and not isinstance(usual, Unknown):  # process.env.FAST ? 5 : 60
        unknown = with_default(unknown, yes if operators.is_true(usual) else no)
    if yes is None or no is None:  # enabled ? new Queue('a') : null
        return or_null(unknown, yes or no)
    return unknown


# Arrays and objects


def _array(evaluator: Evaluator, at: Expression) -> Value:
    return evaluator.items(at, children(at.node))


def _object(evaluator: Evaluator, at: Expression) -> Value:
    fields: dict[str, Lazy] = {}
    rest = None
    for item in children(at.node):
        if item.type != "spread_element":
            key = _key(evaluator, at, item)
            if key is None:
                rest = computed(item)
            else:
                fields[key] = at.at(field(item, "value") or item)
            continue
        choices, unknown = evaluator.spread(at, item)
        any_key = unknown
        if choices:
            any_key = next((choice.rest for choice in choices if choice.rest), None)
        if any_key:  # in `{ at: '0 3 * * *', ...overrides }`, what came before is only a default
            fields = {key: replace(any_key, default=evaluator.value(value)) for key, value in fields.items()}
            rest = any_key
        for choice in choices:
            fields |= {key: unknown or value for key, value in choice.fields.items()}
    return Record(fields, rest, written_at=at)


def _key(evaluator: Evaluator, at: Expression, item: Node) -> str | None:
    key = field(item, "key") or field(item, "name")
    if is_a(key, "computed_property_name"):
        return operators.as_text(evaluator.resolve(at.at(first_child(key))))
    return key_of(item)


# Calls


def _new(evaluator: Evaluator, at: Expression) -> Value:
    cls = evaluator.value(at.at(callee(at.node)))
    if isinstance(cls, External | Declaration):
        return Instance(cls, evaluator.arguments(at), is_exact=True)
    return computed(at.node)


def _call(evaluator: Evaluator, at: Expression) -> Value:
    target = callee(at.node)
    arguments = evaluator.arguments(at)
    if text(target) in ("require", "import"):
        specifier = evaluator.resolve(arguments, "0")
        if isinstance(specifier, str):
            return _require(evaluator, at.file, specifier)
    if SETTING_GETTER.fullmatch(text(target)):
        key = evaluator.resolve(arguments, "0")
        if isinstance(key, str):
            setting = Unknown(UnknownKind.SETTING, f"`{key}` is read from the configuration", key)
            declared = evaluator.resolve(declared_default(evaluator.program, at.file, key))
            return with_default(setting, evaluator.resolve(arguments, "1") if declared is None else declared)
    function = evaluator.value(at.at(target))
    if isinstance(function, Declaration) and function.node.type in FUNCTIONS:
        return evaluator.return_value(function, arguments)
    if isinstance(function, External) and not function.package:
        return _platform_call(evaluator, at, ".".join(function.names), arguments)
    if isinstance(function, External) and function.package in durations.PACKAGES:
        given = evaluator.resolve(arguments, "0")
        return _compute(at, [given], lambda known: durations.milliseconds(function, *known))
    return _array_method(evaluator, at, text(field(target, "property")), arguments)


def _require(evaluator: Evaluator, file: File, specifier: str) -> Value:
    module = evaluator.program.module(file.path, specifier)
    if isinstance(module, Module):
        whole = evaluator.program.exported(module.path, "=")
        if isinstance(whole, Binding):
            return evaluator.value_of(whole)
    return module


def _array_method(evaluator: Evaluator, at: Expression, method: str, arguments: Record) -> Value:
    if method not in ("join", "filter"):
        return computed(at.node)
    items = evaluator.resolve(at.at(receiver(at.node)))
    if not isinstance(items, Record) or not items.is_array:
        return computed(at.node)
    if method == "filter":
        return array([], computed(at.node), items.items)
    values = [evaluator.resolve(item) for item in items.fields.values()]
    separator = evaluator.resolve(arguments.fields.get("0", ","))
    if not isinstance(separator, str):
        return _compute(at, [separator], lambda _: None)
    if items.rest:
        return derived_from(items.rest)
    return _compute(at, values, lambda known: operators.join(known, separator))


def _platform_call(evaluator: Evaluator, at: Expression, name: str, arguments: Record) -> Value:
    if name == "Object.freeze":
        return evaluator.get(arguments, "0")
    values = [evaluator.resolve(item) for item in arguments.fields.values()]
    first = next(iter(values), None)
    if isinstance(first, Record) and not first.rest:
        if name == "Object.values":
            return array(list(first.fields.values()))
        if name == "Object.entries":
            return array([array([key, value]) for key, value in first.fields.items()])
    if arguments.rest:
        return derived_from(arguments.rest)
    return _compute(at, values, lambda known: operators.builtin(name, known))


# Names and members


def _name(evaluator: Evaluator, at: Expression) -> Value:
    binding = at.file.lookup(at.node)
    if binding is None:
        return External("", (text(at.node),))
    return evaluator.value_of(binding, at.frames)


def _member_expression(evaluator: Evaluator, at: Expression) -> Value:
    key: Value = text(field(at.node, "property"))
    if at.field("index"):
        key = evaluator.resolve(at.field("index"))
    name = operators.as_text(key)
    if name is None:
        return _compute(at, [key], lambda _: None)
    owner = evaluator.value(at.field("object"))
    if isinstance(owner, Unknown) and not owner.needs and VALIDATED_VARIABLE.fullmatch(text(at.node)):
        default = evaluator.resolve(declared_default(evaluator.program, at.file, name))
        return with_default(from_environment(f"`{name}`", name), default)
    return evaluator.member(owner, name, at)


def _this(evaluator: Evaluator, at: Expression) -> Value:
    for outer in at.file.ancestors(at.node):
        cls = parent_of(outer.parent)
        if cls and is_a(outer.parent, "class_body"):
            if has_keyword(outer, "static"):
                return Declaration(at.file, cls)
            if cls.id in at.frames:
                instance = evaluator.value(at.frames[cls.id].fields["0"])
                if isinstance(instance, Instance):
                    return instance._replace(frames=at.frames)
            return Instance(Declaration(at.file, cls), NOT_CONSTRUCTED, frames=at.frames)
        if outer.type in FUNCTIONS and outer.type != "arrow_function":
            break
    return Unknown(UnknownKind.COMPUTED, "`this` is given at run time")


def _compute(at: Expression, operands: list[Value], operation: Callable[[list[Value]], Value]) -> Value:
    """The operation's result, unless an operand is unknown or the operation cannot be sure."""
    unknowns = [operand for operand in operands if isinstance(operand, Unknown)]
    if not unknowns:
        value = operation(operands)
        return computed(at.node) if value is None else value
    unknown = derived_from(max(unknowns, key=telling_rank))
    defaults = [by_default(operand) for operand in operands]
    if any(isinstance(default, Unknown) for default in defaults):
        return unknown
    return with_default(unknown, operation(defaults))


def _as_written(piece: Value) -> str:
    """One part of a template."""
    if isinstance(piece, Unknown):
        return f"${{{piece.written or piece.variable or '?'}}}"
    return operators.as_text(piece) or ""


FORMS: Forms = {
    "array": _array,
    "binary_expression": _binary,
    "call_expression": _call,
    "identifier": _name,
    "member_expression": _member_expression,
    "new_expression": _new,
    "number": _number,
    "object": _object,
    "shorthand_property_identifier": _name,
    "shorthand_property_identifier_pattern": _name,
    "string": _string,
    "subscript_expression": _member_expression,
    "template_string": _string,
    "ternary_expression": _ternary,
    "this": _this,
    "type_identifier": _name,
    "unary_expression": _unary,
}
