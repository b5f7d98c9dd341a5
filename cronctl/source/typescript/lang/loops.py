"""What a loop goes over: an array, or what a registry's own code stores in one."""

from tree_sitter import Node

from cronctl.source.spec import Unknown, UnknownKind
from cronctl.source.typescript.lang.classes import members_of
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    argument_nodes,
    call_of,
    call_taking,
    called_name,
    children,
    field,
    is_a,
    name_of,
    receiver,
    text,
    unwrap,
)
from cronctl.source.typescript.lang.values import Expression, Lazy, Value, array
from cronctl.source.typescript.lang.writes import assignments

ITERATORS = {"forEach", "map", "flatMap"}
ADDERS = {"push", "add", "set"}


def looped_over(binder: Expression) -> Expression | None:
    """`jobs`, for the loop in `for (const job of jobs)` and for the function in `jobs.forEach((job) => ...)`."""
    if binder.node.type == "for_in_statement" and text(field(binder.node, "operator")) == "of":
        return binder.field("right")
    call = call_taking(binder.node)
    if call and called_name(call) in ITERATORS:
        return binder.at(receiver(call))
    return None


def entries_of(evaluator: Evaluator, iterable: Expression) -> Value:
    """An array, or why it is unknown."""
    value = evaluator.resolve(iterable)
    if isinstance(value, Unknown) and value.needs:
        return value
    stored = _stored(iterable)
    if not stored:
        return value
    return array([], Unknown(UnknownKind.CHANGED, "it is filled at run time"), stored)


def _stored(iterable: Expression) -> list[Lazy]:
    """What `this.jobs.push(job)` or `jobs.set(name, job)` put into a collection that began empty."""
    node = unwrap(iterable.node) or iterable.node
    gives_pairs = is_a(iterable.node.parent, "for_in_statement")  # for (const [name, job] of jobs)
    if node.type == "call_expression" and called_name(node) in ("values", "entries"):
        gives_pairs = called_name(node) == "entries"
        node = receiver(node) or node
    scope = _scope_if_empty(iterable._replace(node=node))
    if scope is None:
        return []
    found: list[Lazy] = []
    for name in iterable.file.occurrences(text(node).removeprefix("this."), scope):
        collection = name.parent if name.type.endswith("property_identifier") else name
        method = field(collection and collection.parent, "property")
        call = call_of(method) if method and text(method) in ADDERS and text(collection) == text(node) else None
        given: list[Lazy] = [iterable.at(argument) for argument in argument_nodes(call)]
        if text(method) != "set":
            found += given
        elif len(given) == 2:
            found.append(array(given) if gives_pairs else given[1])
    return found


def _scope_if_empty(collection: Expression) -> Node | None:
    """The class or block of a property that starts as `[]`, or of any `new Map()` or `new Set()`."""
    file, node, _ = collection
    starts: list[Node | None] = []
    scope = None
    if text(field(node, "object")) == "this":
        key = text(field(node, "property"))
        scope = file.enclosing(node, CLASSES) or file.root
        starts = [field(member, "value") for member in members_of(scope) if name_of(member) == key]
        starts += [field(assignment, "right") for _, assignment in assignments(file, key, scope)]
    elif node.type == "identifier":
        variable = file.lookup(node)
        if variable and is_a(field(variable.node, "value"), "new_expression"):  # the evaluator reads an array's pushes
            scope, starts = variable.scope, [field(variable.node, "value")]
    values = [start for start in starts if start]
    if values and all(map(_is_empty, values)):
        return scope
    return None


def _is_empty(value: Node) -> bool:
    if value.type == "new_expression":
        return called_name(value) in ("Map", "Set") and not argument_nodes(value)
    return value.type == "array" and not children(value)
