"""A call's arguments, and how a function's parameters receive them."""

from tree_sitter import Node

from cronctl.source.python.lang.syntax import (
    children,
    decorator_names,
    enclosing_scope,
    field,
    first_child,
    name_of,
    quoted,
    text,
)
from cronctl.source.python.lang.values import (
    Arguments,
    CallResult,
    Definition,
    DictEntry,
    DictValue,
    Expr,
    Frame,
    ListValue,
    UnreadPart,
    Value,
    as_dict,
    as_list,
)
from cronctl.source.spec import Unknown, UnknownKind


def arguments_of(call: Expr) -> Arguments:
    written = field(call.node, "arguments")
    nodes = children(written) if written.type == "argument_list" else [written]  # f(x for x in y) has no list
    keywords = []
    positional = ListValue()
    for node in nodes:
        if node.type in ("keyword_argument", "dictionary_splat"):
            keywords.append(node)
        elif positional.unknown_items:
            continue  # after `*unknown`, no position is known
        elif node.type == "list_splat":
            spread = as_list(call.at(first_child(node)))
            positional = ListValue(positional.items + spread.items, spread.unknown_items)
        else:
            positional = ListValue((*positional.items, call.at(node)))
    return Arguments(positional, entries_of(call, keywords))


def entries_of(at: Expr, nodes: list[Node]) -> DictValue:
    """The keywords of a call, or the inside of a dict."""
    entries: list[DictEntry] = []
    unread: list[UnreadPart] = []
    for node in nodes:
        expr = Expr(node, at.frame)
        if node.type == "keyword_argument":
            entries.append(DictEntry(expr.with_value(expr.field("name").text), expr.field("value")))
        elif node.type == "pair":
            entries.append(DictEntry(expr.field("key"), expr.field("value")))
        else:
            spread = as_dict(at.at(first_child(node)))
            unread += spread.unread
            # A dict takes the later of two equal keys, where a call refuses a keyword that it is given twice.
            if at.node.type == "dictionary":
                entries = list(DictValue(tuple(entries)).updated(spread).entries)
            else:
                entries += spread.entries
    return DictValue(tuple(entries), tuple(dict.fromkeys(unread)))


def dict_from(arguments: Arguments, call: Expr) -> DictValue:
    """What `dict(...)` makes of its arguments, and `update(...)` too."""
    positional = arguments.positional
    start = DictValue()
    if positional.items:
        start = as_dict(positional.items[0])
    elif positional.unknown_items:
        start = DictValue.unreadable(call, positional.unknown_items)
    return start.updated(arguments.keywords)


def parameters(function: Node) -> dict[str, Node | None]:
    """Each name with its default. `*args`, `**kwargs` and a bare `*` keep their stars."""
    listed = function.child_by_field_name("parameters")
    if listed is None:
        return {}
    defaults = {}
    for node in children(listed):
        name = first_child(node) if node.type.endswith("_parameter") else node
        if name.type != "positional_separator":
            defaults[text(name)] = node.child_by_field_name("value")
    return defaults


def is_method(function: Node) -> bool:
    return enclosing_scope(function).type == "class_definition" and "staticmethod" not in decorator_names(function)


def any_receiver(method: Expr) -> CallResult | Definition:
    """What a method's `self` or `cls` is, where no call says more."""
    owner = Definition(method.at(enclosing_scope(method.node)))
    if "classmethod" in decorator_names(method.node):
        return owner
    return any_instance(owner, owner.at)


def any_instance(cls: Definition, at: Expr) -> CallResult:
    """One whose construction is not known. At the class itself, it may also be of any subclass."""
    why = Unknown(UnknownKind.PARAMETER, f"it depends on how `{name_of(cls.at.node)}` is constructed", needs=cls.at)
    return CallResult(cls, Arguments(ListValue(unknown_items=why), DictValue.unreadable(cls.at, why)), at)


def unbound_parameter(function: Expr, name: Expr) -> Value:
    """A parameter's value, where the function is read without a call."""
    names = list(parameters(function.node))
    if names[:1] == [name.text] and is_method(function.node):
        return any_receiver(function)
    reason = f"{quoted(name.node)} is a parameter of `{name_of(function.node)}`"
    unknown = Unknown(UnknownKind.PARAMETER, reason, needs=function)
    if f"**{name.text}" in names:
        return DictValue.unreadable(name, unknown)
    if f"*{name.text}" in names:
        return ListValue(unknown_items=unknown)
    return unknown


def bind(function: Definition, arguments: Arguments, call: Expr) -> Frame | None:
    """The function's frame for this call; None where Python would refuse the arguments."""
    positional = list(arguments.positional.items)
    if function.bound_to:
        positional.insert(0, call.with_value(function.bound_to))
    more_positional = arguments.positional.unknown_items
    keywords = dict(arguments.keywords.by_key)
    names: dict[str, Expr] = {}
    for name, default in parameters(function.at.node).items():
        if name.startswith("**"):
            rest = tuple(entry for entry in arguments.keywords.entries if entry.key.value not in names)
            names[name[2:]] = call.with_value(DictValue(rest, arguments.keywords.unread))
            keywords = {}
        elif name.startswith("*"):
            if name == "*" and positional:
                return None
            names[name[1:]] = call.with_value(ListValue(tuple(positional), more_positional))
            positional, more_positional = [], None
        elif positional:
            names[name] = positional.pop(0)
        elif name in keywords:
            names[name] = keywords.pop(name)
        elif more_positional or arguments.keywords.unknown_keys:
            names[name] = call.with_value(more_positional or arguments.keywords.unknown_keys)
        elif default:
            names[name] = function.at.at(default)
        else:
            return None
    if positional or keywords:
        return None
    return function.at.frame.enter(function.at.node, names, call.frame.call_depth + 1)
