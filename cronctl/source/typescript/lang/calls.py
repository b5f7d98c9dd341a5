"""Who gives a function or a loop its arguments, and what an expression inside it is for each of them."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.spec import Unknown
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.references import uses
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    call_of,
    call_taking,
    called_name,
    field,
    name_of,
    receiver,
    text,
)
from cronctl.source.typescript.lang.values import Declaration, Expression, Frames, Record, Value, array

MAX_CALL_DEPTH = 4
MAX_EXPANSIONS = 2000
ITERATORS = {"forEach", "map", "flatMap"}

NamedValues = dict[str, Value]


class Invocation(NamedTuple):
    """One call of a helper, or one turn of a loop."""

    binder: Node  # the function or loop
    at: Expression  # the call, or the array
    position: int | None = None  # in the array
    is_certain: bool = True


class Expansion(NamedTuple):
    """The values that a call gets on one way to it."""

    values: NamedValues
    place: Expression  # the call or the array's entry that gives them
    call: Expression  # the outermost call on that way
    is_certain: bool  # false for an entry that its array may lack


def expand(
    evaluator: Evaluator,
    call: Expression,
    read: Callable[[Frames], NamedValues],
    essential: Callable[[NamedValues], Iterable[Value]],
    chain: tuple[Invocation, ...] = (),
) -> list[Expansion]:
    """Reads a call's values once for each caller and loop entry, where that makes more of the essential ones known."""

    def unknowns(values: NamedValues) -> list[Unknown]:
        return [value for value in essential(values) if isinstance(value, Unknown)]

    frames, place = _frames(evaluator, chain)
    values = read(frames)
    calls = [call, *(invocation.at for invocation in chain if invocation.position is None)]
    own = Expansion(values, place or call, calls[-1], all(invocation.is_certain for invocation in chain))
    binders = [unknown.needs for unknown in unknowns(values) if unknown.needs]
    if not binders or len(chain) >= MAX_CALL_DEPTH:
        return [own]
    found: list[Expansion] = []
    for invocation in _invocations(evaluator, binders[0], frames):
        is_recursive = any(invocation.binder == earlier.binder for earlier in chain)
        if is_recursive or len(found) > MAX_EXPANSIONS:
            return [own]
        found += expand(evaluator, call, read, essential, (*chain, invocation))
    if any(len(unknowns(each.values)) < len(unknowns(values)) for each in found):
        return found
    return [own]


def _frames(evaluator: Evaluator, chain: tuple[Invocation, ...]) -> tuple[Frames, Expression | None]:
    """What each function and loop of a chain is given, and where the last of that is written."""
    frames: dict[int, Record] = {}
    place = None
    for invocation in chain + chain:  # twice, as one may depend on another in either order
        place = invocation.at._replace(frames=frames)
        if invocation.position is None:
            frames[invocation.binder.id] = evaluator.arguments(place)
            continue
        items = evaluator.resolve(place)
        if isinstance(items, Record) and invocation.position < len(items.items):
            item = items.items[invocation.position]
            frames[invocation.binder.id] = array([item, float(invocation.position)])
            if isinstance(item, Expression):
                place = item
            elif isinstance(item, Record) and item.written_at:
                place = item.written_at
    return frames, place


def _invocations(
    evaluator: Evaluator, binder: Expression | None, frames: Frames, depth: int = 0
) -> Iterator[Invocation]:
    if binder is None or depth > MAX_CALL_DEPTH:
        return
    iterable = looped_over(binder)
    if iterable is None:
        yield from (Invocation(binder.node, call) for call in callers(evaluator, binder))
        return
    items = evaluator.resolve(iterable._replace(frames=frames))
    if isinstance(items, Unknown):  # the array is itself a parameter
        yield from _invocations(evaluator, items.needs, frames, depth + 1)
    elif isinstance(items, Record) and items.is_array:
        for position in range(len(items.items)):
            yield Invocation(binder.node, iterable, position, is_certain=position < len(items.fields))


def looped_over(binder: Expression) -> Expression | None:
    """`jobs`, for the loop in `for (const job of jobs)` and for the function in `jobs.forEach((job) => ...)`."""
    if binder.node.type == "for_in_statement" and text(field(binder.node, "operator")) == "of":
        return binder.field("right")
    call = call_taking(binder.node)
    if call and called_name(call) in ITERATORS:
        return binder.at(receiver(call))
    return None


def callers(evaluator: Evaluator, function: Expression) -> Iterator[Expression]:
    """The calls of a function or method."""
    binding = function.file.binding_of(function.node)
    names: Iterable[Expression] = ()
    if binding:
        names = uses(evaluator, binding)
    elif function.node.type == "method_definition" and name_of(function.node) != "constructor":
        names = _method_uses(evaluator, function)
    for name in names:
        call = call_of(name.node)
        if call:
            yield Expression(name.file, call)


def _method_uses(evaluator: Evaluator, method: Expression) -> Iterator[Expression]:
    program = evaluator.program
    name = name_of(method.node)
    class_name = name_of(method.file.enclosing(method.node, CLASSES)).encode()
    for file in program.files(path for path in program.words.paths(name) if class_name in program.data(path)):
        for node in file.occurrences(name):
            parent = node.parent
            if parent and parent.type == "member_expression":
                value = evaluator.value(Expression(file, parent))
                if isinstance(value, Declaration) and value.node == method.node:
                    yield Expression(file, parent)
