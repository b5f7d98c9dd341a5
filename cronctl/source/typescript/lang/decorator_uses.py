"""Each use of a decorator on a method or class, and what the decorator turns out to be."""

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    children,
    decorator_callee,
    field,
    is_a,
    name_of,
    offsets,
    parent_of,
    text,
)
from cronctl.source.typescript.lang.values import Expression, Record, Value


class Use(NamedTuple):
    file: File
    node: Node
    name: str  # as written here
    decorator: Value
    arguments: Record
    cls: Node
    method: Node | None  # none for a decorator on the class

    @property
    def is_on_property(self) -> bool:
        return bool(self.method and self.method.type != "method_definition")

    @property
    def symbol(self) -> str:
        if self.method:
            return f"{self.class_name}::{name_of(self.method)}"
        return self.class_name

    @property
    def class_name(self) -> str:
        return name_of(self.cls) or name_of(self.cls.parent) or "default"


def uses_in(evaluator: Evaluator, file: File, name: str) -> Iterator[Use]:
    for offset in offsets(file.data, b"@" + name.encode()):
        node = file.at(offset).parent
        target = target_of(node)
        if node is None or target is None:
            continue
        call = Expression(file, children(node)[0])
        written = decorator_callee(node)
        if text(written) == name:
            yield Use(file, node, name, evaluator.value(call.at(written)), evaluator.arguments(call), *target)


def target_of(decorator: Node | None) -> tuple[Node, Node | None] | None:
    """The class and the member that a decorator is on; None on a parameter, or in broken syntax."""
    if decorator is None or decorator.type != "decorator" or decorator.has_error or decorator.parent is None:
        return None
    parent = decorator.parent
    cls: Node | None = parent
    member = None
    if parent.type == "class_body":  # a method's decorators are its siblings
        cls = parent.parent
        member = decorator.next_named_sibling
        while member and member.type in ("decorator", "comment"):
            member = member.next_named_sibling
        if not is_a(member, "method_definition"):
            return None
    elif parent.type == "public_field_definition" and not _is_damaged(parent):
        cls = parent_of(parent.parent)
        member = parent
    elif parent.type == "export_statement":
        cls = field(parent, "declaration") or field(parent, "value")
    if cls and cls.type in CLASSES:
        return cls, member
    return None


def _is_damaged(member: Node) -> bool:
    """Beside an error, what the parser took for a property may be what is left of a method."""
    after = member.next_sibling
    return member.has_error or bool(after and (after.is_error or after.is_missing))


def definition(evaluator: Evaluator, use: Use) -> Binding | None:
    """The declaration that a use's name leads to, through imports."""
    first, *keys = use.name.split(".")
    return evaluator.program.origin(use.file.top_level(first), keys)
