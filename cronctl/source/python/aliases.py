"""The changes that are made to a dict or list, under its own name or any that it is handed on to."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.python.arguments import parameters
from cronctl.source.python.bindings import MUTATORS
from cronctl.source.python.syntax import (
    above,
    assigned_to,
    call_given,
    call_of,
    function_around,
    holds,
    is_part,
    last_name,
    name_of,
    part,
    parts,
    reference,
    scope,
    text,
    within_scope,
)
from cronctl.source.python.values import Definition, Expr, External

MAX_HANDS = 4
SAME_ITEMS = ("enumerate", "list", "reversed", "sorted", "tuple", "zip")
# A call that is not followed, and whose result is dropped, is there to change something. These only read.
ONLY_READS = re.compile(
    r"debug|info|warn\w*|error|exception|critical|log|\w*print|dumps?|(?:assert|check|validate)\w*"
    r"|add_\w+|config\w*|from_\w+|[A-Z]\w*|" + "|".join(MUTATORS)
)


class Change(NamedTuple):
    keys: tuple[Expr, ...]  # `a` and `b`, for `x[a][b] = c`
    at: Expr  # the statement or call
    is_opaque: bool = False  # a call that may do anything to it

    @property
    def is_within_item(self) -> bool:
        """Whether it changes something that the container holds, and not the container itself."""
        return len(self.keys) > (self.at.node.type != "call")

    @property
    def inner(self) -> "Change":
        return self._replace(keys=self.keys[1:])


def changes_via(use: Expr, hands: int = 0) -> Iterator[Change]:
    """The changes that start at one mention of a container."""
    if _method(use.node) == "setdefault" and not _is_dropped(call := above(above(use.node))):
        yield Change((), use.at(call))
    keys, use = _reached(use)
    parent = above(use.node)
    is_target = is_part(use.node, "assignment", "left") or parent.type == "delete_statement"
    if (is_part(use.node, "augmented_assignment", "left") and (keys or hands)) or (keys and is_target):
        yield Change(keys, use.at(parent))
    elif _method(use.node) in MUTATORS:
        yield Change(keys, use.at(above(parent)))
    elif (taker := call_given(use.node)) and _may_change_unseen(use.at(taker)):
        yield Change(keys, use.at(taker), is_opaque=True)
    elif hands < MAX_HANDS:
        for change in _changes_once_handed_on(use, hands + 1):
            yield change._replace(keys=keys + change.keys)


def _changes_once_handed_on(use: Expr, hands: int) -> Iterator[Change]:
    parent, remembered = above(use.node), use.module.project.once_acyclic
    if parent.type in ("list", "tuple") or is_part(use.node, "pair", "value"):
        outer = use.at(above(parent) if parent.type == "pair" else parent)
        yield from (change.inner for change in changes_via(outer, hands) if change.is_within_item)
    elif parent.type == "return_statement" and (function := function_around(parent)):
        for call in filter(None, map(call_of, map(reference, use.module.mentions(name_of(function))))):
            yield from changes_via(use.module.frame.at(call), hands)
    else:
        any_item = (use.holding(use.unknown()),) if _is_looped_over(use.node) else ()
        for alias in _aliases(use):
            yield from (c._replace(keys=any_item + c.keys) for c in remembered(_changes_of_alias, alias, hands))


def _is_looped_over(node: Node) -> bool:
    return is_part(node, "for_statement", "right") or is_part(node, "for_in_clause", "right")


def _changes_of_alias(name: Expr, hands: int) -> list[Change]:
    """Those of a name, wherever its scope uses it. An attribute may be used anywhere in its module."""
    whole = reference(name.node)
    home = scope(name.node) if whole == name.node else name.module.root
    uses = [reference(node) for node in name.module.mentions(text(name.node)) if holds(home, node)]
    return [change for use in uses if text(use) == text(whole) for change in changes_via(name.at(use), hands)]


def _method(owner: Node) -> str:
    return last_name(above(owner)) if is_part(owner, "attribute", "object") and call_of(above(owner)) else ""


def _reached(use: Expr) -> tuple[tuple[Expr, ...], Expr]:
    """The keys of `x[a].get(b).values()`, and the whole of it."""
    keys: list[Expr] = []
    while True:
        parent, method = above(use.node), _method(use.node)
        if is_part(use.node, "subscript", "value"):
            keys.append((use := use.at(parent)).part("subscript"))
        elif parent.type in ("boolean_operator", "conditional_expression"):
            use = use.at(parent)
        elif method in ("items", "values"):
            use = use.at(above(parent))
        elif method == "get" or (method == "setdefault" and not _is_dropped(above(parent))):
            use = use.at(above(parent))
            keys += map(use.at, parts(part(use.node, "arguments"))[:1])
        elif (call := call_given(use.node)) and last_name(call) in SAME_ITEMS and _is_looped_over(call):
            use = use.at(call)
        else:
            return tuple(keys), use


def _is_dropped(call: Node) -> bool:
    return above(above(call) if above(call).type == "await" else call).type == "expression_statement"


def _may_change_unseen(call: Expr) -> bool:
    if not _is_dropped(call.node) or ONLY_READS.fullmatch(last_name(call.node)):
        return False
    callee = call.part("function").value
    return not isinstance(callee, Definition) and not (isinstance(callee, External) and "builtins." in callee.name)


def _aliases(use: Expr) -> list[Expr]:
    """The names that it is handed on to: by an assignment, a loop, an import or a call."""
    if (target := assigned_to(use.node)) and target.type in ("identifier", "attribute"):
        return [use.at(part(target, "attribute"))]
    if _is_looped_over(use.node):
        target = part(above(use.node), "left")
        return [use.at(name) for name in (target, *within_scope(target, "identifier")) if name.type == "identifier"]
    if is_part(above(use.node), "aliased_import", "name"):
        return [use.at(part(above(above(use.node)), "alias"))]
    if above(use.node).type.endswith("default_parameter"):
        return _named_in(use.at(above(above(above(use.node)))), [text(part(above(use.node), "name"))])
    call = call_given(use.node)
    callee = use.at(call).part("function").value if call else None
    return _receiving(callee, use.node) if isinstance(callee, Definition) else []


def _receiving(callee: Definition, argument: Node) -> list[Expr]:
    """The parameter that gets an argument."""
    function, parent = callee.at.node, above(argument)
    if callee.is_class:
        methods = within_scope(function, "function_definition")
        function = next((method for method in methods if name_of(method) == "__init__"), function)
    names = [name for name, _ in parameters(function)][bool(callee.owner or callee.is_class) :]
    position = sum(other.end_byte <= argument.start_byte for other in parts(parent))
    wanted = [text(part(parent, "name"))] if parent.type == "keyword_argument" else names[position : position + 1]
    return _named_in(callee.at.at(function), wanted)


def _named_in(function: Expr, names: list[str]) -> list[Expr]:
    inside = within_scope(part(function.node, "body"), "identifier")
    return [function.at(name) for name in inside if text(name) in names and reference(name) == name][:1]
