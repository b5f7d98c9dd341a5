"""The value behind a name: a constant, an enum, an import, a parameter, or a variable that is written once."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tree_sitter import Node

from cronctl.source.typescript.lang.scopes import BLOCKS, Binding, File
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    called_name,
    callee,
    children,
    decorators_of,
    field,
    name_of,
    offsets,
    text,
)
from cronctl.source.typescript.lang.values import (
    Declaration,
    Expression,
    External,
    Frames,
    Instance,
    Lazy,
    Record,
    Unknown,
    Value,
    array,
    plain,
)

if TYPE_CHECKING:
    from cronctl.source.typescript.lang.evaluation import Evaluator

ASSIGNED = re.compile(rb"\s*(?:(?:[-+*/%]|\?\?|\|\||&&)?=(?![=>])|\+\+|--)")
CHANGED = re.compile(rb"(?:\.[\w$]+|\[[^\]\n]*\])+" + ASSIGNED.pattern + rb"|\.(?:push|unshift|splice|pop|shift)\(")
CHANGES_ITS_ARGUMENT = re.compile(
    rb"\b(?:(?:assign|assignIn|merge)(?:With)?|extend|defaults(?:Deep)?|defineProperty|(?:_|Reflect)\.set)\(\s*\Z"
)
QUEUE = External("bullmq", ("Queue",))
WRITES = {"assignment_expression", "augmented_assignment_expression", "update_expression"}


def value_of(evaluator: "Evaluator", binding: Binding, frames: Frames) -> Value:
    if binding not in evaluator.constants:
        if binding.kind != "imported" and not binding.is_top_level:
            return _evaluate(evaluator, binding, frames)
        evaluator.constants[binding] = Unknown(f"`{binding.name}` is circular, or nested too deep")
        evaluator.constants[binding] = _evaluate(evaluator, binding, {})
    return evaluator.constants[binding]


def _evaluate(evaluator: "Evaluator", binding: Binding, frames: Frames) -> Value:
    file, node = binding.file, binding.node
    at = Expression(file, node, frames)
    if binding.kind == "imported":
        return _take_steps(evaluator, evaluator.program.module(file.path, binding.specifier), binding, at)
    if node.type == "enum_declaration":
        return _enum(evaluator, binding)
    if binding.kind == "bound":
        if node.id in frames:
            value = _take_steps(evaluator, frames[node.id], binding, at)
        else:
            value = injected(evaluator, at, binding.name) or Unknown(f"`{binding.name}` is given at run time", at)
        return _unless_written(evaluator, binding, at, value, node)
    if node.type != "variable_declarator":
        return evaluator.value(at)
    value = _take_steps(evaluator, evaluator.value(at.at(field(node, "value"))), binding, at)
    if isinstance(value, Record) and not value.is_array and not value.owner and binding.is_top_level:
        value = value._replace(owner=binding)
    return _unless_written(evaluator, binding, at, value, file.enclosing(node, BLOCKS) or file.root)


def _take_steps(evaluator: "Evaluator", value: Value, binding: Binding, at: Expression) -> Value:
    for key, default in binding.steps:
        if key.startswith("...") and isinstance(value, Record):
            value = array(list(value.fields.values())[int(key[3:]) :], value.rest)
        else:
            value = evaluator.get(value, key)
        if value is None:
            value = evaluator.value(at.at(default))
    return value


def _unless_written(evaluator: "Evaluator", binding: Binding, at: Expression, value: Value, scope: Node) -> Value:
    file, name = binding.file, binding.name
    if isinstance(value, Record) or (isinstance(value, Instance) and isinstance(value.of, Declaration)):
        changes = [
            offset for offset in offsets(file.data, name.encode(), *scope.byte_range) if _is_change(file, name, offset)
        ]
        if changes:
            return _changed(evaluator, at, name, value, changes)
    if binding.kind == "declared" and text(field(binding.node.parent, "kind")) == "const":
        return value
    own = [
        w for target, w in writes(file, name, scope) if target.type == "identifier" and file.lookup(target) == binding
    ]
    return settled(evaluator, at, name, value, own)


def _is_change(file: File, name: str, offset: int) -> bool:
    before = file.data[max(offset - 80, 0) : offset]
    return bool(CHANGED.match(file.data, offset + len(name.encode())) or CHANGES_ITS_ARGUMENT.search(before))


def _changed(evaluator: "Evaluator", at: Expression, name: str, value: Value, changes: list[int]) -> Value:
    """An array that is only pushed to holds no more than it began with and was given."""
    unknown = Unknown(f"`{name}` is changed at run time")
    calls = [at.file.enclosing(at.file.at(offset), {"call_expression"}) for offset in changes]
    pushes = [call for call in calls if call and text(callee(call)) == f"{name}.push"]
    if not isinstance(value, Record) or len(pushes) < len(changes):
        return unknown
    pushed = [item for call in pushes for item in evaluator.arguments(at._replace(node=call)).items]
    return array(list(value.fields.values()), unknown, value.items[len(value.fields) :] + pushed)


def writes(file: File, name: str, scope: Node) -> Iterator[tuple[Node, Node]]:
    """Each assignment to a name or to a property of that name, with the name's node."""
    for node in file.occurrences(name, scope):
        if ASSIGNED.match(file.data, node.end_byte) or file.data.endswith((b"++", b"--"), 0, node.start_byte):
            write = next((outer for outer in file.ancestors(node)[:2] if outer.type in WRITES), None)
            if write:
                yield node, write


def settled(evaluator: "Evaluator", at: Expression, name: str, initial: Value, written: list[Node]) -> Value:
    """A variable is known if it is never written. An object that is made late, in one way, is known if it is set."""
    if not written:
        return initial
    sources = {text(source): source for write in written if (source := field(write, "right"))}
    made_by = [source for code, source in sources.items() if code not in ("null", "undefined")]
    if initial is None and len(made_by) == 1:
        value = evaluator.value(at.at(made_by[0]))
        if made := made_object(value):
            return Unknown(f"`{name}` is assigned at run time", if_set=made)
    return Unknown(f"`{name}` is assigned at run time")


def made_object(value: Value) -> Value:
    return value.if_set if isinstance(value, Unknown) else value if isinstance(value, Instance | Record) else None


def injected(evaluator: "Evaluator", function: Expression, name: str) -> Instance | None:
    """What Nest hands to a constructor's parameter."""
    if name_of(function.node) != "constructor":
        return None
    parameter = next(
        (p for p in children(field(function.node, "parameters")) if text(field(p, "pattern")) == name), None
    )
    return injection(evaluator, function._replace(node=parameter)) if parameter else None


def injection(evaluator: "Evaluator", at: Expression) -> Instance | None:
    """A queue, or one of the project's services, from the decorators and type of a parameter or property."""
    for decorator in decorators_of(at.node):
        call = at._replace(node=children(decorator)[0])
        if called_name(call.node) == "InjectQueue":
            return Instance(QUEUE, evaluator.arguments(call))
    annotation = next(iter(children(field(at.node, "type"))), None)
    kind = evaluator.value(at.at(field(annotation, "name") or annotation))
    if isinstance(kind, Declaration) and kind.node.type in CLASSES:
        return Instance(kind, array([]))
    return None


def _enum(evaluator: "Evaluator", binding: Binding) -> Record:
    fields: dict[str, Lazy] = {}
    value: Value = -1.0
    for item in children(field(binding.node, "body")):
        if written := field(item, "value"):
            sibling = fields.get(text(written).removeprefix(binding.name + "."))
            value = plain(evaluator.value(Expression(binding.file, written) if sibling is None else sibling))
        else:
            value = value + 1 if isinstance(value, float) else Unknown(f"`{text(item)}` follows an unknown value")
        fields[(name_of(item) or text(item)).strip("'\"")] = value
    return Record(fields, owner=binding)
