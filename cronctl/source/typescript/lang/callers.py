"""The calls of a function or method, and the `new`s of a class."""

import re
from collections.abc import Iterable, Iterator

from tree_sitter import Node

from cronctl.source.spec import Unknown
from cronctl.source.typescript.lang.classes import heritage_names, members_of, parameter_named
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.references import uses
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    argument_nodes,
    call_of,
    children,
    field,
    function_name,
    name_of,
    offsets,
    text,
)
from cronctl.source.typescript.lang.values import Declaration, Expression

RECEIVER = re.compile(rb"([\w$]+)[!?]?\s*\.\Z")
RECEIVER_BYTES = 120
SHORTEST_TELLING_NAME = 5


def callers(evaluator: Evaluator, function: Expression) -> list[Expression]:
    key = function.node.id
    if key not in evaluator.callers:
        binding = function.file.binding_of(function.node)
        names: Iterable[Expression] = ()
        if binding:
            names = uses(evaluator, binding)
        elif name_of(function.node) != "constructor":
            names = _method_uses(evaluator, function)
        evaluator.callers[key] = _calls(names)
    return evaluator.callers[key]


def constructions(evaluator: Evaluator, cls: Declaration) -> list[Expression]:
    """Only a file that has `new Name` is parsed, as many more only inject the class."""
    made = re.compile(rb"new (?:[\w$]+\.)?%b\b" % re.escape(name_of(cls.node).encode()))
    program = evaluator.program
    paths = [path for path in program.words.paths(name_of(cls.node)) if made.search(program.data(path))]
    names = [Expression(file, node) for file in program.files(paths) for node in file.occurrences(name_of(cls.node))]
    found = []
    for call in _calls(names):
        made_by = evaluator.value(call.field("constructor"))
        if isinstance(made_by, Declaration) and made_by.node == cls.node:
            found.append(call)
    return found


def _calls(names: Iterable[Expression]) -> list[Expression]:
    calls = [name.at(call_of(name.node)) for name in names]
    return [call for call in calls if call]


def _method_uses(evaluator: Evaluator, method: Expression) -> Iterator[Expression]:
    """Also for a function that is a property, as in `exports.add = function () {}`."""
    program = evaluator.program
    name = function_name(method.node)
    if not name:
        return
    cls = method.file.enclosing(method.node, CLASSES)
    types = {name_of(cls), *heritage_names(cls)} if cls else set()
    words = [word.encode() for word in types]
    if cls:
        words += [name_of(subclass.node).encode() for subclass in evaluator.subclasses(Declaration(method.file, cls))]
    for path in program.words.paths(name):
        data = program.data(path)
        if cls and not any(word in data for word in words) and not _may_have_receiver(data, name, types):
            continue
        file = program.file(path)
        for node in file.occurrences(name):
            use = Expression(file, node.parent or node)
            call = call_of(node)
            if use.node.type != "member_expression" or not call:
                continue
            value = evaluator.value(use)
            if (isinstance(value, Declaration) and value.node == method.node) or (
                isinstance(value, Unknown) and _fits(call, method.node) and _seems_to_be(use, types)
            ):
                yield use


def _may_have_receiver(data: bytes, method: str, types: set[str]) -> bool:
    for offset in offsets(data, method.encode()):
        found = RECEIVER.search(data[max(offset - RECEIVER_BYTES, 0) : offset])
        if found and _is_named_after(found[1].decode(), types):
            return True
    return False


def _fits(call: Node, method: Node) -> bool:
    parameters = children(field(method, "parameters"))
    return len(argument_nodes(call)) <= len(parameters) or "..." in text(field(method, "parameters"))


def _seems_to_be(use: Expression, types: set[str]) -> bool:
    """For `x.method`, where the value of `x` is unknown: its declared type tells, or else its name."""
    owner = field(use.node, "object") or use.node
    name = text(field(owner, "property") or owner)
    declared = _declared_type(use._replace(node=owner), name)
    if declared in ("", "any"):
        return _is_named_after(name, types)
    imported = use.file.top_level(declared)
    if imported and imported.kind == "imported" and imported.keys[:1] != ["default"]:  # import { Base as Other }
        declared = next(iter(imported.keys), declared)
    return declared in types


def _declared_type(owner: Expression, name: str) -> str:
    file, node, _ = owner
    declarations: list[Node | None] = []
    if text(field(node, "object")) == "this":  # private backend: Backend
        members = members_of(file.enclosing(node, CLASSES) or node)
        declarations = [member for member in members if name_of(member) == name]
        declarations += [parameter_named(member, name) for member in members if name_of(member) == "constructor"]
    elif node.type == "identifier":  # (backend: Backend) => ..., or const backend: Backend
        variable = file.lookup(node)
        if variable:
            declarations = [parameter_named(variable.node, name), None if variable.steps else variable.node]
    for declaration in declarations:
        word = re.search(r"[\w$]+", text(field(declaration, "type")))
        if word:
            return word[0]
    return ""


def _is_named_after(name: str, types: set[str]) -> bool:
    """`schedulerService` or `scheduler`, for SchedulerService."""
    word = name.strip("_#").lower()
    if len(word) < SHORTEST_TELLING_NAME or word in ("service", "client", "manager"):
        return False
    return any(cls.lower().startswith(word) or cls.lower().endswith(word) for cls in types)
