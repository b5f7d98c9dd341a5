"""The places where a module gives a name its value, or changes the dict or list that it names."""

from collections import defaultdict
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.python.modules import Module
from cronctl.source.python.syntax import (
    COMPREHENSIONS,
    FUNCTIONS,
    above,
    call_of,
    is_part,
    part,
    parts,
    scope,
    scopes,
    text,
)

PATTERNS = ("pattern_list", "tuple_pattern", "list_pattern", "list_splat_pattern", "dictionary_splat_pattern")
IMPORTS = ("import_statement", "import_from_statement")
MUTATORS = {"add", "append", "discard", "extend", "insert", "remove", "reverse", "sort"}
MUTATORS |= {"clear", "pop", "popitem", "setdefault", "update"}


class Binding(NamedTuple):
    name: Node
    binder: Node  # the assignment, import, definition, loop or function; for a change, the statement or call
    is_change: bool = False

    @property
    def position(self) -> int:
        """From where on it holds."""
        return self.binder.end_byte if "assignment" in self.binder.type or self.is_change else self.name.end_byte


def bindings(module: Module, name: str) -> dict[Node, list[Binding]]:
    """By the scope that owns the name, in the order of the source."""
    return module.project.once(_bindings, module, name)


def owner(node: Node, owners: dict[Node, list[Binding]]) -> Node | None:
    """The scope in which Python finds a name. A class is not seen from the functions inside it."""
    hidden = False
    for outer in scopes(node):
        if outer in owners and not (hidden and outer.type == "class_definition"):
            return outer
        hidden = hidden or outer.type not in COMPREHENSIONS
    return None


def _bindings(module: Module, name: str) -> dict[Node, list[Binding]]:
    mentions = [node for node in module.mentions(name) if node.type == "identifier"]
    declared = {scope(node): kind for node in mentions if (kind := above(node).type).endswith("al_statement")}
    owners: dict[Node, list[Binding]] = defaultdict(list)
    elsewhere = []
    for node in mentions:
        if binder := _binder(node):
            is_parameter = binder.type in FUNCTIONS and binder.child_by_field_name("name") != node
            home = binder if is_parameter else scope(node)
            if declared.get(home) == "nonlocal_statement":
                elsewhere.append(Binding(node, binder))
            else:
                owners[module.root if home in declared else home].append(Binding(node, binder))
        elif change := change_through(node):
            elsewhere.append(Binding(node, change, is_change=True))
    for star in module.project.once(_stars, module):
        owners[module.root].append(Binding(star, above(star)))
    for binding in elsewhere:
        owners[owner(binding.name, owners) or module.root].append(binding)
    return {home: sorted(found, key=lambda binding: binding.position) for home, found in owners.items()}


def _stars(module: Module) -> list[Node]:
    imports = [node for node in module.matches(rb"import\s*\*") if node.type == "import_from_statement"]
    return [parts(node)[-1] for node in imports]


def _binder(name: Node) -> Node | None:
    target, parent = name, above(name)
    while parent.type in PATTERNS:
        target, parent = parent, above(parent)
    match parent.type:
        case "assignment" | "augmented_assignment" | "for_statement" | "for_in_clause":
            is_annotation = parent.type == "assignment" and not parent.child_by_field_name("right")
            return parent if is_part(target, parent.type, "left") and not is_annotation else None
        case "function_definition" | "class_definition" | "named_expression":
            return parent if part(parent, "name") == target else None
        case "parameters" | "lambda_parameters":
            return above(parent)
        case "typed_parameter" | "default_parameter" | "typed_default_parameter":
            return above(above(parent)) if parts(parent)[0] == target else None
        case "as_pattern_target":
            return parent
        case "aliased_import":
            return above(parent)
        case "dotted_name" if parts(parent)[0] == name:
            statement = above(parent)
            if statement.type in IMPORTS and statement.child_by_field_name("module_name") != parent:
                return statement
            return statement if statement.type == "case_pattern" and len(parts(parent)) == 1 else None
    return None


def change_through(container: Node) -> Node | None:
    """The statement or call that changes what this names: `x[a] = b`, `del x[a]`, `x[a].update(b)`."""
    node = container
    while is_part(node, "subscript", "value"):
        node = above(node)
    parent = above(node)
    if is_part(node, "attribute", "object"):
        return call_of(parent) if text(part(parent, "attribute")) in MUTATORS else None
    is_target = is_part(node, "assignment", "left") or is_part(node, "augmented_assignment", "left")
    return parent if node != container and (is_target or parent.type == "delete_statement") else None
