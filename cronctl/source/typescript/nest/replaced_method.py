"""A decorator that replaces its method. A schedule is stored on the function, so one below that decorator is lost."""

import re
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.typescript.lang.conditions import condition_of
from cronctl.source.typescript.lang.decorator_uses import Use
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.syntax import (
    FUNCTIONS,
    decorator_callee,
    decorators_of,
    field,
    is_a,
    text,
    unwrap,
)
from cronctl.source.typescript.lang.values import Declaration, Expression

KEEPS_METADATA = re.compile(rb"MetadataKeys|(?i:copy|clone|preserve|transfer)\w*Meta|setPrototypeOf")
# Any other call that is handed the new method may copy the metadata too: `finish(descriptor.value)`.
HANDS_ON = r"(?:\bReflect\.|[(,]\s*{descriptor}(?:\.value)?\s*[,)](?!\s*(?:=>|\{{|:)))"


class Replacement(NamedTuple):
    decorator: str  # as written: "@Timed"
    is_proved: bool


def replacement_above(evaluator: Evaluator, use: Use) -> Replacement | None:
    """Decorators apply from the bottom up."""
    if use.method is None:
        return None
    for decorator in decorators_of(use.method):
        if decorator == use.node:
            break
        name = decorator_callee(decorator)
        function = evaluator.value(Expression(use.file, name))
        if not isinstance(function, Declaration) or KEEPS_METADATA.search(function.file.data):
            continue
        for assignment in function.file.descendants(function.node, {"assignment_expression"}):
            at = Expression(function.file, assignment)
            inner = _decorator_assigning(at)
            if inner:
                return Replacement(f"@{text(name)}", _surely_drops_metadata(at, inner))
    return None


def _decorator_assigning(at: Expression) -> Node | None:
    """The function `(target, key, descriptor) => { descriptor.value = ... }` that an assignment is in."""
    target = field(at.node, "left")
    descriptor = unwrap(field(target, "object"))
    if descriptor is None or text(field(target, "property")) != "value":
        return None
    parameter = at.file.lookup(descriptor)
    if parameter and parameter.kind == "parameter" and parameter.keys == ["2"]:
        return parameter.node
    return None


def _surely_drops_metadata(assignment: Expression, decorator: Node) -> bool:
    is_new_function = is_a(unwrap(field(assignment.node, "right")), *FUNCTIONS)
    descriptor = text(unwrap(field(field(assignment.node, "left"), "object")))
    afterwards = assignment.file.data[assignment.node.end_byte : decorator.end_byte].decode(errors="replace")
    is_handed_on = re.search(HANDS_ON.format(descriptor=re.escape(descriptor)), afterwards)
    return is_new_function and not is_handed_on and not condition_of(assignment)
