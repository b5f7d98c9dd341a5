"""Finds the writes to a dict or list, under its own name or any alias."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.python.lang.arguments import parameters
from cronctl.source.python.lang.memo import memoized_recursive
from cronctl.source.python.lang.scopes import MUTATORS
from cronctl.source.python.lang.syntax import (
    assignment_target,
    call_of,
    call_taking,
    contains,
    descendants_in_scope,
    enclosing,
    enclosing_function,
    enclosing_scope,
    field,
    is_field,
    keyword_or_position,
    last_name,
    name_of,
    parent,
    text,
    whole_reference,
)
from cronctl.source.python.lang.values import Definition, Expr, ExternalName, mentions

YIELD_SAME_ITEMS = ("enumerate", "list", "reversed", "sorted", "tuple", "zip")
# A call that is not followed, and whose result is dropped, is there to change something. These only read.
ONLY_READS = re.compile(
    r"debug|info|warn\w*|error|exception|critical|log|\w*print|dumps?|(?:assert|check|validate)\w*"
    r"|add_\w+|config\w*|from_\w+|[A-Z]\w*|" + "|".join(MUTATORS)
)


class ContainerWrite(NamedTuple):
    keys: tuple[Expr, ...]  # `a` and `b`, for `x[a][b] = c`
    at: Expr  # the statement or call
    is_opaque: bool = False  # it may do anything, as `plugin.fill(x)` may

    @property
    def is_within_item(self) -> bool:
        """`x[a][b] = c` and `x[a].pop(b)` change an item. `x[a] = b` and `x.pop(a)` change the container itself."""
        if self.at.node.type == "call":
            return len(self.keys) > 0
        return len(self.keys) > 1

    def of_item(self) -> "ContainerWrite":
        """The same write, as the item that it changes sees it."""
        return self._replace(keys=self.keys[1:])

    def under(self, *keys: Expr) -> "ContainerWrite":
        return self._replace(keys=keys + self.keys)


def mutations_from(mention: Expr) -> list[ContainerWrite]:
    """The writes that one mention of a container leads to."""
    try:
        return list(_mutations(mention, is_alias=False))
    except RecursionError:
        return [ContainerWrite((), mention, is_opaque=True)]


def _mutations(use: Expr, *, is_alias: bool) -> Iterator[ContainerWrite]:
    if _method_called(use.node) == "setdefault" and not _is_dropped(use.parent.parent.node):
        yield ContainerWrite((), use.parent.parent)  # x.setdefault(a, {})[b] = c also adds `a`
    keys, item = _item_path(use)
    statement, taker = item.parent, call_taking(item.node)
    is_target = is_field(item.node, "assignment", "left") or statement.node.type == "delete_statement"
    # `x |= y` under the container's own name is read as a new binding of that name.
    is_augmented = is_field(item.node, "augmented_assignment", "left") and (keys or is_alias)
    if (keys and is_target) or is_augmented:
        yield ContainerWrite(keys, statement)
    elif _method_called(item.node) in MUTATORS:
        yield ContainerWrite(keys, statement.parent)
    elif taker and _may_mutate_unseen(item.at(taker)):
        yield ContainerWrite(keys, item.at(taker), is_opaque=True)
    else:
        for mutation in _mutations_after_escape(item):
            yield mutation.under(*keys)


def _mutations_after_escape(use: Expr) -> Iterator[ContainerWrite]:
    outer, taker, copy = use.parent, call_taking(use.node), _shallow_copy(use.node)
    if outer.node.type in ("list", "tuple") or is_field(use.node, "pair", "value"):  # [x], or {"a": x}
        wrapper = outer.parent if outer.node.type == "pair" else outer
        yield from _of_items(_mutations(wrapper, is_alias=True))
    elif copy:  # it has the same items
        yield from (mutation for mutation in _mutations(use.at(copy), is_alias=True) if mutation.is_within_item)
    elif taker and last_name(taker) == "append":  # entries.append(x)
        holder = field(field(field(taker, "function"), "object"), "attribute")
        yield from _of_items(_mutations_of_alias(use.at(holder)) if holder.type == "identifier" else ())
    elif outer.node.type == "return_statement":
        function = enclosing_function(outer.node)
        if function:
            yield from _mutations_of_result(use.root.at(function))
    elif _is_looped_over(use.node):  # for entry in x.values(): entry[a] = b
        any_key = use.with_value(use.unknown())
        target = field(outer.node, "left")
        for name in (target, *descendants_in_scope(target, "identifier")):
            if name.type == "identifier":
                yield from (mutation.under(any_key) for mutation in _mutations_of_alias(use.at(name)))
    else:
        alias = _alias(use)
        if alias and f"*{alias.text}" in parameters(enclosing_scope(alias.node)):  # def f(*entries)
            yield from _of_items(_mutations_of_alias(alias))
        elif alias:
            yield from _mutations_of_alias(alias)


def _of_items(mutations: Iterable[ContainerWrite]) -> Iterator[ContainerWrite]:
    """Of the writes to a container that holds ours, those that may reach ours."""
    return (mutation.of_item() for mutation in mutations if mutation.is_within_item)


def _shallow_copy(original: Node) -> Node | None:
    """`x.copy()`, `dict(x)`, `copy(x)` or `{**x}`, for its `x`."""
    outer, taker = parent(original), call_taking(original)
    if _method_called(original) == "copy" or (outer.type.endswith("_splat") and parent(outer).type != "argument_list"):
        return parent(outer)
    if taker and last_name(taker) in ("copy", "dict", "list") and outer.type == "argument_list":
        return taker
    return None


@memoized_recursive
def _mutations_of_alias(name: Expr) -> list[ContainerWrite]:
    """Wherever its scope uses the name. An attribute, such as `self.x`, may be used anywhere in its module."""
    alias = whole_reference(name.node)
    scope = enclosing_scope(alias) if alias == name.node else name.module.root
    uses = [whole_reference(node) for node in name.module.mentions(name.text) if contains(scope, node)]
    return _mutations_of_all([name.at(use) for use in uses if text(use) == text(alias)])


@memoized_recursive
def _mutations_of_result(function: Expr) -> list[ContainerWrite]:
    """`get_options()["hour"] = 9`, in the function's own module or one that names that module."""
    name, files = name_of(function.node), function.program.files
    module_name = function.module.name.rpartition(".")[2].encode()
    importers = [path for path in files.containing(name) if module_name in files.sources[path]]
    calls = []
    for node in map(whole_reference, function.module.mentions(name)):
        if call_of(node):
            calls.append(function.at(node).parent)
    for mention in mentions(function.program, name, then=r"\(", within=importers):
        callee = mention.at(whole_reference(mention.node))
        if call_of(callee.node) and callee.value == Definition(function):
            calls.append(callee.parent)
    return _mutations_of_all(calls)


def _mutations_of_all(uses: list[Expr]) -> list[ContainerWrite]:
    return list(dict.fromkeys(mutation for use in uses for mutation in _mutations(use, is_alias=True)))


def _item_path(use: Expr) -> tuple[tuple[Expr, ...], Expr]:
    """For the `x` of `x[a].get(b).values()`: the keys `a` and `b`, and the whole expression."""
    keys: list[Expr] = []
    while True:
        outer, method, taker = use.parent, _method_called(use.node), call_taking(use.node)
        if is_field(use.node, "subscript", "value"):
            keys.append(outer.field("subscript"))
            use = outer
        elif outer.node.type in ("boolean_operator", "conditional_expression"):  # (x or {})[a]
            use = outer
        elif method in ("items", "values"):
            use = outer.parent
        elif method == "get" or (method == "setdefault" and not _is_dropped(outer.parent.node)):
            use = outer.parent
            keys += use.field("arguments").children()[:1]
        elif taker and last_name(taker) in YIELD_SAME_ITEMS and _is_looped_over(taker):  # for item in sorted(x)
            use = use.at(taker)
        else:
            return tuple(keys), use


def _is_looped_over(node: Node) -> bool:
    return is_field(node, "for_statement", "right") or is_field(node, "for_in_clause", "right")


def _method_called(owner: Node) -> str:
    """`pop`, for the `x` of `x.pop()`."""
    if is_field(owner, "attribute", "object") and call_of(parent(owner)):
        return last_name(parent(owner))
    return ""


def _is_dropped(call: Node) -> bool:
    statement = parent(call)
    if statement.type == "await":
        statement = parent(statement)
    return statement.type == "expression_statement"


def _may_mutate_unseen(call: Expr) -> bool:
    if not _is_dropped(call.node) or ONLY_READS.fullmatch(last_name(call.node)):
        return False
    callee = call.field("function").value
    is_builtin = isinstance(callee, ExternalName) and callee.name.startswith("builtins.")
    return not is_builtin and not isinstance(callee, Definition)


def _alias(use: Expr) -> Expr | None:
    """A mention of the other name that this use gives to the container."""
    outer, target, call = parent(use.node), assignment_target(use.node), call_taking(use.node)
    if target and target.type in ("identifier", "attribute"):  # alias = x, or self.alias = x
        return use.at(field(target, "attribute"))
    if is_field(outer, "aliased_import", "name"):  # from a import x as alias
        return use.at(field(parent(outer), "alias"))
    if outer.type in ("default_parameter", "typed_default_parameter"):  # def f(alias=x)
        function = enclosing(outer, "function_definition", "lambda") or outer
        return _first_use(use.at(function), text(field(outer, "name")))
    if call:  # f(x)
        callee = use.at(call).field("function").value
        if isinstance(callee, Definition):
            return _receiving_parameter(callee, keyword_or_position(use.node))
    return None


def _receiving_parameter(callee: Definition, passed_as: str | int) -> Expr | None:
    function = callee.at.node
    if callee.is_class:
        methods = descendants_in_scope(function, "function_definition")
        function = next((method for method in methods if name_of(method) == "__init__"), function)
    if isinstance(passed_as, str):
        return _first_use(callee.at.at(function), passed_as)
    names = list(parameters(function))
    if callee.bound_to or callee.is_class:
        names = names[1:]
    for position, name in enumerate(names):
        if position == passed_as or name.startswith("*"):
            return _first_use(callee.at.at(function), name.lstrip("*"))
    return None


def _first_use(function: Expr, name: str) -> Expr | None:
    for node in descendants_in_scope(field(function.node, "body"), "identifier"):
        if text(node) == name and whole_reference(node) == node:
            return function.at(node)
    return None
