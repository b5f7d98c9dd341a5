"""What an expression can be found to be without running it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from tree_sitter import Node

from cronctl.jobs import Place
from cronctl.source.spec import Unknown, computed_kind
from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.syntax import argument_nodes, excerpt, line

Frames: TypeAlias = "Mapping[int, Record]"  # by node id: what each function or loop being followed was given
# A class is given its instance, as a function is given its first argument.


NO_FRAMES: Frames = {}
UNSET = object()  # the default of `process.env.AT`, which is known to be undefined


class Span(NamedTuple):
    """Where an expression is, without its syntax."""

    path: str
    start: int
    end: int


class Expression(NamedTuple):
    """Not yet evaluated, so that only the files on the way to a wanted value are parsed."""

    file: File
    node: Node
    frames: Frames = NO_FRAMES

    def at(self, node: Node | None) -> "Expression | None":
        """Another node of the same file, in the same call."""
        if node is None:
            return None
        return Expression(self.file, node, self.frames)

    def field(self, name: str) -> "Expression | None":
        return self.at(self.node.child_by_field_name(name))

    def argument(self, position: int) -> "Expression | None":
        """As written in this call, so a spread counts as one."""
        arguments = argument_nodes(self.node)
        if position >= len(arguments):
            return None
        return self.at(arguments[position])

    @property
    def place(self) -> Place:
        return Place(self.file.path, line(self.node))

    @property
    def span(self) -> Span:
        return Span(self.file.path, *self.node.byte_range)


class Record(NamedTuple):
    """An object, or with keys 0, 1, ... an array or a call's arguments."""

    fields: dict[str, "Lazy"]
    rest: Unknown | None = None  # what a missing key is, after a spread that could not be read
    is_array: bool = False
    owner: Binding | None = None  # the enum, or the constant object, that this is
    possible: "tuple[Lazy, ...]" = ()  # in an array with a `rest`: what may follow its certain items
    written_at: Expression | None = None  # an object's literal

    @property
    def items(self) -> "list[Lazy]":
        """All that an array may hold."""
        return [*self.fields.values(), *self.uncertain_items]

    @property
    def uncertain_items(self) -> "list[Lazy]":
        if self.rest and not self.possible:
            return [self.rest]
        return list(self.possible)


class EnumMember(NamedTuple):
    """A value taken from an enum or a constant object."""

    value: "Value"
    key: str
    owner: Binding


class External(NamedTuple):
    """Something of a package's, or of the platform's where `package` is empty."""

    package: str
    names: tuple[str, ...] = ()


class Module(NamedTuple):
    path: str


class Declaration(NamedTuple):
    """A class, function or namespace of the project."""

    file: File
    node: Node
    frames: Frames = NO_FRAMES


class Instance(NamedTuple):
    """What `new` makes, or what is injected."""

    of: External | Declaration
    arguments: Record
    is_exact: bool = False  # it is of this very class, and not of a subclass
    frames: "Frames | None" = None  # for `this`: those of the method that is being read


Value: TypeAlias = (
    str | float | bool | Unknown | Record | EnumMember | External | Module | Declaration | Instance | None
)
Lazy: TypeAlias = Value | Expression


def array(items: list[Lazy], rest: Unknown | None = None, possible: Iterable[Lazy] = ()) -> Record:
    return Record({str(index): item for index, item in enumerate(items)}, rest, True, possible=tuple(possible))


NOT_CONSTRUCTED = array([])  # the arguments of an instance whose `new` is not known


def computed(node: Node | None) -> Unknown:
    code = excerpt(node)
    return Unknown(computed_kind(code), f"{code} is computed at run time")


def derived_from(unknown: Unknown) -> Unknown:
    """What is computed from an unknown is unknown for the same reason, but has another default."""
    return replace(unknown, default=None, options=())


def by_default(value: Value) -> Value:
    """What it is where no variable or setting overrides it. Still unknown, if the source does not say."""
    if not isinstance(value, Unknown) or value.default is None:
        return value
    if value.default is UNSET:
        return None
    return by_default(value.default)


def with_default(unknown: Unknown, default: Value) -> Unknown:
    default = by_default(default)
    if isinstance(default, Unknown):
        default = None
    return replace(unknown, default=default)


def or_null(unknown: Unknown, value: Value) -> Unknown:
    """Notes that an unknown is either null or this object, as `let queue; ... queue = new Queue('a')` is."""
    found = object_if_set(value)
    if found is None:
        return unknown
    return replace(unknown, options=(found, None))


def object_if_set(value: Value) -> Instance | Record | None:
    """The one object that a value is, unless it is null."""
    if isinstance(value, Unknown) and value.options:
        value = value.options[0]
    if isinstance(value, Instance | Record):
        return value
    return None


def plain(value: Value) -> Value:
    while isinstance(value, EnumMember):
        value = value.value
    return value


def is_absent(value: Value) -> bool:
    return value is None or value is False or value == ""
