"""The places where a module binds a name, or mutates the dict or list that it names, and the scope that owns it."""

from collections import defaultdict
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.modules import ParsedModule
from cronctl.source.python.lang.syntax import (
    COMPREHENSIONS,
    FUNCTIONS,
    PATTERNS,
    call_of,
    children,
    enclosing_scope,
    enclosing_scopes,
    field,
    first_child,
    is_field,
    last_name,
    parent,
)

ASSIGNMENTS = ("assignment", "augmented_assignment")
IMPORTS = ("import_statement", "import_from_statement")
LIST_MUTATORS = {"add", "append", "discard", "extend", "insert", "remove", "reverse", "sort"}
MUTATORS = LIST_MUTATORS | {"clear", "pop", "popitem", "setdefault", "update"}


class NameBinding(NamedTuple):
    name: Node
    statement: Node  # the assignment, import, definition, loop or function; for a mutation, the statement or call
    is_mutation: bool = False

    @property
    def position(self) -> int:
        """The offset from which it holds. In `x = x + 1`, that is after the second `x`."""
        if self.is_mutation or self.statement.type in ASSIGNMENTS:
            return self.statement.end_byte
        return self.name.end_byte


@memoized
def bindings(module: ParsedModule, name: str) -> dict[Node, list[NameBinding]]:
    """By the scope that owns the name, in the order of the source. A star import may bind any name."""
    mentions = module.identifiers(name)
    global_in = {enclosing_scope(node) for node in mentions if parent(node).type == "global_statement"}
    nonlocal_in = {enclosing_scope(node) for node in mentions if parent(node).type == "nonlocal_statement"}
    by_scope: dict[Node, list[NameBinding]] = defaultdict(list)
    of_outer_scopes = []  # their owner is only known once every scope's own bindings are
    for node in mentions:
        statement = _binding_statement(node)
        if statement is None:
            mutation = direct_mutation(node)
            if mutation:
                of_outer_scopes.append(NameBinding(node, mutation, is_mutation=True))
            continue
        is_parameter = statement.type in FUNCTIONS and field(statement, "name") != node
        scope = statement if is_parameter else enclosing_scope(node)
        if scope in nonlocal_in:
            of_outer_scopes.append(NameBinding(node, statement))
        elif scope in global_in:
            by_scope[module.root].append(NameBinding(node, statement))
        else:
            by_scope[scope].append(NameBinding(node, statement))
    for statement in star_imports(module):
        by_scope[module.root].append(NameBinding(children(statement)[-1], statement))
    for binding in of_outer_scopes:
        by_scope[owning_scope(binding.name, by_scope) or module.root].append(binding)
    return {scope: sorted(found, key=lambda binding: binding.position) for scope, found in by_scope.items()}


def owning_scope(name: Node, by_scope: dict[Node, list[NameBinding]]) -> Node | None:
    """The scope in which Python finds a name. A class's names are hidden from the functions inside it."""
    classes_are_hidden = False
    for scope in enclosing_scopes(name):
        if scope in by_scope and not (classes_are_hidden and scope.type == "class_definition"):
            return scope
        if scope.type not in COMPREHENSIONS:
            classes_are_hidden = True
    return None


@memoized
def star_imports(module: ParsedModule) -> list[Node]:
    return [node for node in module.matches(rb"import\s*\*") if node.type == "import_from_statement"]


def direct_mutation(container: Node) -> Node | None:
    """The statement or call that changes what this names: `x[a] = b`, `del x[a]`, `x[a].update(b)`."""
    item = container
    while is_field(item, "subscript", "value"):
        item = parent(item)
    outer = parent(item)
    if is_field(item, "attribute", "object"):
        if last_name(outer) in MUTATORS:
            return call_of(outer)
        return None
    if item == container:
        return None
    is_assigned = outer.type in ASSIGNMENTS and is_field(item, outer.type, "left")
    if is_assigned or outer.type == "delete_statement":
        return outer
    return None


def _binding_statement(name: Node) -> Node | None:
    """What binds the name here; None where this is only a use of it."""
    target, outer = name, parent(name)
    while outer.type in PATTERNS:
        target, outer = outer, parent(outer)
    match outer.type:
        case "assignment" if not outer.child_by_field_name("right"):  # x: int
            return None
        case "assignment" | "augmented_assignment" | "for_statement" | "for_in_clause":
            if is_field(target, outer.type, "left"):
                return outer
            return None
        case "function_definition" | "class_definition" | "named_expression" if field(outer, "name") == target:
            return outer
        case "parameters" | "lambda_parameters":  # def f(x)
            return parent(outer)
        case "typed_parameter" | "default_parameter" | "typed_default_parameter" if first_child(outer) == target:
            return parent(parent(outer))  # def f(x: int = 1)
        case "as_pattern_target":  # with a as x
            return outer
        case "aliased_import":  # import a as x
            return parent(outer)
        case "dotted_name" if first_child(outer) == name:
            statement = parent(outer)
            if statement.type in IMPORTS and field(statement, "module_name") != outer:  # import x.b, from a import x
                return statement
            if statement.type == "case_pattern" and len(children(outer)) == 1:  # case x:
                return statement
    return None
