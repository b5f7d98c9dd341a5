"""What `a.b` is: in a module, a class, an instance, an enum or Django's settings."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from cronctl.source.python.aliases import changes_via
from cronctl.source.python.arguments import arguments_of, bind, is_method, parameters
from cronctl.source.python.calling import returned
from cronctl.source.python.changes import changed, uses_that_may_change
from cronctl.source.python.django import django_setting
from cronctl.source.python.environment import pydantic_field
from cronctl.source.python.modules import Module, Project
from cronctl.source.python.names import defined_in, member
from cronctl.source.python.syntax import (
    above,
    assigned_value,
    call_of,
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
KNOWN_INSTANCES = ("apscheduler.", "celery.", "environ.", "environs.", "huey.", "procrastinate.")
RECORDS = {"dataclass", "define", "frozen", "mutable", "s"}  # the decorators of dataclasses and attrs
NOT_POSITIONAL = re.compile(r"ClassVar|KW_ONLY|kw_only|init=False")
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
            # A class method's own `cls` may be any subclass.
            heirs = _subclasses(owner) if text(at.node).startswith("cls.") and not at.frame.calls else []
            values = [_of_class(kind, name, at) for kind in (owner, *heirs)]
            is_method_of_all = isinstance(values[0], Definition)
            return values[0] if is_method_of_all else _unless_reassigned(either(values, at), owner, name, at)
        case Made(callee=Definition(is_class=True) as kind):
            return _unless_reassigned(_of_instance(owner, kind, name, at), owner, name, at)
        case Made(maker=maker) if maker.startswith("apscheduler.") and name == "timezone":
            return owner.arguments.get("timezone") or at.unknown()
        case Made(callee=External(maker)) if maker.startswith(KNOWN_INSTANCES):
            return External(f"{maker}().{name}")
        case str() | timedelta() | Items() | Table():
            return Method(owner, name)
    return at.unknown()


def lineage(kind: Definition) -> list[Value]:
    """The class and its bases, depth first, but each after all that inherit from it."""
    found: list[Value] = []
    pending: list[Value] = [kind]
    while pending and len(found) < MAX_BASES:
        found.append(base := pending.pop())
        if isinstance(base, Definition) and (listed := base.at.node.child_by_field_name("superclasses")):
            nodes = [node for node in parts(listed) if node.type != "keyword_argument"]
            bare = [part(node, "value") if node.type == "subscript" else node for node in nodes]
            pending += [base.at.at(node).value for node in reversed(bare)]
    return [base for index, base in enumerate(found, 1) if base not in found[index:]]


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
    if library_of(instance) == "typing.NamedTuple" or RECORDS & set(map(last_name, decorators(kind.at.node))):
        if instance.arguments.positional.known and any(map(_reorders_fields, bases)):
            return at.unknown()
        position = _field_position(bases, name)
        if instance.arguments.find(name, position) or instance.arguments.get(name, position):
            return either([instance.arguments.get(name, position), *stored], at)
    elif library_of(instance).endswith(".BaseSettings") and not stored and not instance.arguments.find(name):
        return pydantic_field(shared, at)
    elif not stored and any(map(_sets_attributes, bases)):
        return at.unknown()
    has_default = any(isinstance(base, Definition) and defined_in(base.at, name) for base in bases)
    return either([*stored, *[shared] * has_default, *overrides], at)


def _sets_attributes(base: Value) -> bool:
    """Whether a class may replace its defaults unseen."""
    if isinstance(base, Definition):
        return SETS_ANY.search(text(base.at.node)) is not None
    return not isinstance(base, External) or base.name not in HARMLESS_BASES


def _reorders_fields(base: Value) -> bool:
    return isinstance(base, Definition) and NOT_POSITIONAL.search(text(base.at.node)) is not None


def _field_position(bases: list[Value], name: str) -> int | None:
    bodies = [parts(part(base.at.node, "body")) for base in reversed(bases) if isinstance(base, Definition)]
    nodes = [node for body in bodies for statement in body for node in parts(statement)[:1]]
    fields = list(dict.fromkeys(text(part(node, "left")) for node in nodes if node.child_by_field_name("type")))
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
        uses = at.module.project.once_acyclic(_container_uses, _kind_of(owner), name)
        return changed(value, [use for use in uses if use.node != at.node])
    if not any(isinstance(choice, Scalar) for choice in options(value)):
        return value
    project = at.module.project
    for call in project.once(_setattr_calls, at.module):
        changed_object, key = (arguments_of(call).get("", position) for position in (0, 1))
        if _kind_of(changed_object) == _kind_of(owner) and (key == name or not isinstance(key, str)):
            return call.unknown("may change it")
    for path in project.once(_stores, project).get(name.encode(), ()):
        for target in project.once(_assignments, project.module(path), name):
            other = target.part("object")
            is_unknown = isinstance(owner, Made) and isinstance(other.value, Unknown)
            may_be_it = is_unknown or _kind_of(other.value) == _kind_of(owner)
            if may_be_it and text(other.node) != "self":
                written = assigned_value(above(target.node)) if above(target.node).type == "assignment" else None
                value = either([value, target.at(written).value if written else target.unknown()], at)
    return value


def _kind_of(value: Value) -> Value:
    return value.callee if isinstance(value, Made) else value


def _container_uses(kind: Definition, name: str) -> list[Expr]:
    """Each `x.name` that leads to a change, where `x` is the class or an instance of it."""
    uses = uses_that_may_change(kind.at.module.project, name, name_of(kind.at.node))
    changing = [use for use in uses if use.node.type == "attribute" and any(changes_via(use))]
    return [use for use in changing if _kind_of(use.part("object").value) == kind]


def _setattr_calls(module: Module) -> list[Expr]:
    return [module.frame.at(call) for name in module.mentions("setattr") if (call := call_of(name))]


def _stores(project: Project) -> dict[bytes, list[str]]:
    paths = defaultdict(list)
    for path, source in project.sources.items():
        for name in set(STORE.findall(source)):
            paths[name].append(path)
    return paths
