"""What `a.b` is: in a module, a class, an instance, an enum or Django's settings."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from cronctl.source.python.lang.aliases import mutations_from
from cronctl.source.python.lang.arguments import arguments_of, bind, is_method, parameters
from cronctl.source.python.lang.calls import return_value
from cronctl.source.python.lang.classes import (
    NEUTRAL_BASES,
    class_statements,
    enum_members_by_name,
    inherited_values,
    library_class,
    own_bases,
    resolution_order,
    subclasses,
)
from cronctl.source.python.lang.django import django_setting
from cronctl.source.python.lang.environment import ENV_CLASSES, settings_field
from cronctl.source.python.lang.memo import memoized, memoized_recursive
from cronctl.source.python.lang.mutations import after_mutations, possible_writers
from cronctl.source.python.lang.names import defined_in, module_attribute
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.syntax import (
    assigned_value,
    assignment_target,
    call_of,
    contains,
    decorator_names,
    descendants_in_scope,
    enclosing_function,
    field,
    is_field,
    name_of,
    parent,
    text,
    whole_reference,
)
from cronctl.source.python.lang.values import (
    Arguments,
    BuiltinMethod,
    CallResult,
    Container,
    Definition,
    DictValue,
    EnumValue,
    Expr,
    ExternalName,
    Frame,
    ListValue,
    ModuleValue,
    Scalar,
    Value,
    alternatives,
    derived_from,
    file_root,
    non_null_alternatives,
    one_of,
)
from cronctl.source.spec import Unknown, UnknownKind

RECORD_DECORATORS = {"dataclass", "define", "frozen", "mutable", "s"}  # of dataclasses and attrs
REORDERS_FIELDS = re.compile(r"ClassVar|KW_ONLY|kw_only|init=False")
SETS_ANY_ATTRIBUTE = re.compile(r"__dict__|setattr\(self|__getattribute__")
RUNNER_BASES = ("threading.Thread", "multiprocessing.Process")  # their own attributes are private
SUPER_INIT = re.compile(r"super\([^()]*\)\.__init__")
ATTRIBUTE_WRITE = re.compile(rb"\.(?<!self\.)(\w+) *[-+*|]?=(?!=)")  # config.hour = 4


def attribute(owner: Value, name: str, at: Expr) -> Value:
    match owner:
        case Unknown(options=()):
            return derived_from(owner, at)
        case Unknown():
            return one_of((attribute(choice, name, at) for choice in non_null_alternatives(owner)), at)
        case ExternalName("django.conf.settings"):
            return django_setting(name, at)
        case ExternalName():
            dotted_name = f"{owner.name}.{name}"
            return at.program.known(dotted_name).constants.get(dotted_name) or ExternalName(dotted_name)
        case ModuleValue():
            return _after_writes(module_attribute(owner, name, at), owner, name, at)
        case EnumValue() if name == "value":
            return owner.value
        case EnumValue() if name == "name":
            return owner.key
        case Definition() if name in ("__name__", "__qualname__"):
            return name_of(owner.at.node)
        case Definition(is_class=True):
            return _of_class_or_subclass(owner, name, at)
        case CallResult(callee=Definition(is_class=True) as cls):
            return _after_writes(_of_instance(owner, cls, name, at), owner, name, at)
        case CallResult():
            return _of_library_object(owner, name, at)
        case str() | timedelta() | ListValue() | DictValue():
            return BuiltinMethod(owner, name)
    return at.unknown()


def _of_library_object(owner: CallResult, name: str, at: Expr) -> Value:
    """`app.conf`, after `app = tool.App()`, is the outside name "tool.App().conf"."""
    library = at.program.libraries.get(owner.package)
    if library and name in library.kept_keywords:
        return owner.arguments.get(name) or at.unknown()
    if library or owner.made_by.startswith(ENV_CLASSES):
        return ExternalName(f"{owner.made_by}().{name}")
    return at.unknown()


def _of_class_or_subclass(cls: Definition, name: str, at: Expr) -> Value:
    values = [_of_class(cls, name, at)]
    if isinstance(values[0], Definition):
        return values[0]
    if at.text.startswith("cls.") and not at.frame.call_depth:  # a class method's own `cls` may be any subclass
        values += [_of_class(subclass, name, at) for subclass in subclasses(cls)]
    return _after_writes(one_of(values, at), cls, name, at)


def _of_class(cls: Definition, name: str, at: Expr) -> Value:
    members = enum_members_by_name(cls)
    if name in members:
        return members[name]
    value = one_of(inherited_values(cls, name), at)
    if isinstance(value, Definition) and "classmethod" in decorator_names(value.at.node):
        return replace(value, bound_to=cls)
    return value


def _of_instance(instance: CallResult, cls: Definition, name: str, at: Expr) -> Value:
    stored = [value for base in own_bases(cls) for value in _stored_by_methods(instance, base, name)]
    of_class = _of_class(cls, name, at)
    overrides: list[Value] = []
    if instance.at == cls.at:  # a method's own `self` may be an instance of any subclass
        for subclass in subclasses(cls):
            overrides += [*defined_in(subclass.at, name), *_stored_by_methods(instance, subclass, name)]

    if isinstance(of_class, Definition) and not of_class.is_class and not stored:
        if overrides:
            return replace(at.unknown("depends on the subclass", UnknownKind.CONDITIONAL), needs=cls.at)
        return _bound_method(of_class, instance, at)
    if library_class(instance) == "typing.NamedTuple" or RECORD_DECORATORS & decorator_names(cls.at.node):
        if instance.arguments.positional.items and any(REORDERS_FIELDS.search(base.at.text) for base in own_bases(cls)):
            return at.unknown()
        position = _field_position(cls, name)
        if instance.arguments.find(name, position) or instance.arguments.get(name, position):
            return one_of([instance.arguments.get(name, position), *stored], at)
    elif library_class(instance).endswith(".BaseSettings") and not stored and not instance.arguments.find(name):
        return settings_field(name, of_class, at)
    elif not stored and any(map(_may_set_any_attribute, resolution_order(cls))):
        return at.unknown()
    if inherited_values(cls, name):
        stored.append(of_class)
    value = one_of(stored + overrides, at)
    if overrides and isinstance(value, Definition):  # a method that only a subclass has
        value = at.unknown("depends on the subclass", UnknownKind.CONDITIONAL)
    if overrides and isinstance(value, Unknown):
        return replace(value, needs=cls.at)
    return value


def _bound_method(function: Definition, instance: CallResult, at: Expr) -> Value:
    if {"property", "cached_property"} & decorator_names(function.at.node):
        return return_value(replace(function, bound_to=instance), Arguments(), at)
    if is_method(function.at.node) and not function.bound_to:
        return replace(function, bound_to=instance)
    return function


def _may_set_any_attribute(base: Value) -> bool:
    """A library's class may, and so may one with `self.__dict__.update(options)`."""
    if isinstance(base, Definition):
        return SETS_ANY_ATTRIBUTE.search(base.at.text) is not None
    return not (isinstance(base, ExternalName) and base.name in (*NEUTRAL_BASES, *RUNNER_BASES))


def _field_position(record: Definition, name: str) -> int | None:
    fields: list[str] = []
    for base in reversed(own_bases(record)):
        for statement in class_statements(base):
            if statement.node.child_by_field_name("type") and statement.field("left").text not in fields:
                fields.append(statement.field("left").text)
    if name in fields:
        return fields.index(name)
    return None


def _stored_by_methods(instance: CallResult, cls: Definition, name: str) -> Iterator[Value]:
    """What the class's methods assign to `self.name`."""
    for target in _attribute_targets(cls.at.root, name):
        method = enclosing_function(target.node)
        if not method or not contains(cls.at.node, method):
            continue
        if target.field("object").text not in ("self", next(iter(parameters(method)), "")):
            continue
        frame = None
        if name_of(method) == "__init__":
            frame = _constructor_frame(instance, cls)
        written = assigned_value(parent(target.node))
        if written:
            yield (frame or cls.at.frame).at(written).value
        else:
            yield target.unknown("changes", UnknownKind.CHANGED)


def _constructor_frame(instance: CallResult, cls: Definition) -> Frame | None:
    """That of one class's `__init__`, which a subclass inherits or calls through `super().__init__(...)`."""
    if not isinstance(instance.callee, Definition) or instance.at == instance.callee.at:
        return None
    arguments = instance.arguments
    for base in own_bases(instance.callee):
        constructor = next(iter(defined_in(base.at, "__init__")), None)
        if not isinstance(constructor, Definition):
            continue
        frame = bind(Definition(constructor.at, instance), arguments, instance.at)
        if base == cls or frame is None:
            return frame
        calls = descendants_in_scope(constructor.at.node, "call")
        onward = [call for call in calls if SUPER_INIT.fullmatch(text(field(call, "function")))]
        if len(onward) != 1:
            return None
        arguments = arguments_of(frame.at(onward[0]))
    return None


@memoized
def _attribute_targets(root: Expr, name: str) -> list[Expr]:
    """Each `x.name` of a module that is assigned to."""
    targets = []
    for node in map(whole_reference, root.module.mentions(name)):
        is_assigned = is_field(node, "assignment", "left") and assigned_value(parent(node))
        is_changed = is_field(node, "augmented_assignment", "left") or parent(node).type == "pattern_list"
        if node.type == "attribute" and (is_assigned or is_changed):
            targets.append(root.at(node))
    return targets


def _after_writes(value: Value, owner: Value, name: str, at: Expr) -> Value:
    """A constant is none if some other code writes to `module.NAME` or `instance.name`."""
    cls = _class_or_module(owner)
    if isinstance(value, Container) and isinstance(cls, Definition):
        return after_mutations(value, [use for use in _container_writers(cls, name) if use.node != at.node])
    if not any(isinstance(choice, Scalar) for choice in alternatives(value)):
        return value
    for call in _setattr_calls(at.root):
        arguments = arguments_of(call)
        changed, key = arguments.get("obj", 0), arguments.get("name", 1)
        if _class_or_module(changed) == cls and (key == name or not isinstance(key, str)):
            return call.unknown("may change it", UnknownKind.CHANGED)
    for path in _files_by_written_attribute(at.program).get(name.encode(), ()):
        for target in _attribute_targets(file_root(at.program, path), name):
            if _may_be(target.field("object"), owner):
                written = assigned_value(parent(target.node))
                value = one_of([value, target.at(written).value if written else target.unknown()], at)
    return value


def _may_be(other: Expr, owner: Value) -> bool:
    if other.text == "self":  # a class's own writes are read with its methods
        return False
    if isinstance(owner, CallResult) and isinstance(other.value, Unknown):
        if parent(owner.at.node).type != "list":
            return True
        # An entry of `JOBS = [Job("a")]` has no name of its own, so only a file that names the list reaches it.
        holder = assignment_target(parent(owner.at.node))
        return holder is None or text(holder).encode() in other.module.source
    return _class_or_module(other.value) == _class_or_module(owner)


def _class_or_module(owner: Value) -> Value:
    """Instances of one class are not told apart."""
    if isinstance(owner, CallResult):
        return owner.callee
    return owner


@memoized_recursive
def _container_writers(cls: Definition, name: str) -> list[Expr]:
    """Each `x.name` that leads to a write, where `x` is the class or an instance of it."""
    uses = possible_writers(cls.at.program, name, owner=name_of(cls.at.node))
    writers = [use for use in uses if use.node.type == "attribute" and mutations_from(use)]
    return [use for use in writers if _class_or_module(use.field("object").value) == cls]


@memoized
def _setattr_calls(root: Expr) -> list[Expr]:
    calls = map(call_of, root.module.mentions("setattr"))
    return [root.at(call) for call in calls if call]


@memoized
def _files_by_written_attribute(program: PythonProgram) -> dict[bytes, list[str]]:
    paths = defaultdict(list)
    for path, source in program.files.sources.items():
        for name in set(ATTRIBUTE_WRITE.findall(source)):
            paths[name].append(path)
    return paths
