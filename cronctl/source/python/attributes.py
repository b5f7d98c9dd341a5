"""What `a.b` is: in a module, a class, an instance, an enum or Django's settings."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from cronctl.source.python.arguments import bind, is_method, parameters
from cronctl.source.python.calling import returned
from cronctl.source.python.changes import changed, changes_to
from cronctl.source.python.django import django_setting
from cronctl.source.python.modules import Module, Project
from cronctl.source.python.names import defined_in, member
from cronctl.source.python.syntax import (
    above,
    assigned_value,
    decorators,
    function_around,
    holds,
    is_part,
    last_name,
    name_of,
    part,
    parts,
    reference,
    text,
)
from cronctl.source.python.values import (
    Arguments,
    Definition,
    Expr,
    External,
    Items,
    Made,
    Member,
    Method,
    Package,
    Scalar,
    Table,
    Unknown,
    Value,
    either,
    options,
)

MAX_BASES = 50
HARMLESS_BASES = ("builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol")
SETS_ANY = re.compile(r"__dict__|setattr\(self|__getattribute__")
STORE = re.compile(rb"\.(?<!self\.)(\w+) *[-+*|]?=(?!=)")


def attribute(owner: Value, name: str, at: Expr) -> Value:
    match owner:
        case Unknown(options=()):
            return owner.beyond(at)
        case Unknown():
            return either((attribute(choice, name, at) for choice in owner.options if choice is not None), at)
        case External("django.conf.settings"):
            return django_setting(name, at)
        case External():
            return External(f"{owner.name}.{name}")
        case Package():
            return _unless_reassigned(member(owner, name, at), owner, name, at)
        case Member() if name in ("value", "name"):
            return owner.value if name == "value" else owner.key
        case Definition() if name in ("__name__", "__qualname__"):
            return name_of(owner.at.node)
        case Definition(is_class=True):
            return _unless_reassigned(_of_class(owner, name, at), owner, name, at)
        case Made(callee=Definition(is_class=True) as kind):
            return _unless_reassigned(_of_instance(owner, kind, name, at), owner, name, at)
        case Made(maker=maker) if maker.startswith("apscheduler.") and name == "timezone":
            return owner.arguments.get("timezone") or at.unknown()
        case Made(callee=External(maker)) if maker.startswith(("celery.", "huey.", "procrastinate.", "apscheduler.")):
            return External(f"{maker}().{name}")
        case str() | timedelta() | Items() | Table():
            return Method(owner, name)
    return at.unknown()


def lineage(kind: Definition) -> list[Value]:
    """The class and its bases, depth first."""
    found: list[Value] = []
    pending: list[Value] = [kind]
    while pending and len(found) < MAX_BASES:
        found.append(base := pending.pop())
        if isinstance(base, Definition) and (listed := base.at.node.child_by_field_name("superclasses")):
            nodes = [node for node in parts(listed) if node.type != "keyword_argument"]
            bare = [part(node, "value") if node.type == "subscript" else node for node in nodes]
            pending += [base.at.at(node).value for node in reversed(bare)]
    return found


def library_of(value: Value) -> str:
    """The outside class that this is an instance of, directly or through a class of the project."""
    if isinstance(value, Made) and isinstance(value.callee, Definition):
        bases = [base.name for base in lineage(value.callee) if isinstance(base, External)]
        return next((name for name in bases if name not in HARMLESS_BASES), "")
    return value.maker if isinstance(value, Made) else ""


def members(enum: Definition) -> Iterator[tuple[Expr, Member]]:
    """The members of an enum, each with its assignment."""
    bases = [base.name for base in lineage(enum) if isinstance(base, External)]
    if not any(base.startswith("enum.") or base.endswith(("Choices", "Enum")) for base in bases):
        return
    last: Value = 0
    for statement in parts(part(enum.at.node, "body")):
        node = (parts(statement) or [statement])[0]
        key = text(part(node, "left"))
        if node.type == "assignment" and (written := assigned_value(node)) and not key.startswith("_"):
            value = enum.at.at(written).value
            if isinstance(value, Made) and value.maker == "enum.auto":
                is_counted = isinstance(last, int) and "_generate_next_value_" not in text(enum.at.node)
                counted = last + 1 if isinstance(last, int) and is_counted else value.at.unknown()
                value = key.lower() if any(base.endswith("StrEnum") for base in bases) else counted
            last = value
            yield enum.at.at(node), value if isinstance(value, Member) else Member(enum, key, value)


def _members_by_key(enum: Definition) -> dict[str, Member]:
    return {text(part(assignment.node, "left")): found for assignment, found in members(enum)}


def _of_class(kind: Definition, name: str, at: Expr) -> Value:
    if found := at.module.project.once(_members_by_key, kind).get(name):
        return found
    for base in lineage(kind):
        if isinstance(base, Definition) and (values := defined_in(base.at, name)):
            value = either(values, at)
            if isinstance(value, Definition) and "classmethod" in map(last_name, decorators(value.at.node)):
                return replace(value, owner=kind)
            return value
    return at.unknown()


def _of_instance(instance: Made, kind: Definition, name: str, at: Expr) -> Value:
    bases = lineage(kind)
    stored = [value for base in bases if isinstance(base, Definition) for value in _stored(instance, base, name)]
    shared = _of_class(kind, name, at)
    # A method's own `self` may be an instance of any subclass.
    heirs = _subclasses(kind) if instance.at == kind.at else []
    overrides = [value for heir in heirs for value in (*defined_in(heir.at, name), *_stored(instance, heir, name))]
    if isinstance(shared, Definition) and not shared.is_class and not stored:
        if overrides:
            return at.unknown("depends on the subclass")
        if {"property", "cached_property"} & set(map(last_name, decorators(shared.at.node))):
            return returned(replace(shared, owner=instance), Arguments(), at)
        return replace(shared, owner=shared.owner or instance) if is_method(shared.at.node) else shared
    if library_of(instance) == "typing.NamedTuple" or "dataclass" in map(last_name, decorators(kind.at.node)):
        position = _field_position(bases, name)
        if instance.arguments.find(name, position) or instance.arguments.get(name, position):
            return either([instance.arguments.get(name, position), *stored], at)
    elif not stored and any(map(_sets_attributes, bases)):
        return at.unknown()
    has_default = any(isinstance(base, Definition) and defined_in(base.at, name) for base in bases)
    return either([*stored, *[shared] * has_default, *overrides], at)


def _sets_attributes(base: Value) -> bool:
    """Whether a class may replace its defaults unseen, as pydantic's settings do from the environment."""
    if isinstance(base, Definition):
        return SETS_ANY.search(text(base.at.node)) is not None
    return not isinstance(base, External) or base.name not in HARMLESS_BASES


def _field_position(bases: list[Value], name: str) -> int | None:
    bodies = [parts(part(base.at.node, "body")) for base in reversed(bases) if isinstance(base, Definition)]
    nodes = [node for body in bodies for statement in body for node in parts(statement)[:1]]
    fields = [text(part(node, "left")) for node in nodes if node.child_by_field_name("type")]
    return fields.index(name) if name in fields else None


def _stored(instance: Made, kind: Definition, name: str) -> Iterator[Value]:
    """What the class's methods assign to `self.name`."""
    for mention in kind.at.module.project.once(_assignments, kind.at.module, name):
        method = function_around(mention.node)
        if not method or not holds(kind.at.node, method):
            continue
        if text(part(mention.node, "object")) not in (next(parameters(method), ("",))[0], "self"):
            continue
        frame = None
        if name_of(method) == "__init__" and instance.callee == kind and instance.at != kind.at:
            frame = bind(Definition(kind.at.at(method), instance), instance.arguments, instance.at)
        statement = above(mention.node)
        written = assigned_value(statement) if statement.type == "assignment" else None
        yield (frame or kind.at.frame).at(written).value if written else mention.unknown("changes")


def _assignments(module: Module, name: str) -> list[Expr]:
    """Each `x.name` that is assigned to."""
    targets = [reference(node) for node in module.mentions(name)]
    return [
        module.frame.at(node)
        for node in targets
        if node.type == "attribute"
        if is_part(node, "augmented_assignment", "left")
        or above(node).type == "pattern_list"
        or (is_part(node, "assignment", "left") and assigned_value(above(node)))
    ]


def _subclasses(kind: Definition) -> list[Definition]:
    return kind.at.module.project.once(_find_subclasses, kind)


def _find_subclasses(kind: Definition) -> list[Definition]:
    found = []
    for mention in kind.at.module.project.mentions(name_of(kind.at.node), r"[^()=\n]*\):"):
        listed = above(reference(mention.node))
        if is_part(listed, "class_definition", "superclasses") and mention.at(reference(mention.node)).value == kind:
            child = Definition(mention.at(above(listed)))
            found += [child, *_subclasses(child)]
    return found


def _unless_reassigned(value: Value, owner: Value, name: str, at: Expr) -> Value:
    """A constant is none if some other code assigns `module.NAME` or `instance.name`."""
    if isinstance(value, Table | Items) and not isinstance(owner, Package):
        uses = [use for use in changes_to(at.module.project, name) if use.node.type == "attribute"]
        return changed(value, [use for use in uses if _is_alike(use.part("object").value, owner)], None)
    if not any(isinstance(choice, Scalar) for choice in options(value)):
        return value
    project = at.module.project
    for path in project.once(_stores, project).get(name.encode(), ()):
        for target in project.once(_assignments, project.module(path), name):
            other = target.part("object")
            may_be_it = _is_alike(other.value, owner) or (isinstance(owner, Made) and isinstance(other.value, Unknown))
            if may_be_it and text(other.node) != "self":
                written = assigned_value(above(target.node)) if above(target.node).type == "assignment" else None
                value = either([value, target.at(written).value if written else target.unknown()], at)
    return value


def _is_alike(one: Value, other: Value) -> bool:
    """Whether both are the same class, or instances of it."""
    return (one.callee if isinstance(one, Made) else one) == (other.callee if isinstance(other, Made) else other)


def _stores(project: Project) -> dict[bytes, list[str]]:
    paths = defaultdict(list)
    for path, source in project.sources.items():
        for name in set(STORE.findall(source)):
            paths[name].append(path)
    return paths
