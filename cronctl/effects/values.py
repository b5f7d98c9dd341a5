"""What an expression may be, as far as its declared type tells. It is only enough to find what a call calls."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tree_sitter import Node

from cronctl.effects.classes import Class
from cronctl.effects.graph import JobGuard, Routine, StateCell
from cronctl.source.typescript.lang.scopes import File


class Value:
    __slots__ = ()


PLAIN = Value()  # a number, a date or parsed JSON: no method of it leaves the process
UNKNOWN = Value()
NOTHING = Value()  # null, undefined, false, or what an empty collection holds
CALLBACK = Value()  # a function that the caller gave, and so is followed from there
Names = dict[str, Value]
CHOOSING = {"&&", "||", "??"}
MAX_TEXT = 20_000


@dataclass(eq=False, slots=True)
class Text(Value):
    text: str


@dataclass(eq=False, slots=True)
class Many(Value):
    """An array, a set, a map or a dictionary."""

    item: Value
    key: Value | None = None  # of a map
    is_array: bool = False  # so even a method that a package adds only computes
    is_filling: bool = False  # it began as `[]`, and holds whatever is pushed
    items: tuple[Value, ...] = ()  # of a literal, for `const [a, b] = ...`


@dataclass(eq=False, slots=True)
class ObjectLiteral(Value):
    """An object literal."""

    node: Node
    members: Names
    rest: Value = NOTHING  # what it spreads or extends
    has_closures: bool = False
    has_fixed_id: bool = False  # a job's options, with an id that every process would give


@dataclass(eq=False, slots=True)
class Shape(Value):
    """An interface or a type literal."""

    file: File
    body: Node
    generics: Names
    bases: list[Value]
    members: Names = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class ClassInstance(Value):
    cls: Class
    owner: StateCell | None  # None for an object that comes and goes, such as an entity
    may_be_subclass: bool
    arguments: tuple[Value, ...] = ()
    is_static: bool = False  # the class itself
    members: Names = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Function(Value):
    file: File
    node: Node
    name: str
    this: Value = UNKNOWN
    cls: Class | None = None  # where it is written
    names: Names | None = None  # what a closure sees
    home: Routine | None = None  # where a closure is written
    results: dict[object, Value] = field(default_factory=dict)  # of a closure, for each way that it was called


@dataclass(eq=False, slots=True)
class Foreign(Value):
    """Something from a package: `Repository` and `manager` for `this.rows.manager`."""

    package: str
    names: tuple[str, ...]
    arguments: tuple[Value, ...] = ()
    is_result: bool = False  # of a known read or write, so what follows only refines it: `.where()`, `.lean()`
    is_object: bool = False  # an instance, and not the import itself
    is_client: bool = False  # handed to a callback, as a transaction is


SETTING = Foreign("@nestjs/config", ("a setting",), is_result=True, is_object=True)  # what `config.get()` gives


@dataclass(eq=False, slots=True)
class Namespace(Value):
    path: str


@dataclass(eq=False, slots=True)
class Held(Value):
    """A value that lives in a piece of state, so that to change it is to change that state."""

    value: Value
    state: StateCell
    is_whole: bool = False  # the field or variable itself, and not something in it


@dataclass(eq=False, slots=True)
class Claim(Value):
    """Whether a lock or claim was won, or anything computed from that."""

    guard: JobGuard
    means_lost: bool = False  # it is true where another process won
    is_object: bool = False  # `{ affected }` or a list of rows, which is true either way, so only its parts tell


@dataclass(eq=False, slots=True)
class LockRows(Value):
    """What `SELECT pg_try_advisory_lock(1)` gives. It has one row, won or lost, so only the column tells."""

    guard: JobGuard


@dataclass(eq=False, slots=True)
class OneOf(Value):
    options: tuple[Value, ...]


def one_of(values: Iterable[Value]) -> Value:
    options: dict[Value, None] = {}
    for value in values:
        if type(value) is OneOf:
            options.update(dict.fromkeys(value.options))
        elif type(value) is Claim or type(value) is LockRows:
            return value
        elif value is not NOTHING:
            options[value] = None
    if len(options) > 1:
        return OneOf(tuple(options))
    return next(iter(options), NOTHING)


def options_of(value: Value) -> tuple[Value, ...]:
    if type(value) is OneOf:
        return value.options
    return (value,)


def bare(value: Value) -> Value:
    if type(value) is Held:
        return value.value
    return value


def held(value: Value, state: StateCell) -> Value:
    if type(value) is Held:
        return value
    return Held(value, state)


def item_of(value: Value) -> Value:
    """What `value[key]` gives."""
    if type(value) is Many:
        return value.item
    if type(value) is Held:
        return held(item_of(value.value), value.state)
    if type(value) is OneOf:
        return one_of(map(item_of, value.options))
    if type(value) is ObjectLiteral:
        if not value.members:  # `{}`, which is filled later
            return UNKNOWN
        return one_of([*value.members.values(), item_of(value.rest)])
    if type(value) is Text:
        return PLAIN
    if type(value) is Foreign and not value.is_result:  # client[method]
        return Foreign(value.package, (*value.names, "[]"), is_object=value.is_object)
    if type(value) is Claim:
        return Claim(value.guard, value.means_lost)
    if type(value) in (Foreign, LockRows) or value is PLAIN or value is NOTHING:
        return value
    return UNKNOWN


def element_of(value: Value) -> Value:
    """What a loop over it gives."""
    collection = bare(value)
    if type(collection) is Many and collection.key:
        return entry(collection.key, item_of(value))
    return item_of(value)


def entry(key: Value, item: Value) -> Many:
    """`[key, item]`."""
    return Many(one_of([key, item]), items=(key, item))


class Variable(Value):
    """A `let`. Closures and inner blocks share it, and it may be any of the things that it is given."""

    __slots__ = ("may_be_true", "value")

    def __init__(self, value: Value, is_true: bool) -> None:
        self.value = value
        self.may_be_true = is_true

    def assign(self, value: Value, is_true: bool) -> None:
        is_typed = type(self.value) in (ClassInstance, Shape, OneOf) and type(value) not in (Claim, LockRows)
        if not is_typed:
            self.value = either(self.value, value, "?")
        self.may_be_true |= is_true
        if self.may_be_true and type(self.value) is Claim and not self.value.means_lost:  # catch { won = true; }
            self.value = PLAIN


def fails_open(claim: Value, fallback: Value) -> bool:
    """Whether what stands in for a claim, as in `catch { return true; }`, reads as if it was won."""
    if type(claim) is not Claim or type(fallback) is Claim:
        return False
    is_empty = fallback is NOTHING or (type(fallback) is Many and fallback.item is NOTHING)
    return is_empty == claim.means_lost


def more_telling(declared: Value, inferred: Value) -> Value:
    """The declared type, unless the expression tells more: which object, which state, which text."""
    kind = type(inferred)
    if declared is UNKNOWN or kind in (Claim, LockRows, Function):
        return inferred
    if declared is CALLBACK:
        return inferred if inferred is CALLBACK else UNKNOWN
    if type(inferred) is Held:
        return inferred if inferred.value is not UNKNOWN else Held(declared, inferred.state)
    if (kind is Text and declared is PLAIN) or (kind is ObjectLiteral and type(declared) in (Shape, Foreign)):
        return inferred
    is_setting = type(inferred) is Foreign and inferred.package == SETTING.package and inferred.is_result
    is_stand_alone = is_setting or (type(inferred) is ObjectLiteral and inferred.has_closures)
    if is_stand_alone and type(declared) in (ClassInstance, OneOf):  # it fits an interface, and is none of its classes
        return one_of([declared, inferred])
    if kind is Foreign and type(declared) is Shape:
        return inferred
    if type(inferred) is Many and type(inferred.item) is ObjectLiteral and type(declared) is Many:
        return inferred
    return declared


def either(first: Value, second: Value, operator: str) -> Value:
    if type(second) is Claim and operator in CHOOSING:
        # `a || !won` leaves whenever the lock is lost, and `a && !won` does not
        return second if operator == "??" or second.means_lost == (operator == "||") else PLAIN
    if type(first) is Text and type(second) is Text:  # either statement may be the one that writes
        return Text(f"{first.text};\n{second.text}"[:MAX_TEXT] + " ${}")
    if type(second) is Many and second.item is NOTHING and first is not NOTHING:  # rows ?? []
        return first
    if second is PLAIN and type(first) in (Held, ClassInstance, Many):
        return first
    return one_of([first, second])


def unless_empty(value: Value) -> Value:
    """`null` and `[]` say nothing of what a variable will hold later."""
    if value is NOTHING:
        return UNKNOWN
    if type(value) is Many and value.item is NOTHING:
        return Many(UNKNOWN, value.key, value.is_array)
    return value
