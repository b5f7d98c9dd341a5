"""What an expression can be found to be without running it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from tree_sitter import Node

from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.syntax import excerpt

Frames: TypeAlias = "Mapping[int, Record]"  # by node id: what each function or loop being followed was given


NO_FRAMES: Frames = {}


class Expression(NamedTuple):
    """Not yet evaluated, so that only the files on the way to a wanted value are parsed."""

    file: File
    node: Node
    frames: Frames = NO_FRAMES

    def at(self, node: Node | None) -> "Expression | None":
        return Expression(self.file, node, self.frames) if node else None


class Unknown(NamedTuple):
    reason: str
    needs: Expression | None = None  # the function or loop whose arguments would tell
    fallback: "Value" = None  # the right side of `??` or `||`
    if_set: "Value" = None  # the one object that it is, unless it is null


class Record(NamedTuple):
    """An object, or with keys 0, 1, ... an array or a call's arguments."""

    fields: dict[str, "Lazy"]
    rest: Unknown | None = None  # what a missing key is, after a spread that could not be read
    is_array: bool = False
    owner: Binding | None = None  # the enum, or the constant object, that this is
    possible: "tuple[Lazy, ...]" = ()  # in an array with a `rest`: what may follow its certain items

    @property
    def items(self) -> "list[Lazy]":
        """All that an array may hold."""
        return [*self.fields.values(), *(self.possible or ([self.rest] if self.rest else []))]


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


Value: TypeAlias = (
    str | float | bool | Unknown | Record | EnumMember | External | Module | Declaration | Instance | None
)
Lazy: TypeAlias = Value | Expression


def array(items: list[Lazy], rest: Unknown | None = None, possible: Iterable[Lazy] = ()) -> Record:
    return Record({str(index): item for index, item in enumerate(items)}, rest, True, possible=tuple(possible))


def computed(node: Node) -> Unknown:
    return Unknown(f"{excerpt(node)} is computed at run time")


def plain(value: Value) -> Value:
    while isinstance(value, EnumMember):
        value = value.value
    return value


def is_absent(value: Value) -> bool:
    return value is None or value is False or value == ""
