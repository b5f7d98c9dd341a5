"""Each use of a decorator on a method or class, and what the decorator turns out to be."""

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.syntax import CLASSES, callee, children, field, name_of, offsets, text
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
        cls = name_of(self.cls) or name_of(self.cls.parent) or "default"
        return f"{cls}::{name_of(self.method)}" if self.method else cls


def uses_in(evaluator: Evaluator, file: File, name: str) -> Iterator[Use]:
    for offset in offsets(file.data, b"@" + name.encode()):
        node = file.at(offset).parent
        if node and node.type == "decorator" and (target := target_of(node)):
            call = Expression(file, children(node)[0])
            written = callee(call.node) or call.node
            if text(written) == name:
                yield Use(file, node, name, evaluator.value(call.at(written)), evaluator.arguments(call), *target)


def target_of(decorator: Node) -> tuple[Node, Node | None] | None:
    """The class and the member that a decorator is on; None on a parameter, or in broken syntax."""
    cls, method = decorator.parent, None
    if cls and cls.type == "class_body":
        cls, method = cls.parent, decorator.next_named_sibling
        while method and method.type in ("decorator", "comment"):
            method = method.next_named_sibling
        if not method or method.type != "method_definition":
            return None
    elif cls and cls.type == "public_field_definition" and cls.parent and not cls.has_error and not _is_torn(cls):
        cls, method = cls.parent.parent, cls
    elif cls and cls.type == "export_statement":
        cls = field(cls, "declaration") or field(cls, "value")
    return (cls, method) if cls and cls.type in CLASSES and not decorator.has_error else None


def _is_torn(member: Node) -> bool:
    """Beside an error, what the parser took for a property may be the wreck of a method."""
    after = member.next_sibling
    return bool(after and (after.is_error or after.is_missing))


def definition(evaluator: Evaluator, use: Use) -> Binding | None:
    """The declaration that a use's name leads to, through imports."""
    first, *keys = use.name.split(".")
    return evaluator.program.origin(use.file.top_level(first), keys)
