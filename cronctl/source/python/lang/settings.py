"""Where a named setting is given a value: as a variable, an attribute, a keyword or a key."""

from collections.abc import Iterator

from tree_sitter import Node

from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.modules import ParsedModule
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.syntax import (
    assigned_value,
    assignment_target,
    call_taking,
    contains,
    enclosing_scope,
    field,
    is_field,
    last_name,
    parent,
    whole_reference,
)
from cronctl.source.python.lang.values import CallResult, Expr, mentions

BEFORE_VALUE = r"""["']?\]?\s*[=:,]"""


def setting_name(mention: Expr) -> str:
    """Without the quotes of `conf["name"]`."""
    return mention.text.strip("\"'")


def setting_reference(mention: Expr) -> Expr:
    """The whole of `conf.name` or `conf["name"]`, for its name."""
    if is_field(mention.node, "subscript", "subscript"):
        return mention.parent
    return mention.at(whole_reference(mention.node))


def value_given(mention: Expr) -> Expr | None:
    """The value that this mention of a setting gives to it."""
    node = mention.node
    is_string = node.type == "string"
    if is_field(node, "keyword_argument", "name") or (is_string and is_field(node, "pair", "key")):
        return mention.parent.field("value")  # f(name=value), or {"name": value}
    call = call_taking(node) if is_string else None
    if call and last_name(call) == "setdefault":  # conf.setdefault("name", value)
        arguments = mention.parent.children()
        if len(arguments) == 2 and arguments[0].node == node:
            return arguments[1]
        return None
    target = setting_reference(mention).node
    value = assigned_value(parent(target))
    if value and is_field(target, "assignment", "left"):  # conf.name = value
        return mention.at(value)
    return None


def settings_named(program: PythonProgram, name: str) -> Iterator[tuple[Expr, Expr]]:
    """Each mention of the name that sets it, with the value."""
    for mention in mentions(program, name, BEFORE_VALUE):
        value = value_given(mention)
        if value:
            yield mention, value


def attributes_set_on(instance: CallResult) -> dict[str, Expr]:
    """Each `x.name = value` in the scope that has `x = Class(...)`."""
    variable = assignment_target(instance.at.node)
    if not variable:
        return {}
    values = {}
    for name in _attributes_used(instance.at.module, last_name(variable)):
        value = value_given(instance.at.at(name))
        if value and contains(enclosing_scope(variable), name):
            values[last_name(name)] = value
    return values


@memoized
def _attributes_used(module: ParsedModule, variable: str) -> list[Node]:
    uses = map(whole_reference, module.mentions(variable))
    return [field(parent(use), "attribute") for use in uses if is_field(use, "attribute", "object")]
