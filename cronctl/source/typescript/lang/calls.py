"""A call that hands a schedule to an engine, and the jobs that it stands for in a helper or a loop."""

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.typescript.fields import Values, schedule_of
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.references import uses
from cronctl.source.typescript.lang.syntax import CLASSES, call_of, called_name, callee, excerpt, field, name_of, text
from cronctl.source.typescript.lang.values import (
    Declaration,
    Expression,
    External,
    Frames,
    Instance,
    Record,
    Unknown,
    Value,
    array,
)
from cronctl.source.typescript.lang.variables import made_object

MAX_HOPS = 4
MAX_JOBS = 2000
ITERATORS = {"forEach", "map", "flatMap"}


class Slot(NamedTuple):
    """Where a site keeps a value: an expression, and the keys to take from it."""

    at: Expression | None
    keys: tuple[str, ...] = ()


class Site(NamedTuple):
    call: Expression
    via: str
    engine: str  # the package
    slots: dict[str, Slot]
    name_is_key: bool = False

    def values(self, evaluator: Evaluator, frames: Frames) -> Values:
        values: Values = {}
        for role, (at, keys) in self.slots.items():
            value = evaluator.resolve(evaluator.get(at._replace(frames=frames) if at else None, *keys))
            role = role.partition(":")[0]  # `schedule:cron` is a second place to look for `schedule`
            if values.get(role) is None or (isinstance(values[role], Unknown) and isinstance(value, str)):
                values[role] = _queue_name(evaluator, value, at) if role == "lane" else value
        return values


class Context(NamedTuple):
    """One call of a helper, or one turn of a loop."""

    binder: Node
    at: Expression  # the call, or the array
    position: int | None = None
    is_certain: bool = True


class Expansion(NamedTuple):
    values: Values
    place: Expression
    call: Expression  # the outermost call that leads to the site
    is_certain: bool  # false for an entry that its array may lack


def expansions(evaluator: Evaluator, site: Site, chain: tuple[Context, ...] = ()) -> list[Expansion]:
    """One job, unless following the callers or the loop tells more than the site does by itself."""
    frames, place = _frames(evaluator, chain)
    values = site.values(evaluator, frames)
    call = next((context.at for context in chain[::-1] if context.position is None), site.call)
    own = Expansion(values, place or site.call, call, all(context.is_certain for context in chain))
    wanted = [value for value in _identity(values) if isinstance(value, Unknown) and value.needs]
    if not wanted or len(chain) >= MAX_HOPS:
        return [own]
    found: list[Expansion] = []
    for context in _contexts(evaluator, wanted[0].needs, frames):
        if len(found) > MAX_JOBS or any(context.binder == earlier.binder for earlier in chain):
            return [own]
        found += expansions(evaluator, site, (*chain, context))
    return found if any(_unknowns(each.values) < _unknowns(values) for each in found) else [own]


def _identity(values: Values) -> tuple[Value, ...]:
    return schedule_of(values), values.get("name"), values.get("lane")


def _unknowns(values: Values) -> int:
    return sum(isinstance(value, Unknown) for value in _identity(values))


def _frames(evaluator: Evaluator, chain: tuple[Context, ...]) -> tuple[Frames, Expression | None]:
    frames: dict[int, Record] = {}
    place = None
    for binder, at, index, _ in chain * 2:  # twice, as one may depend on another in either order
        place = at = at._replace(frames=frames)
        if index is None:
            frames[binder.id] = evaluator.arguments(at)
        elif isinstance(items := evaluator.resolve(at), Record) and index < len(items.items):
            item = items.items[index]
            frames[binder.id] = array([item, float(index)])
            place = item if isinstance(item, Expression) else at
    return frames, place


def _contexts(evaluator: Evaluator, binder: Expression | None, frames: Frames, hops: int = 0) -> Iterator[Context]:
    if binder is None or hops > MAX_HOPS:
        return
    if not (looped := looped_over(binder)):
        yield from (Context(binder.node, call) for call in callers(evaluator, binder))
        return
    items = evaluator.resolve(looped._replace(frames=frames))
    if isinstance(items, Unknown):
        yield from _contexts(evaluator, items.needs, frames, hops + 1)
    elif isinstance(items, Record) and items.is_array:
        for index in range(len(items.items)):
            yield Context(binder.node, looped, index, is_certain=index < len(items.fields))


def looped_over(binder: Expression) -> Expression | None:
    if binder.node.type == "for_in_statement":
        return binder.at(field(binder.node, "right")) if text(field(binder.node, "operator")) == "of" else None
    arguments = binder.node.parent
    if arguments and arguments.type == "arguments" and (call := arguments.parent) and called_name(call) in ITERATORS:
        return binder.at(field(callee(call), "object"))
    return None


def callers(evaluator: Evaluator, function: Expression) -> Iterator[Expression]:
    file, node = function.file, function.node
    if binding := file.binding_of(node):
        names = uses(evaluator, binding)
    elif node.type == "method_definition" and name_of(node) != "constructor":
        names = list(_method_uses(evaluator, function))
    else:
        names = []
    return (Expression(name.file, call) for name in names if (call := call_of(name.node)))


def _method_uses(evaluator: Evaluator, method: Expression) -> Iterator[Expression]:
    program, name = evaluator.program, name_of(method.node)
    owner = name_of(method.file.enclosing(method.node, CLASSES)).encode()
    for file in program.files(path for path in program.words.paths(name) if owner in program.data(path)):
        for node in file.occurrences(name):
            if (parent := node.parent) and parent.type == "member_expression":
                value = evaluator.value(Expression(file, parent))
                if isinstance(value, Declaration) and value.node == method.node:
                    yield Expression(file, parent)


def _queue_name(evaluator: Evaluator, queue: Value, at: Expression | None) -> Value:
    queue = made_object(queue) or queue
    if isinstance(queue, Instance) and isinstance(queue.of, External):
        name = evaluator.resolve(evaluator.get(queue.arguments, "0"))
        return "default" if name is None else name
    needs = queue.needs if isinstance(queue, Unknown) else None
    return Unknown(f"the queue behind {excerpt(at.node if at else None)} was not found", needs)
