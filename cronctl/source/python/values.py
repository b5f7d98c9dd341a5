"""What an expression can be found to be. Containers and calls keep their parts unevaluated until they are needed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from tree_sitter import Node

from cronctl.source.python.syntax import holds, line, part, quoted

if TYPE_CHECKING:
    from cronctl.source.python.modules import Module

MAX_OPTIONS = 32
MAX_ITEMS = 20_000


@dataclass(frozen=True, eq=False)
class Frame:
    """One pass through a module's code: the arguments of a call, or a turn of a loop, on top of an outer pass."""

    module: Module
    outer: Frame | None = None
    binder: Node | None = None
    names: Mapping[str, Expr] = field(default_factory=dict)
    calls: int = 0
    values: dict[int, Value] = field(default_factory=dict)

    def given(self, binder: Node, name: str) -> Expr | None:
        if self.binder == binder:
            return self.names.get(name)
        return self.outer.given(binder, name) if self.outer else None

    def at(self, node: Node) -> Expr:
        """Code outside the call or loop does not depend on it, so its value is worked out once for all of them."""
        if self.outer and self.binder and not holds(self.binder, node):
            return self.outer.at(node)
        return Expr(node, self)


@dataclass(frozen=True)
class Expr:
    node: Node
    frame: Frame
    held: tuple[Value, ...] = ()  # a computed value, which the node only locates

    @property
    def module(self) -> Module:
        return self.frame.module

    @property
    def value(self) -> Value:
        return self.held[0] if self.held else self.module.project.evaluate(self)

    @property
    def quoted(self) -> str:
        return quoted(self.node)

    @property
    def place(self) -> str:
        return f"{self.module.path}:{line(self.node)}"

    def at(self, node: Node) -> Expr:
        return self.frame.at(node)

    def part(self, name: str) -> Expr:
        return Expr(part(self.node, name), self.frame)

    def holding(self, value: Value) -> Expr:
        return replace(self, held=(value,))

    def unknown(self, why: str = "is only known at run time") -> Unknown:
        return Unknown(f"{quoted(self.node)} {why}")


@dataclass(frozen=True)
class Unknown:
    reason: str
    options: tuple[Value, ...] = ()  # it is one of these
    parameter_of: Expr | None = None  # the function whose callers decide it
    is_cause: bool = False  # the reason also explains whatever is made from it

    def beyond(self, at: Expr) -> Unknown:
        """Why something that is made from this is unknown."""
        return replace(self, options=()) if self.is_cause or self.parameter_of else at.unknown()


@dataclass(frozen=True)
class External:
    """A name from outside the project."""

    name: str


@dataclass(frozen=True)
class Package:
    """A module or package of the project."""

    path: str  # without .py or /__init__.py


@dataclass(frozen=True)
class Definition:
    """A function or class of the project."""

    at: Expr
    owner: Made | Definition | None = None  # what a method is bound to

    @property
    def is_class(self) -> bool:
        return self.at.node.type == "class_definition"


@dataclass(frozen=True)
class Member:
    enum: Definition
    key: str
    value: Value


@dataclass(frozen=True)
class Items:
    known: tuple[Expr, ...] = ()
    gap: Unknown | None = None  # why there may be others
    is_exact: bool = True  # each item is certain to be there, and in this place


@dataclass(frozen=True)
class Entry:
    key: Expr
    value: Expr
    certain: bool = True
    shadow: Unknown | None = None  # what came later, and may have the same key


@dataclass(frozen=True)
class Table:
    """A dict, as the entries that were put into it. A later one overrides an earlier one."""

    entries: tuple[Entry, ...] = ()
    gap: Unknown | None = None

    @cached_property
    def pairs(self) -> list[tuple[Expr, Expr]]:
        """Each key that is known, with the value that it ends up with."""
        found: dict[object, tuple[Expr, Expr]] = {}
        for entry in self.entries:
            key, value = plain(entry.key.value), entry.value
            if isinstance(key, Unknown):
                found = {slot: (at, old.holding(key.beyond(entry.key))) for slot, (at, old) in found.items()}
                continue
            slot = key if isinstance(key, Scalar) else entry.key
            if entry.shadow:
                value = value.holding(entry.shadow)
            elif not entry.certain:
                value = value.holding(either([found[slot][1].value if slot in found else None, value.value], entry.key))
            found[slot] = entry.key, value
        return list(found.values())

    @cached_property
    def by_key(self) -> dict[Scalar, Expr]:
        return {key: value for at, value in self.pairs if isinstance(key := plain(at.value), Scalar)}

    @cached_property
    def doubt(self) -> Unknown | None:
        """Why a key that is not in `by_key` may still be there."""
        return self.gap or first_unknown(entry.key.value for entry in self.entries)

    def updated(self, later: Table) -> Table:
        own = tuple(replace(entry, shadow=later.gap) for entry in self.entries) if later.gap else self.entries
        return Table(own + later.entries, self.gap or later.gap)

    def get(self, key: Scalar) -> Value:
        return self.by_key[key].value if key in self.by_key else self.doubt


@dataclass(frozen=True)
class Arguments:
    positional: Items = Items()
    keywords: Table = Table()

    def find(self, keyword: str, position: int | None = None) -> Expr | None:
        if position is not None and position < len(self.positional.known):
            return self.positional.known[position]
        return self.keywords.by_key.get(keyword)

    def get(self, keyword: str, position: int | None = None) -> Value:
        """None where it is not passed, and unknown where `*args` or `**kwargs` may pass it."""
        if found := self.find(keyword, position):
            return found.value
        return (self.positional.gap if position is not None else None) or self.keywords.doubt

    def then(self, later: Arguments) -> Arguments:
        known = self.positional.known + (() if self.positional.gap else later.positional.known)
        keywords = self.keywords.updated(later.keywords)
        return Arguments(Items(known, self.positional.gap or later.positional.gap), keywords)


@dataclass(frozen=True)
class Made:
    """The result of a call that is not followed: an instance, or what a library returns."""

    callee: Value
    arguments: Arguments
    at: Expr

    @property
    def maker(self) -> str:
        return self.callee.name if isinstance(self.callee, External) else ""


@dataclass(frozen=True)
class Method:
    """A method of a string, list or dict."""

    owner: Value
    name: str


Scalar: TypeAlias = str | int | float | timedelta | None
Value: TypeAlias = Scalar | Unknown | External | Package | Definition | Member | Items | Table | Made | Method


def options(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, Unknown) and value.options else (value,)


def either(values: Iterable[Value], at: Expr) -> Value:
    """The value, if the ways of getting it all agree."""
    distinct: list[Value] = []
    for option in (option for value in values for option in options(value)):
        if not any(type(option) is type(seen) and option == seen for seen in distinct):
            distinct.append(option)
        if len(distinct) > MAX_OPTIONS:
            return at.unknown()
    if len(distinct) <= 1:
        return distinct[0] if distinct else at.unknown()
    return replace(first_unknown(distinct) or at.unknown("depends on a condition"), options=tuple(distinct))


def first_unknown(values: Iterable[object]) -> Unknown | None:
    """The first reason why something computed from these is unknown. One that callers can clear up comes first."""
    unknown = [value for value in values if isinstance(value, Unknown)]
    best = next((value for value in unknown if value.parameter_of), unknown[0] if unknown else None)
    return best and replace(best, options=())


def plain(value: Value) -> Value:
    return value.value if isinstance(value, Member) else value


def as_unknown(value: Value, at: Expr) -> Unknown:
    """Why a value that is of no use is of no use."""
    if isinstance(value, Made):
        return value.at.unknown()
    if isinstance(value, External):
        return Unknown(f"`{value.name}` comes from outside the project")
    return first_unknown([value]) or at.unknown()


def as_scalar(value: Value, at: Expr) -> Scalar | Unknown:
    value = plain(value)
    return value if isinstance(value, Scalar) else as_unknown(value, at)


def as_text(value: Value, at: Expr) -> str | Unknown | None:
    value = plain(value)
    return value if value is None or isinstance(value, str) else as_unknown(value, at)
