"""A dict or list after the statements that change it."""

import re
from dataclasses import replace
from itertools import chain

from tree_sitter import Node

from cronctl.source.python.aliases import Change, changes_via
from cronctl.source.python.arguments import arguments_of, as_table, dict_of
from cronctl.source.python.bindings import MUTATORS
from cronctl.source.python.flow import each_turn, iterated, runs
from cronctl.source.python.modules import Project
from cronctl.source.python.syntax import assigned_value, last_name, parts, reference
from cronctl.source.python.values import Entry, Expr, Items, Scalar, Table, Value, plain

CHANGING = rf"(?:\[[^\n]*\] *[|+]?=[^=]|(?:\[[^\n]*\])?\.(?:{'|'.join(MUTATORS)})\()"


def changed(container: Table | Items, mentions: list[Expr], seen_from: Node | None = None) -> Table | Items:
    """After the changes that start at these mentions of it. Without `seen_from`, each may or may not have been made."""
    for turn in chain.from_iterable(each_turn(mention, seen_from) for mention in mentions):
        for change in changes_via(turn):
            if (certain := runs(change.at, seen_from) if seen_from else None) is not False:
                container = _apply(container, change, bool(certain))
    return container


def uses_that_may_change(project: Project, name: str, owner: str) -> list[Expr]:
    """Each `name` and `x.name`, in the files that change something of that name or that name its owner."""
    changing, word = re.compile((re.escape(name) + CHANGING).encode()), owner.encode()
    near = [path for path in project.holding(name) if word in (code := project.sources[path]) or changing.search(code)]
    return [mention.at(reference(mention.node)) for mention in project.mentions(name, within=near)]


def removed(change: Change) -> Expr | None:
    """The key that a change takes out of the dict which it is made on."""
    at = change.at
    if last_name(at.node) not in ("pop", "popitem", "clear") and at.node.type != "delete_statement":
        return None
    return next(iter(change.keys or arguments_of(at).positional.known), at.holding(at.unknown()))


def added(made: Change) -> Table:
    """The entries that a change puts into the dict which it is made on."""
    keys, change = made.keys, made.at
    if made.is_opaque:
        return Table(gap=change.unknown("may change it"))
    if change.node.type == "assignment" and (value := assigned_value(change.node)):
        return Table((Entry(keys[0], change.at(value)),))
    if change.node.type == "augmented_assignment":
        return Table((Entry(keys[0], change.holding(change.unknown())),)) if keys else as_table(change.part("right"))
    method = last_name(change.node)
    if method not in ("update", "setdefault"):
        return Table()
    arguments = arguments_of(change)
    given = arguments.positional.known
    if method == "setdefault":
        return Table((Entry(*given[:2]),) if len(given) == 2 else ())
    return dict_of(arguments)


def _apply(container: Table | Items, change: Change, certain: bool) -> Table | Items:
    if isinstance(container, Items):
        return _changed_list(container, change)
    if change.is_within_item:
        return _changed_within(container, change, certain)
    if key := removed(change):
        return _without(container, plain(key.value), certain)
    new = added(change)
    entries = tuple(replace(entry, certain=entry.certain and certain) for entry in new.entries)
    if last_name(change.at.node) == "setdefault":
        absent = tuple(replace(entry, certain=entry.certain and not container.doubt) for entry in entries)
        return Table(absent + container.entries, container.gap)
    return container.updated(Table(entries, new.gap))


def _changed_within(container: Table, change: Change, certain: bool) -> Table:
    """`x[a][b] = c`. Where `a` is unknown, it may be any entry."""
    key = plain(change.keys[0].value)
    entries = []
    for entry in container.entries:
        is_meant = isinstance(key, Scalar) and plain(entry.key.value) == key
        if is_meant or not isinstance(key, Scalar):
            entry = replace(entry, value=_changed_inner(entry.value, change, certain and is_meant))
        entries.append(entry)
    return Table(tuple(entries), container.gap)


def _changed_inner(inner: Expr, change: Change, certain: bool) -> Expr:
    if not isinstance(value := inner.value, Table | Items):
        return inner
    return inner.holding(_apply(value, change.inner, certain))


def _without(container: Table, key: Value, certain: bool) -> Table:
    if isinstance(key, Scalar) and certain:
        return Table(tuple(entry for entry in container.entries if plain(entry.key.value) != key), container.gap)
    spared = [isinstance(key, Scalar) and plain(entry.key.value) != key for entry in container.entries]
    entries = zip(container.entries, spared, strict=True)
    return Table(tuple(entry if safe else replace(entry, certain=False) for entry, safe in entries), container.gap)


def _changed_list(container: Items, change: Change) -> Items:
    """A changed list is only known as the items that it may hold."""
    if change.is_within_item:
        return replace(container, known=tuple(_changed_inner(item, change, False) for item in container.known))
    at, method = change.at, last_name(change.at.node)
    if change.keys or method not in ("append", "add", "extend"):
        return Items(gap=at.unknown("may change it"))
    given = [at.at(node) for node in parts(at.part("arguments").node)][:1]
    more = iterated(given[0]) if given and method == "extend" else Items(tuple(given))
    return Items(container.known + more.known, container.gap or more.gap, is_exact=False)
