"""Where a named setting is given a value: as a variable, an attribute, a keyword or a key."""

from collections.abc import Iterator

from tree_sitter import Node

from cronctl.source.python.modules import Module, Project
from cronctl.source.python.syntax import (
    above,
    assigned_to,
    assigned_value,
    call_given,
    holds,
    is_part,
    last_name,
    part,
    parts,
    reference,
    scope,
)
from cronctl.source.python.values import Expr, Made

GIVEN = r"""["']?\]?\s*[=:,]"""


def holder(mention: Expr) -> Expr:
    """The whole of `conf.name` or `conf["name"]`, for its name."""
    node = mention.node
    return mention.at(above(node) if is_part(node, "subscript", "subscript") else reference(node))


def value_given(mention: Expr) -> Expr | None:
    node, parent = mention.node, above(mention.node)
    if is_part(node, "keyword_argument", "name") or (is_part(node, "pair", "key") and node.type == "string"):
        return mention.at(part(parent, "value"))
    if (call := call_given(node)) and last_name(call) == "setdefault" and node.type == "string":
        return mention.at(parts(parent)[1]) if parts(parent)[:1] == [node] and len(parts(parent)) == 2 else None
    target = holder(mention).node
    value = assigned_value(above(target)) if is_part(target, "assignment", "left") else None
    return mention.at(value) if value else None


def given(project: Project, name: str) -> Iterator[tuple[Expr, Expr]]:
    """Each mention of the name that sets it, with the value."""
    return ((mention, value) for mention in project.mentions(name, GIVEN) if (value := value_given(mention)))


def set_afterwards(made: Made) -> dict[str, Expr]:
    """Each `x.name = value` in the scope that has `x = Made(...)`."""
    if not (target := assigned_to(made.at.node)):
        return {}
    names = made.at.module.project.once(_attributes_used, made.at.module, last_name(target))
    near = (name for name in names if holds(scope(target), name))
    return {last_name(name): value for name in near if (value := value_given(made.at.at(name)))}


def _attributes_used(module: Module, variable: str) -> list[Node]:
    uses = map(reference, module.mentions(variable))
    return [part(above(use), "attribute") for use in uses if is_part(use, "attribute", "object")]
