"""The project's classes: their bases, their subclasses, and the members of an enum."""

import re
from collections.abc import Iterator

from cronctl.source.python.lang.memo import memoized, memoized_recursive
from cronctl.source.python.lang.modules import WORD
from cronctl.source.python.lang.names import defined_in
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.syntax import (
    assigned_value,
    children,
    field,
    first_child,
    is_field,
    name_of,
    whole_reference,
)
from cronctl.source.python.lang.values import CallResult, Definition, EnumValue, Expr, ExternalName, Value, mentions

MAX_BASES = 50
BASES = re.compile(rb"class +\w+(?:\[[^\n(]*\])? *\(((?:[^()]|\([^()]*\))*+)")
NEUTRAL_BASES = ("builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol")


def resolution_order(cls: Definition) -> list[Value]:
    """The class and its bases, depth first, but each after all that inherit from it."""
    visited: list[Value] = []
    pending: list[Value] = [cls]
    while pending and len(visited) < MAX_BASES:
        base = pending.pop()
        visited.append(base)
        if isinstance(base, Definition):
            pending += reversed(_direct_bases(base))
    return [base for index, base in enumerate(visited, 1) if base not in visited[index:]]


def own_bases(cls: Definition) -> list[Definition]:
    """The class, and those of its bases that are the project's."""
    return [base for base in resolution_order(cls) if isinstance(base, Definition)]


def external_bases(cls: Definition) -> list[str]:
    names = [base.name for base in resolution_order(cls) if isinstance(base, ExternalName)]
    return [name for name in names if name not in NEUTRAL_BASES]


def inherited_values(cls: Definition, name: str) -> list[Value]:
    """What the first class in the resolution order that defines the name may hold under it."""
    for base in own_bases(cls):
        values = defined_in(base.at, name)
        if values:
            return values
    return []


def library_class(value: Value) -> str:
    """The outside class that this is an instance of, directly or through a class of the project."""
    if not isinstance(value, CallResult):
        return ""
    if isinstance(value.callee, Definition):
        return next(iter(external_bases(value.callee)), "")
    return value.made_by


@memoized_recursive
def subclasses(cls: Definition) -> list[Definition]:
    found = []
    for base in bases_named(cls.at.program, name_of(cls.at.node)):
        if base.value == cls:
            child = Definition(base.parent.parent)
            found += [child, *subclasses(child)]
    return found


def bases_named(program: PythonProgram, name: str) -> list[Expr]:
    """Each `name` and `x.name` that a class extends."""
    paths = [path for path in program.files.containing(name) if name.encode() in _words_in_bases(program, path)]
    uses = [mention.at(whole_reference(mention.node)) for mention in mentions(program, name, within=paths)]
    return [use for use in uses if is_field(use.parent.node, "class_definition", "superclasses")]


@memoized
def _words_in_bases(program: PythonProgram, path: str) -> set[bytes]:
    return set(WORD.findall(b" ".join(BASES.findall(program.files.sources[path]))))


def class_statements(cls: Definition) -> list[Expr]:
    """The assignments and other expressions that stand directly in its body."""
    return [cls.at.at(first_child(statement)) for statement in children(field(cls.at.node, "body"))]


def enum_members(enum: Definition) -> Iterator[tuple[Expr, EnumValue]]:
    """Each member with its assignment. A class that is no enum has none."""
    bases = external_bases(enum)
    if not any(base.startswith("enum.") or base.endswith(("Choices", "Enum")) for base in bases):
        return
    previous: Value = 0
    for statement in class_statements(enum):
        key, written = statement.field("left").text, assigned_value(statement.node)
        if not written or key.startswith("_"):
            continue
        value = statement.at(written).value
        if isinstance(value, CallResult) and value.made_by == "enum.auto":
            if any(base.endswith("StrEnum") for base in bases):
                value = key.lower()
            elif isinstance(previous, int) and "_generate_next_value_" not in enum.at.text:
                value = previous + 1
            else:
                value = value.at.unknown()
        previous = value
        if isinstance(value, EnumValue):  # an alias: OLD = NEW
            yield statement, value
        else:
            yield statement, EnumValue(enum, key, value)


@memoized
def enum_members_by_name(enum: Definition) -> dict[str, EnumValue]:
    return {assignment.field("left").text: member for assignment, member in enum_members(enum)}


def _direct_bases(cls: Definition) -> list[Value]:
    listed = cls.at.node.child_by_field_name("superclasses")
    if listed is None:
        return []
    bases = []
    for base in cls.at.at(listed).children():
        if base.node.type == "subscript":  # Generic[T]
            bases.append(base.field("value").value)
        elif base.node.type != "keyword_argument":
            bases.append(base.value)
    return bases
