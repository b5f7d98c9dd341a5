"""Expressions, and the values that they can have. A container or call keeps its parts unevaluated until needed."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple, TypeAlias

from tree_sitter import Node

from cronctl.source.python.lang.memo import Memo, memoized
from cronctl.source.python.lang.modules import ParsedModule
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.syntax import children, contains, line, one_line, parent, quoted
from cronctl.source.spec import MAX_WRITTEN_BYTES, Unknown, UnknownKind, computed_kind, telling_rank

MAX_ALTERNATIVES = 32
MAX_ITEMS = 20_000


@dataclass(eq=False)
class Frame:
    """One pass through a module's code: a call's arguments, or a loop's iteration, on top of an outer pass."""

    program: PythonProgram
    module: ParsedModule
    outer: Frame | None = None
    binder: Node | None = None  # the function or loop that binds `names`
    names: Mapping[str, Expr] = dataclasses.field(default_factory=dict)
    call_depth: int = 0
    values: dict[int, Value] = dataclasses.field(default_factory=dict)  # by node id

    def enter(self, binder: Node, names: Mapping[str, Expr], call_depth: int) -> Frame:
        return Frame(self.program, self.module, self, binder, names, call_depth)

    def bound(self, binder: Node, name: str) -> Expr | None:
        """What this pass gives to a function's parameter or a loop's variable."""
        if self.binder == binder:
            return self.names.get(name)
        if self.outer:
            return self.outer.bound(binder, name)
        return None

    def at(self, node: Node) -> Expr:
        """Code outside the call or loop does not depend on it, so its value is worked out once for all passes."""
        if self.outer and self.binder and not contains(self.binder, node):
            return self.outer.at(node)
        return Expr(node, self)


@dataclass(slots=True, unsafe_hash=True)  # never changed, but a frozen one takes three times as long to make
class Expr:
    """A node of the syntax tree, in one pass through its code."""

    node: Node
    frame: Frame
    computed: tuple[Value, ...] = ()  # one value that has no syntax of its own; the node then only locates it

    @property
    def value(self) -> Value:
        if self.computed:
            return self.computed[0]
        value: Value = self.frame.program.evaluate(self)
        return value

    @property
    def program(self) -> PythonProgram:
        return self.frame.program

    @property
    def module(self) -> ParsedModule:
        return self.frame.module

    @property
    def memo(self) -> Memo:
        return self.frame.program.memo

    @property
    def text(self) -> str:
        node = self.node
        return self.frame.module.source[node.start_byte : node.end_byte].decode(errors="replace")

    @property
    def place(self) -> str:
        return f"{self.module.path}:{line(self.node)}"

    @property
    def location(self) -> tuple[ParsedModule, Node]:
        """The same for every pass through this code."""
        return self.module, self.node

    @property
    def root(self) -> Expr:
        return module_root(self.program, self.module)

    @property
    def parent(self) -> Expr:
        return self.at(parent(self.node))

    def at(self, node: Node) -> Expr:
        """Another node of the module, in the same pass."""
        return self.frame.at(node)

    def field(self, name: str) -> Expr:
        return Expr(self.node.child_by_field_name(name) or self.node, self.frame)

    def children(self) -> list[Expr]:
        return [Expr(node, self.frame) for node in children(self.node)]

    def with_value(self, value: Value) -> Expr:
        return Expr(self.node, self.frame, (value,))

    def unknown(self, why: str = "is only known at run time", kind: UnknownKind | None = None) -> Unknown:
        code = quoted(self.node)
        return Unknown(kind or computed_kind(code), f"{code} {why}")


@memoized
def module_root(program: PythonProgram, module: ParsedModule) -> Expr:
    return Expr(module.root, Frame(program, module))


def file_root(program: PythonProgram, path: str) -> Expr:
    return module_root(program, program.files.module(path))


def mentions(
    program: PythonProgram, word: str, then: str = r"\b", within: Sequence[str] | None = None
) -> Iterator[Expr]:
    """Each identifier or string that is this word, in the files where the regular expression `then` follows it."""
    paths = program.files.containing(word) if within is None else within
    if not paths:
        return
    escaped = re.escape(word.encode())
    # The word comes before the test of its left edge, so that the search can skip ahead to it.
    pattern = re.compile(rb"%s(?<!\w%s)%s" % (escaped, escaped, then.encode()))
    for path in paths:
        if pattern.search(program.files.sources[path]):
            root = file_root(program, path)
            yield from map(root.at, root.module.mentions(word))


@dataclass(frozen=True)
class ExternalName:
    """A name from outside the project, such as `os.environ`."""

    name: str


@dataclass(frozen=True)
class ModuleValue:
    """A module or package of the project."""

    stem: str  # its path without .py or /__init__.py


@dataclass(frozen=True)
class Definition:
    """A function or class of the project."""

    at: Expr
    bound_to: CallResult | Definition | None = None  # a method's instance or class

    @property
    def is_class(self) -> bool:
        return self.at.node.type == "class_definition"

    @property
    def memo(self) -> Memo:
        return self.at.memo


@dataclass(frozen=True)
class EnumValue:
    enum: Definition
    key: str
    value: Value


@dataclass(frozen=True)
class ListValue:
    """A list, tuple or set."""

    items: tuple[Expr, ...] = ()
    unknown_items: Unknown | None = None  # why there may be others
    is_exact: bool = True  # each item is certain to be there, and in this place

    @property
    def is_fully_known(self) -> bool:
        return self.is_exact and not self.unknown_items


class DictEntry(NamedTuple):
    key: Expr
    value: Expr
    is_certain: bool = True
    overridden_by: Unknown | None = None  # what came later, and may have the same key


class UnreadPart(NamedTuple):
    """What adds entries that cannot be listed: the `load()` of `{"a": 1, **load()}`."""

    at: Expr
    why: Unknown


@dataclass(frozen=True)
class DictValue:
    """A dict, as the entries that were put into it. A later one overrides an earlier one."""

    entries: tuple[DictEntry, ...] = ()
    unread: tuple[UnreadPart, ...] = ()

    @staticmethod
    def unreadable(at: Expr, why: Unknown) -> DictValue:
        return DictValue(unread=(UnreadPart(at, why),))

    @property
    def unknown_items(self) -> Unknown | None:
        """Why there may be other entries."""
        if self.unread:
            return self.unread[0].why
        return None

    @cached_property
    def unknown_keys(self) -> Unknown | None:
        """Why a key that is not in `by_key` may still be there."""
        return self.unknown_items or first_unknown(entry.key.value for entry in self.entries)

    @property
    def is_exact(self) -> bool:
        return all(entry.is_certain for entry in self.entries)

    @cached_property
    def pairs(self) -> list[tuple[Expr, Expr]]:
        """Each key that is known, with the value that it ends up with."""
        pairs: dict[object, tuple[Expr, Expr]] = {}
        for entry in self.entries:
            key, value = unwrap_enum(entry.key.value), entry.value
            if isinstance(key, Unknown):  # {"a": 1, name: 2} may replace any earlier entry
                replaced = derived_from(key, entry.key)
                pairs = {slot: (at, earlier.with_value(replaced)) for slot, (at, earlier) in pairs.items()}
                continue
            slot = key if isinstance(key, Scalar) else entry.key
            if entry.overridden_by:
                value = value.with_value(entry.overridden_by)
            elif not entry.is_certain:
                without_it = pairs[slot][1].value if slot in pairs else None
                value = value.with_value(one_of([without_it, value.value], entry.key))
            pairs[slot] = entry.key, value
        return list(pairs.values())

    @cached_property
    def by_key(self) -> dict[Scalar, Expr]:
        keyed = ((unwrap_enum(key.value), value) for key, value in self.pairs)
        return {key: value for key, value in keyed if isinstance(key, Scalar)}

    def may_have(self, key: Scalar) -> bool:
        return key in self.by_key or self.unknown_keys is not None

    def get(self, key: Scalar) -> Value:
        if key in self.by_key:
            return self.by_key[key].value
        return self.unknown_keys

    def updated(self, later: DictValue) -> DictValue:
        entries = self.entries
        if later.unread:
            entries = tuple(entry._replace(overridden_by=later.unknown_items) for entry in entries)
        return DictValue(entries + later.entries, tuple(dict.fromkeys(self.unread + later.unread)))


class Arguments(NamedTuple):
    positional: ListValue = ListValue()
    keywords: DictValue = DictValue()

    def find(self, keyword: str, position: int | None = None) -> Expr | None:
        """The argument, where it is seen to be passed."""
        if position is not None and position < len(self.positional.items):
            return self.positional.items[position]
        return self.keywords.by_key.get(keyword)

    def get(self, keyword: str, position: int | None = None) -> Value:
        """Its value: None where it is not passed, and unknown where `*args` or `**kwargs` may pass it."""
        argument = self.find(keyword, position)
        if argument:
            return argument.value
        if position is not None and self.positional.unknown_items:
            return self.positional.unknown_items
        return self.keywords.unknown_keys

    def first(self) -> Expr | None:
        """The first argument, however it is passed."""
        return next(iter((*self.positional.items, *self.keywords.by_key.values())), None)

    def followed_by(self, later: Arguments) -> Arguments:
        positional = self.positional
        if not positional.unknown_items:
            positional = ListValue(positional.items + later.positional.items, later.positional.unknown_items)
        return Arguments(positional, self.keywords.updated(later.keywords))


@dataclass(frozen=True)
class CallResult:
    """The result of a call that is not followed: an instance, or what a library returns."""

    callee: Value
    arguments: Arguments
    at: Expr

    @property
    def made_by(self) -> str:
        """The callee's dotted name, such as "zoneinfo.ZoneInfo". Empty for the project's own classes."""
        if isinstance(self.callee, ExternalName):
            return self.callee.name
        return ""

    @property
    def package(self) -> str:
        return self.made_by.partition(".")[0]


@dataclass(frozen=True)
class BuiltinMethod:
    """A method of a string, timedelta, list or dict."""

    owner: Value
    name: str


Scalar: TypeAlias = str | int | float | timedelta | None
Container: TypeAlias = ListValue | DictValue
Value: TypeAlias = (
    Scalar | Container | Unknown | ExternalName | ModuleValue | Definition | EnumValue | CallResult | BuiltinMethod
)
Text: TypeAlias = str | Unknown | None


def alternatives(value: Value) -> tuple[Value, ...]:
    """1 and 2, for `1 if debug else 2`. Any other value is its own only alternative."""
    if isinstance(value, Unknown) and value.options:
        return value.options
    return (value,)


def non_null_alternatives(value: Value) -> list[Value]:
    return [choice for choice in alternatives(value) if choice is not None]


def one_of(values: Iterable[Value], at: Expr) -> Value:
    """The value, if the ways of getting it all agree. Otherwise an unknown that lists them."""
    distinct: list[Value] = []
    for value in values:
        for choice in alternatives(value):
            if not any(type(choice) is type(seen) and choice == seen for seen in distinct):
                distinct.append(choice)
            if len(distinct) > MAX_ALTERNATIVES:
                return at.unknown()
    if not distinct:
        return at.unknown()
    if len(distinct) == 1:
        return distinct[0]
    why = first_unknown(distinct) or at.unknown("depends on a condition", UnknownKind.CONDITIONAL)
    return replace(why, options=tuple(distinct))


def first_unknown(values: Iterable[object]) -> Unknown | None:
    """Why something computed from these is unknown. A reason that a function's callers can clear up comes first."""
    unknowns = [value for value in values if isinstance(value, Unknown)]
    if not unknowns:
        return None
    best = max(unknowns, key=telling_rank)
    return replace(best, options=())


def derived_from(unknown: Unknown, at: Expr) -> Unknown:
    """Why `at`, which is made from an unknown, is unknown. A variable or a parameter explains it too."""
    if unknown.kind is UnknownKind.ENVIRONMENT or unknown.needs:
        return replace(unknown, options=())
    if unknown.kind is UnknownKind.DELIBERATE:
        return at.unknown(kind=unknown.kind)
    return at.unknown()


def unwrap_enum(value: Value) -> Value:
    if isinstance(value, EnumValue):
        return value.value
    return value


def as_unknown(value: Value, at: Expr) -> Unknown:
    """Why this value is unresolved, where it is not of the type that is needed."""
    if isinstance(value, CallResult):
        return replace(value.at.unknown(), written=one_line(value.at.node)[:MAX_WRITTEN_BYTES])
    if isinstance(value, ExternalName):
        return Unknown(UnknownKind.EXTERNAL, f"`{value.name}` comes from outside the project")
    return first_unknown([value]) or at.unknown()


def as_scalar(value: Value, at: Expr) -> Scalar | Unknown:
    value = unwrap_enum(value)
    if isinstance(value, Scalar):
        return value
    return as_unknown(value, at)


def as_text(value: Value, at: Expr) -> Text:
    value = unwrap_enum(value)
    if value is None or isinstance(value, str):
        return value
    return as_unknown(value, at)


def as_seconds(value: Value, at: Expr) -> float | Unknown | None:
    """From a number of seconds or a timedelta."""
    value = unwrap_enum(value)
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, int | float):
        if value == int(value):
            return int(value)
        return value
    if value is None:
        return None
    return as_unknown(value, at)


def as_bool(value: Value) -> bool | None:
    """Whether Python takes it for true. None where only a run can tell."""
    value = unwrap_enum(value)
    if isinstance(value, Scalar):
        return bool(value)
    if isinstance(value, ListValue) and value.is_fully_known:
        return bool(value.items)
    if isinstance(value, DictValue) and value.is_exact and not value.unread:
        return bool(value.entries)
    if isinstance(value, Definition):
        return True
    return None


def as_list(expr: Expr) -> ListValue:
    """What a loop over it gets."""
    value = expr.value
    if isinstance(value, ListValue):
        return value
    if isinstance(value, DictValue):
        return ListValue(tuple(key for key, _ in value.pairs), value.unknown_keys, value.is_exact)
    return ListValue(unknown_items=as_unknown(value, expr))


def as_set(values: ListValue) -> ListValue:
    """Without repeats. Its order only counts as known for numbers, which is how a cron field is given."""
    unique: dict[object, Expr] = {}
    for item in values.items:
        unique[item.value if isinstance(item.value, Scalar) else item] = item
    is_exact = values.is_exact and all(type(key) is int for key in unique)
    return ListValue(tuple(unique.values()), values.unknown_items, is_exact)


def as_dict(expr: Expr) -> DictValue:
    """Where it is one of several dicts, each of their entries may be in it."""
    value = expr.value
    if isinstance(value, DictValue):
        return value
    entries: list[DictEntry] = []
    unread: list[UnreadPart] = []
    for choice in non_null_alternatives(value):
        if isinstance(choice, DictValue):
            entries += (entry._replace(is_certain=False) for entry in choice.entries)
            unread += choice.unread
        else:
            unread.append(UnreadPart(expr, as_unknown(choice, expr)))
    return DictValue(tuple(dict.fromkeys(entries)), tuple(unread))
