"""A call's arguments, and how a function's parameters receive them."""

from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from cronctl.source.python.flow import iterated
from cronctl.source.python.syntax import decorators, last_name, name_of, part, parts, quoted, scope, text
from cronctl.source.python.values import (
    Arguments,
    Definition,
    Entry,
    Expr,
    Frame,
    Items,
    Made,
    Table,
    Unknown,
    Value,
    as_unknown,
    options,
)


def arguments_of(call: Expr) -> Arguments:
    written = part(call.node, "arguments")
    nodes = parts(written) if written.type == "argument_list" else [written]
    keyed = ("keyword_argument", "dictionary_splat")
    positional = Items()
    for node in (node for node in nodes if node.type not in keyed):
        if not positional.gap:
            more = iterated(call.at(parts(node)[0])) if node.type == "list_splat" else Items((call.at(node),))
            positional = Items(positional.known + more.known, more.gap)
    return Arguments(positional, entries_of(call, [node for node in nodes if node.type in keyed]))


def entries_of(at: Expr, nodes: list[Node]) -> Table:
    """The keywords of a call, or the inside of a dict."""
    entries: list[Entry] = []
    gap = None
    for expr in map(at.at, nodes):
        if expr.node.type == "keyword_argument":
            entries.append(Entry(expr.holding(text(part(expr.node, "name"))), expr.part("value")))
        elif expr.node.type == "pair":
            entries.append(Entry(expr.part("key"), expr.part("value")))
        else:
            more = as_table(at.at((parts(expr.node) or [expr.node])[0]))
            # A call refuses a keyword that it is given twice, where a dict takes the later one.
            is_dict = at.node.type == "dictionary"
            entries = list(Table(tuple(entries)).updated(more).entries) if is_dict else [*entries, *more.entries]
            gap = gap or more.gap
    return Table(tuple(entries), gap)


def dict_of(arguments: Arguments) -> Table:
    """What `dict(...)` makes of its arguments, and `update(...)` too."""
    given = arguments.positional
    return (as_table(given.known[0]) if given.known else Table(gap=given.gap)).updated(arguments.keywords)


def as_table(expr: Expr) -> Table:
    """A dict. Where it is one of several, each of their entries may be in it."""
    if isinstance(value := expr.value, Table):
        return value
    choices = [choice for choice in options(value) if choice is not None]
    tables = [choice if isinstance(choice, Table) else Table(gap=as_unknown(choice, expr)) for choice in choices]
    entries = dict.fromkeys(replace(entry, certain=False) for table in tables for entry in table.entries)
    return Table(tuple(entries), next((table.gap for table in tables if table.gap), None))


def parameters(function: Node) -> Iterator[tuple[str, Node | None]]:
    """Each name with its default. `*args`, `**kwargs` and a bare `*` keep their stars."""
    listed = function.child_by_field_name("parameters")
    for node in parts(listed) if listed else ():
        name = parts(node)[0] if node.type.endswith("_parameter") else node
        if name.type != "positional_separator":
            yield text(name), node.child_by_field_name("value")


def is_method(function: Node) -> bool:
    return scope(function).type == "class_definition" and "staticmethod" not in map(last_name, decorators(function))


def receiver(method: Expr) -> Made | Definition:
    """What a method's first parameter is, where no call says more."""
    owner = Definition(method.at(scope(method.node)))
    return owner if "classmethod" in map(last_name, decorators(method.node)) else Made(owner, _unknown(owner), owner.at)


def _unknown(owner: Definition) -> Arguments:
    gap = Unknown(f"it depends on how `{name_of(owner.at.node)}` is constructed")
    return Arguments(Items(gap=gap), Table(gap=gap))


def unbound_parameter(function: Expr, name: Expr) -> Value:
    names = [written for written, _ in parameters(function.node)]
    if names[:1] == [text(name.node)] and is_method(function.node):
        return receiver(function)
    unknown = Unknown(f"{quoted(name.node)} is a parameter of `{name_of(function.node)}`", parameter_of=function)
    if f"**{text(name.node)}" in names:
        return Table(gap=unknown)
    return Items(gap=unknown) if f"*{text(name.node)}" in names else unknown


def bind(function: Definition, arguments: Arguments, call: Expr) -> Frame | None:
    """The function's frame for this call; None where Python would refuse the arguments."""
    positional = [call.holding(function.owner)] if function.owner else []
    positional += arguments.positional.known
    keywords, names = dict(arguments.keywords.by_key), {}
    gap = arguments.positional.gap
    for name, default in parameters(function.at.node):
        if name.startswith("**"):
            rest = tuple(entry for entry in arguments.keywords.entries if entry.key.value not in names)
            names[name[2:]], keywords = call.holding(Table(rest, arguments.keywords.gap)), {}
        elif name.startswith("*"):
            if name == "*" and positional:
                return None
            names[name[1:]], positional, gap = call.holding(Items(tuple(positional), gap)), [], None
        elif positional or name in keywords:
            names[name] = positional.pop(0) if positional else keywords.pop(name)
        elif doubt := gap or arguments.keywords.doubt:
            names[name] = call.holding(doubt)
        elif default:
            names[name] = function.at.at(default)
        else:
            return None
    if positional or keywords:
        return None
    return Frame(function.at.module, function.at.frame, function.at.node, names, call.frame.calls + 1)
