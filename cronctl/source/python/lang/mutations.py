"""A dict or list after the writes to it."""

import re
from dataclasses import replace

from tree_sitter import Node

from cronctl.source.python.lang.aliases import ContainerWrite, mutations_from
from cronctl.source.python.lang.arguments import arguments_of, dict_from
from cronctl.source.python.lang.flow import has_run, iterations
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.scopes import MUTATORS
from cronctl.source.python.lang.syntax import assigned_value, last_name, whole_reference
from cronctl.source.python.lang.values import (
    Container,
    DictEntry,
    DictValue,
    Expr,
    ListValue,
    Scalar,
    Value,
    as_dict,
    as_list,
    mentions,
    unwrap_enum,
)
from cronctl.source.spec import Unknown, UnknownKind

# What follows a name that is written to: `["a"] = 1`, `.update(` or `["a"].pop(`.
WRITE = rf"(?:\[[^\n]*\] *[|+]?=[^=]|(?:\[[^\n]*\])?\.(?:{'|'.join(MUTATORS)})\()"


def after_mutations(container: Container, uses: list[Expr], seen_from: Node | None = None) -> Container:
    """After the writes that these uses of it lead to. Without `seen_from`, each may or may not have happened."""
    for use in uses:
        for iteration in iterations(use, seen_from):
            for mutation in mutations_from(iteration):
                happened = has_run(mutation.at, seen_from) if seen_from else None
                if happened is not False:
                    container = _apply(container, mutation, is_certain=bool(happened))
    return container


def possible_writers(program: PythonProgram, name: str, owner: str) -> list[Expr]:
    """Each `name` and `x.name`, in the files that write to something of that name or that name its owner."""
    write = re.compile((re.escape(name) + WRITE).encode())
    sources = program.files.sources
    paths = [
        path
        for path in program.files.containing(name)
        if owner.encode() in sources[path] or write.search(sources[path])
    ]
    return [mention.at(whole_reference(mention.node)) for mention in mentions(program, name, within=paths)]


def removed_key(mutation: ContainerWrite) -> Expr | None:
    """`a`, for `del x[a]` and `x.pop(a)`. It is unknown for `x.clear()`."""
    at = mutation.at
    if at.node.type != "delete_statement" and last_name(at.node) not in ("pop", "popitem", "clear"):
        return None
    keys = mutation.keys or arguments_of(at).positional.items
    if keys:
        return keys[0]
    return at.with_value(at.unknown())


def added_entries(mutation: ContainerWrite) -> DictValue:
    """The entries that a write puts into its dict."""
    keys, at = mutation.keys, mutation.at
    if mutation.is_opaque:
        return DictValue.unreadable(at, _may_change(at))
    value = assigned_value(at.node)
    if value:  # x[a] = b
        return DictValue((DictEntry(keys[0], at.at(value)),))
    if at.node.type == "augmented_assignment" and keys:  # x[a] += b
        return DictValue((DictEntry(keys[0], at.with_value(at.unknown())),))
    if at.node.type == "augmented_assignment":  # x |= y
        return as_dict(at.field("right"))
    if last_name(at.node) == "update":
        return dict_from(arguments_of(at), at)
    if last_name(at.node) == "setdefault":
        given = arguments_of(at).positional.items
        if len(given) == 2:
            return DictValue((DictEntry(given[0], given[1]),))
    return DictValue()


def _may_change(at: Expr) -> Unknown:
    return at.unknown("may change it", UnknownKind.CHANGED)


def _apply(container: Container, mutation: ContainerWrite, *, is_certain: bool) -> Container:
    if isinstance(container, ListValue):
        return _apply_to_list(container, mutation)
    if mutation.is_within_item:
        return _apply_to_entries(container, mutation, is_certain=is_certain)
    removed = removed_key(mutation)
    if removed:
        return _without(container, unwrap_enum(removed.value), is_certain=is_certain)
    added = added_entries(mutation)
    is_default = last_name(mutation.at.node) == "setdefault"
    if not is_certain or (is_default and container.unknown_keys):
        added = replace(added, entries=tuple(entry._replace(is_certain=False) for entry in added.entries))
    if is_default:  # what is there already wins
        return DictValue(added.entries + container.entries, container.unread)
    return container.updated(added)


def _apply_to_entries(container: DictValue, mutation: ContainerWrite, *, is_certain: bool) -> DictValue:
    """`x[a][b] = c`. Where `a` is unknown, it may be any entry."""
    key = unwrap_enum(mutation.keys[0].value)
    entries = []
    for entry in container.entries:
        if not isinstance(key, Scalar):
            entry = entry._replace(value=_apply_to_item(entry.value, mutation, is_certain=False))
        elif unwrap_enum(entry.key.value) == key:
            entry = entry._replace(value=_apply_to_item(entry.value, mutation, is_certain=is_certain))
        entries.append(entry)
    return DictValue(tuple(entries), container.unread)


def _apply_to_item(item: Expr, mutation: ContainerWrite, *, is_certain: bool) -> Expr:
    value = item.value
    if isinstance(value, Container):
        return item.with_value(_apply(value, mutation.of_item(), is_certain=is_certain))
    return item


def _without(container: DictValue, key: Value, *, is_certain: bool) -> DictValue:
    entries = []
    for entry in container.entries:
        if isinstance(key, Scalar) and unwrap_enum(entry.key.value) != key:
            entries.append(entry)
        elif not (isinstance(key, Scalar) and is_certain):
            entries.append(entry._replace(is_certain=False))
    return DictValue(tuple(entries), container.unread)


def _apply_to_list(container: ListValue, mutation: ContainerWrite) -> ListValue:
    """A changed list is only known as the items that it may hold."""
    if mutation.is_within_item:
        items = tuple(_apply_to_item(item, mutation, is_certain=False) for item in container.items)
        return replace(container, items=items)
    method = last_name(mutation.at.node)
    if mutation.keys or method not in ("append", "add", "extend"):
        return ListValue(unknown_items=_may_change(mutation.at))
    added = ListValue(tuple(mutation.at.field("arguments").children()[:1]))
    if method == "extend" and added.items:
        added = as_list(added.items[0])
    return ListValue(container.items + added.items, container.unknown_items or added.unknown_items, is_exact=False)
