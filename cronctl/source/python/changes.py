"""A dict or list after the statements that change it."""

from dataclasses import replace

from tree_sitter import Node

from cronctl.source.python.arguments import arguments_of, dict_of
from cronctl.source.python.bindings import MUTATORS, change_through
from cronctl.source.python.flow import each_turn, iterated, runs
from cronctl.source.python.modules import Project
from cronctl.source.python.syntax import above, assigned_value, is_part, last_name, parts, reference
from cronctl.source.python.values import Entry, Expr, Items, Scalar, Table, Unknown, plain


def changed(container: Table | Items, mentions: list[Expr], seen_from: Node | None) -> Table | Items:
    """Each mention is the container's name at the start of a change. Changes in other files are seen from nowhere."""
    for mention in mentions:
        for turn in each_turn(mention, seen_from):
            change = turn.at(change_through(turn.node) or turn.node)
            if (certain := runs(change, seen_from) if seen_from else None) is not False:
                container = _apply(container, keys_after(turn), change, bool(certain))
    return container


def changes_to(project: Project, name: str) -> list[Expr]:
    """Each `name` or `x.name` in the project that starts a change."""
    return project.once(_changes_to, project, name)


def _changes_to(project: Project, name: str) -> list[Expr]:
    changing = rf"(?:\[[^\n]*\] *[|+]?=[^=]|(?:\[[^\n]*\])?\.(?:{'|'.join(MUTATORS)})\()"
    uses = (mention.at(reference(mention.node)) for mention in project.mentions(name, changing))
    return [use for use in uses if change_through(use.node)]


def keys_after(container: Expr) -> list[Expr]:
    """`a` and `b`, for the `x` of `x[a][b]`."""
    keys = []
    while is_part(container.node, "subscript", "value"):
        container = container.at(above(container.node))
        keys.append(container.part("subscript"))
    return keys


def added(keys: list[Expr], change: Expr) -> Table:
    """The entries that a change puts into the dict which it is made on. It has one key at most."""
    if change.node.type == "assignment" and (value := assigned_value(change.node)):
        return Table((Entry(keys[0], change.at(value)),))
    if change.node.type == "augmented_assignment":
        return Table((Entry(keys[0], change.holding(change.unknown())),))
    method = last_name(change.node)
    if method not in ("update", "setdefault"):
        return Table()
    arguments = arguments_of(change)
    given = arguments.positional.known
    if method == "setdefault":
        return Table((Entry(*given[:2]),) if len(given) == 2 else ())
    return dict_of(arguments)


def _apply(container: Table | Items, keys: list[Expr], change: Expr, certain: bool) -> Table | Items:
    if isinstance(container, Items):
        return _grown(container, keys, change)
    if len(keys) > (change.node.type != "call"):
        return _changed_within(container, keys, change, certain)
    method = last_name(change.node)
    if method in ("pop", "popitem", "clear") or change.node.type == "delete_statement":
        return _without(container, keys or list(arguments_of(change).positional.known[:1]), certain)
    new = added(keys, change)
    entries = tuple(replace(entry, certain=entry.certain and certain) for entry in new.entries)
    if method == "setdefault":
        absent = tuple(replace(entry, certain=entry.certain and not container.doubt) for entry in entries)
        return Table(absent + container.entries, container.gap)
    return container.updated(Table(entries, new.gap))


def _changed_within(container: Table, keys: list[Expr], change: Expr, certain: bool) -> Table:
    """`x[a][b] = c`. Where `a` is unknown, it may be any entry."""
    key = plain(keys[0].value)
    entries = []
    for entry in container.entries:
        is_meant = isinstance(key, Scalar) and plain(entry.key.value) == key
        if (is_meant or not isinstance(key, Scalar)) and isinstance(inner := entry.value.value, Table | Items):
            entry = replace(entry, value=entry.value.holding(_apply(inner, keys[1:], change, certain and is_meant)))
        entries.append(entry)
    return Table(tuple(entries), container.gap)


def _without(container: Table, keys: list[Expr], certain: bool) -> Table:
    key = plain(keys[0].value) if keys else Unknown("")
    if isinstance(key, Scalar) and certain:
        return Table(tuple(entry for entry in container.entries if plain(entry.key.value) != key), container.gap)
    spared = [isinstance(key, Scalar) and plain(entry.key.value) != key for entry in container.entries]
    entries = zip(container.entries, spared, strict=True)
    return Table(tuple(entry if safe else replace(entry, certain=False) for entry, safe in entries), container.gap)


def _grown(container: Items, keys: list[Expr], change: Expr) -> Items:
    """A changed list is only known as the items that it may hold."""
    method = last_name(change.node)
    if keys or method not in ("append", "add", "extend"):
        return Items(gap=change.unknown("changes it"))
    given = [change.at(node) for node in parts(change.part("arguments").node)][:1]
    more = iterated(given[0]) if given and method == "extend" else Items(tuple(given))
    return Items(container.known + more.known, container.gap or more.gap, is_exact=False)
