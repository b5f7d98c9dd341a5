"""What the syntax of a class says of its members."""

import re

from tree_sitter import Node

from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import call_of, children, field, has_keyword, name_of, text


def members_of(cls: Node) -> list[Node]:
    return children(field(cls, "body"))


def declares(cls: Node, name: str | None) -> bool:
    return any(name_of(member) == name for member in members_of(cls))


def heritage(cls: Node, kind: str) -> Node | None:
    """The `extends_clause` or the `implements_clause`."""
    for child in cls.named_children:
        if child.type == "class_heritage":
            return next((clause for clause in child.named_children if clause.type == kind), None)
    return None


def superclass(cls: Node) -> Node | None:
    """The expression after `extends`."""
    return field(heritage(cls, "extends_clause"), "value")


def member_holding(file: File, node: Node) -> tuple[Node, Node] | None:
    """The innermost class around a node, and the member of it that holds the node."""
    chain = [node, *file.ancestors(node)]
    for member, body, cls in zip(chain, chain[1:], chain[2:], strict=False):
        if body.type == "class_body":
            return cls, member
    return None


def parameter_named(function: Node, name: str) -> Node | None:
    for parameter in children(field(function, "parameters")):
        if text(field(parameter, "pattern")) == name:
            return parameter
    return None


def is_parameter_property(parameter: Node) -> bool:
    """As in `constructor(private readonly queue: Queue)`."""
    return has_keyword(parameter, "accessibility_modifier") or has_keyword(parameter, "readonly")


def visibility(member: Node) -> str:
    if name_of(member).startswith("#"):
        return "private"
    for child in children(member):
        if child.type == "accessibility_modifier":
            return text(child)
    return "public"


def is_meant_to_be_set(cls: Node, member: Node) -> bool:
    """Whether a property's initial value is only a default, which code that cronctl cannot see may replace."""
    if has_keyword(member, "static") or visibility(member) == "private":
        return False
    is_for_subclasses = visibility(member) == "protected" or cls.type == "abstract_class_declaration"
    return is_for_subclasses or has_keyword(member, "decorator")  # @Column() cron = '...'


def is_in_constructor(file: File, assignment: Node) -> bool:
    """Whether it is one of the constructor's own statements, which every instance goes through."""
    if assignment.type != "assignment_expression":
        return False
    _statement, block, function, *_ = [*file.ancestors(assignment), file.root, file.root]
    return block.type == "statement_block" and name_of(function) == "constructor"


def constructor_of(cls: Node) -> Node | None:
    methods = [member for member in members_of(cls) if member.type == "method_definition"]
    return next((method for method in methods if name_of(method) == "constructor"), None)


def super_call(file: File, constructor: Node) -> Node | None:
    calls = (call_of(keyword) for keyword in file.occurrences("super", constructor))
    return next(filter(None, calls), None)


def heritage_names(cls: Node) -> set[str]:
    """The words after `extends` and `implements`."""
    clauses = [text(child) for child in children(cls) if child.type == "class_heritage"]
    return set(re.findall(r"[A-Z][\w$]*", re.sub(r"<[^>]*>", "", " ".join(clauses))))
