"""Follows a call back to where each of its jobs is declared.

A value that is unknown says what it `needs`: a function's callers, a loop's entries, or a class's subclasses and
instances. Each of those is an Invocation, and the call is read again for each, until it needs nothing more.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.spec import Unknown
from cronctl.source.typescript.lang.callers import callers, constructions
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.loops import entries_of, looped_over
from cronctl.source.typescript.lang.operators import is_true
from cronctl.source.typescript.lang.references import uses
from cronctl.source.typescript.lang.syntax import CLASSES, exits, field, is_a, name_of, receiver, text
from cronctl.source.typescript.lang.values import (
    NOT_CONSTRUCTED,
    Declaration,
    Expression,
    Frames,
    Instance,
    Record,
    Value,
    array,
)

MAX_CALL_DEPTH = 6
MAX_EXPANSIONS = 2000

NamedValues = dict[str, Value]


class Invocation(NamedTuple):
    """One call of a helper, one turn of a loop, one subclass, or one `new`."""

    binder: Node  # the function, loop or class
    at: Expression  # the call, the array, or the subclass
    position: int | None = None  # in the array
    is_certain: bool = True
    only_fills_in: bool = False  # the one `new` of a subclass, which is the same job


class Expansion(NamedTuple):
    """The values that a call gets on one way to it."""

    values: NamedValues
    place: Expression  # the call, the array's entry or the subclass that gives them
    call: Expression  # the outermost call on that way
    is_certain: bool  # false for an entry that its array may lack
    needs: Expression | None  # what would tell more, and could not be followed
    is_followed: bool  # false for the call itself


class Tracer(NamedTuple):
    evaluator: Evaluator
    call: Expression
    read: Callable[[Frames], NamedValues]
    essential: Callable[[NamedValues], Iterable[Value]]  # what tells one job from another

    def expand(self, chain: tuple[Invocation, ...] = ()) -> list[Expansion]:
        """The call's values once for each invocation, where that makes more of the essential ones known."""
        frames, place = _frames(self.evaluator, chain)
        calls = [self.call, *(invocation.at for invocation in chain if _is_call(invocation))]
        if chain and any(_is_ruled_out(self.evaluator, call, frames) for call in calls):
            return []
        values = self.read(frames)
        binders = self._needed(values)
        is_certain = all(invocation.is_certain for invocation in chain)
        own = Expansion(values, place or self.call, calls[-1], is_certain, next(iter(binders), None), bool(chain))
        if not own.needs or len(chain) >= MAX_CALL_DEPTH:
            return [own]
        invocations = list(_invocations(self.evaluator, own.needs, frames, chain))
        is_recursive = any(each.binder == earlier.binder for each in invocations[:1] for earlier in chain)
        if not invocations or is_recursive or len(invocations) > MAX_EXPANSIONS:
            return [own]
        found: list[Expansion] = []
        for invocation in invocations:
            found += self.expand((*chain, invocation))
            if len(found) > MAX_EXPANSIONS:
                return [own]
        if not found or any(len(self._unknowns(each.values)) < len(self._unknowns(values)) for each in found):
            return found
        if len(found) == 1:  # its only caller gives a value that is no better known, but for a better reason
            return [own._replace(values=found[0].values, needs=found[0].needs)]
        if any(each.needs is None for each in found):
            return found
        return [own]

    def _unknowns(self, values: NamedValues) -> list[Unknown]:
        return [value for value in self.essential(values) if isinstance(value, Unknown)]

    def _needed(self, values: NamedValues) -> list[Expression]:
        """Classes come last, since a method's call may tell its instance too."""
        binders = [unknown.needs for unknown in self._unknowns(values) if unknown.needs]
        return sorted(binders, key=lambda binder: class_behind(binder) is not None)


def class_behind(binder: Expression) -> Declaration | None:
    """For a class or its constructor."""
    node: Node | None = binder.node
    if name_of(node) == "constructor":
        node = binder.file.enclosing(binder.node, CLASSES)
    if node and node.type in CLASSES:
        return Declaration(binder.file, node)
    return None


def _is_call(invocation: Invocation) -> bool:
    return invocation.position is None and invocation.at.node.type not in CLASSES


def _frames(evaluator: Evaluator, chain: tuple[Invocation, ...]) -> tuple[Frames, Expression | None]:
    """What each function, loop and class of a chain is given, and where the last of that is written."""
    frames: dict[int, Record] = {}
    place = None
    for invocation in chain + chain:  # twice, as one may depend on another in either order
        at = invocation.at._replace(frames=frames)
        if invocation.position is not None:
            at = _enter_loop(evaluator, invocation.binder, at, invocation.position, frames)
        elif at.node.type in CLASSES:
            _enter_class(evaluator, Instance(Declaration(at.file, at.node), NOT_CONSTRUCTED, is_exact=True), frames)
        elif at.node.type == "new_expression":
            _enter_class(evaluator, evaluator.value(at), frames)
        else:
            frames[invocation.binder.id] = evaluator.arguments(at)
            if invocation.binder.type == "method_definition" and text(receiver(at.node)) != "this":
                _enter_class(evaluator, evaluator.value(at.at(receiver(at.node))), frames)
        if not invocation.only_fills_in:
            place = at
    return frames, place


def _enter_class(evaluator: Evaluator, instance: Value, frames: dict[int, Record]) -> None:
    if isinstance(instance, Instance):
        frames.update(evaluator.frames_of(instance._replace(frames=None)))


def _enter_loop(
    evaluator: Evaluator, loop: Node, iterable: Expression, position: int, frames: dict[int, Record]
) -> Expression:
    """Returns where the entry is written: for `[PRUNE]`, that is the object which the name stands for."""
    entries = entries_of(evaluator, iterable)
    if not isinstance(entries, Record) or position >= len(entries.items):
        return iterable
    entry = entries.items[position]
    frames[loop.id] = array([entry, float(position)])
    value = evaluator.resolve(entry)
    is_name = not isinstance(entry, Expression) or entry.node.type in ("identifier", "member_expression")
    if is_name and isinstance(value, Record) and value.written_at:
        return value.written_at
    if isinstance(entry, Expression):
        return entry
    return iterable


def _invocations(
    evaluator: Evaluator, binder: Expression | None, frames: Frames, chain: tuple[Invocation, ...], depth: int = 0
) -> Iterator[Invocation]:
    if binder is None or depth > MAX_CALL_DEPTH:
        return
    cls = class_behind(binder)
    iterable = looped_over(binder)
    if cls:
        yield from _instances(evaluator, cls, frames, chain)
    elif iterable is None:
        outside = [call for call in callers(evaluator, binder) if binder.node not in call.file.ancestors(call.node)]
        yield from (Invocation(binder.node, call) for call in outside)
    else:
        entries = entries_of(evaluator, iterable._replace(frames=frames))
        if isinstance(entries, Unknown):  # the array is itself a parameter
            yield from _invocations(evaluator, entries.needs, frames, chain, depth + 1)
        elif isinstance(entries, Record) and entries.is_array:
            for position in range(len(entries.items)):
                yield Invocation(binder.node, iterable, position, is_certain=position < len(entries.fields))


def _instances(
    evaluator: Evaluator, cls: Declaration, frames: Frames, chain: tuple[Invocation, ...]
) -> list[Invocation]:
    """Each `new` of the class and each subclass; and for a subclass that is being read, each `new` of that."""
    if cls.node.id in frames:
        instance = evaluator.get(frames[cls.node.id], "0")
        if not isinstance(instance, Instance) or not isinstance(instance.of, Declaration):
            return []
        if instance.arguments is not NOT_CONSTRUCTED:
            return []
        made = constructions(evaluator, instance.of)
        return [Invocation(instance.of.node, call, only_fills_in=len(made) == 1) for call in made]
    found = [Invocation(cls.node, call) for call in constructions(evaluator, cls)]
    classes = evaluator.subclasses(cls)
    if classes and not found:  # it may be injected itself
        classes = [cls, *classes]
    for each in classes:
        if each.node.type != "abstract_class_declaration" and not _is_only_extended(evaluator, each):
            found.append(Invocation(cls.node, Expression(each.file, each.node)))
    # After `a.every(f)` and `b.every(g)`, it is not known which instance goes with which call.
    method_calls = [each.at for each in chain if _is_call(each) and each.binder.parent == field(cls.node, "body")]
    if len(found) > 1 and any(text(receiver(call.node)) != "this" for call in method_calls):
        return []
    return found


def _is_only_extended(evaluator: Evaluator, cls: Declaration) -> bool:
    """A base class that only its subclasses put to use. Where none is seen to be used, any may be."""
    subclasses = evaluator.subclasses(cls)
    return any(_is_used(evaluator, subclass) for subclass in subclasses) and not _is_used(evaluator, cls)


def _is_used(evaluator: Evaluator, cls: Declaration) -> bool:
    binding = cls.file.binding_of(cls.node)
    passive = ("extends_clause", "object", "assignment_expression")  # the last two export it: module.exports = { Base }
    return binding is None or not all(is_a(use.node.parent, *passive) for use in uses(evaluator, binding))


def _is_ruled_out(evaluator: Evaluator, call: Expression, frames: Frames) -> bool:
    """`if (job.cron) add(job)`, or `if (!job.enabled) continue`, for a job that is known to lack it.

    Only the invocation may rule a call out. A constant that rules them all out is often overridden.
    """
    for test, needed in _tests_on_the_way(call):
        if not isinstance(evaluator.resolve(call.at(test)), Unknown):
            continue
        value = evaluator.resolve(Expression(call.file, test, frames))
        if not isinstance(value, Unknown) and is_true(value) != needed:
            return True
    return False


def _tests_on_the_way(call: Expression) -> Iterator[tuple[Node, bool]]:
    """Each condition, and what it must be for the call to be reached."""
    for inner, outer in pairwise([call.node, *call.file.ancestors(call.node)]):
        condition = field(outer, "condition")
        if outer.type == "if_statement" and condition and inner != condition:
            yield condition, inner == field(outer, "consequence")
    for statement in call.file.ifs_before(call.node):
        guard = field(statement, "condition")
        if guard and exits(field(statement, "consequence")):
            yield guard, False
