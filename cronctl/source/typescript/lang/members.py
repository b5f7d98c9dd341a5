"""The value of `owner.key`, for objects, enums, modules, namespaces, classes and their instances."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tree_sitter import Node

from cronctl.source.typescript.frameworks.nest_cron_expression import cron_expression
from cronctl.source.typescript.lang import variables
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    FUNCTIONS,
    children,
    excerpt,
    field,
    has_keyword,
    name_of,
    text,
)
from cronctl.source.typescript.lang.values import (
    Declaration,
    EnumMember,
    Expression,
    External,
    Instance,
    Module,
    Record,
    Unknown,
    Value,
    array,
    plain,
)

if TYPE_CHECKING:
    from cronctl.source.typescript.lang.evaluation import Evaluator

NEST_SCHEDULE = "@nestjs/schedule"
MAX_ANCESTORS = 20


def member(evaluator: "Evaluator", owner: Value, key: str, at: Expression | None = None) -> Value:
    owner = plain(owner)
    if owner is None:
        return None
    if isinstance(owner, Unknown):
        if_set = owner.if_set and variables.made_object(member(evaluator, owner.if_set, key))
        return Unknown(owner.reason, owner.needs, if_set=if_set)
    if isinstance(owner, Record):
        if key not in owner.fields and not (owner.is_array and not key.isdigit()):
            return owner.rest
        if key in owner.fields:
            value = evaluator.value(owner.fields[key])
            return EnumMember(value, key, owner.owner) if owner.owner and isinstance(value, str | float) else value
    elif isinstance(owner, External):
        return _external(evaluator, owner, key, at)
    elif isinstance(owner, Module):
        return _export(evaluator, owner, key)
    elif isinstance(owner, Declaration):
        return _static(evaluator, owner, key)
    elif isinstance(owner, Instance) and isinstance(owner.of, Declaration):
        return _of_class(evaluator, owner.of, key, static=False)
    return Unknown(f"{excerpt(at.node) if at else f'`{key}`'} is computed at run time")


def this(at: Expression) -> Value:
    for outer in at.file.ancestors(at.node):
        if outer.parent and outer.parent.type == "class_body" and (owner := outer.parent.parent):
            declared = Declaration(at.file, owner)
            return declared if has_keyword(outer, "static") else Instance(declared, array([]))
        if outer.type in FUNCTIONS and outer.type != "arrow_function":
            break
    return Unknown("`this` is given at run time")


def _external(evaluator: "Evaluator", owner: External, key: str, at: Expression | None) -> Value:
    if owner == External(NEST_SCHEDULE, ("CronExpression",)):
        dialect = evaluator.program.packages.cron_dialect(at.file.path, NEST_SCHEDULE) if at else None
        unknown = Unknown(f"`CronExpression.{key}` depends on the version of {NEST_SCHEDULE}, which is not known")
        return cron_expression(key, dialect) or unknown
    return owner if key == "default" else External(owner.package, (*owner.names, key))


def _export(evaluator: "Evaluator", module: Module, key: str) -> Value:
    found = evaluator.program.exported(module.path, key)
    if found:
        return variables.value_of(evaluator, found, {}) if isinstance(found, Binding) else found
    exports = evaluator.program.file(module.path).exports
    if whole := exports.get("default" if module.path.endswith(".json") else "="):
        value = variables.value_of(evaluator, whole, {})
        return value if key == "default" else member(evaluator, value, key)
    return module if key == "default" else Unknown(f"{module.path} does not export `{key}`")


def _static(evaluator: "Evaluator", owner: Declaration, key: str) -> Value:
    if owner.node.type == "internal_module" and (body := field(owner.node, "body")):
        if binding := owner.file.scope(body).get(key):
            return variables.value_of(evaluator, binding, {})
    elif key == "name" and name_of(owner.node):
        return name_of(owner.node)
    return _of_class(evaluator, owner, key, static=True)


def lineage(evaluator: "Evaluator", cls: Declaration) -> Iterator[Declaration]:
    """A class, and then those of its ancestors that are in the project."""
    current: Value = cls
    for _ in range(MAX_ANCESTORS):
        if not isinstance(current, Declaration) or current.node.type not in CLASSES:
            return
        yield current
        heritage = next((part for part in children(current.node) if part.type == "class_heritage"), None)
        parent = field(next(iter(children(heritage)), None), "value")
        current = evaluator.value(Expression(current.file, parent)) if parent else None


def _of_class(evaluator: "Evaluator", cls: Declaration, key: str, *, static: bool) -> Value:
    for owner in lineage(evaluator, cls):
        for item in children(field(owner.node, "body")):
            at = Expression(owner.file, item)
            if name_of(item) == "constructor" and not static:
                if _declares_property(item, key):
                    return variables.injected(evaluator, at, key) or Unknown(f"`this.{key}` is given at run time")
            elif name_of(item) == key and has_keyword(item, "static") == static:
                if not static and _is_overridden(evaluator, cls, key):
                    return Unknown(f"a subclass of {name_of(cls.node)} has its own `{key}`")
                if item.type == "public_field_definition":
                    return _property(evaluator, owner, item, key)
                if item.type == "method_definition":
                    method = Declaration(owner.file, item)
                    return evaluator.result(method, array([])) if has_keyword(item, "get") else method
    return _property(evaluator, cls, None, key)


def _is_overridden(evaluator: "Evaluator", cls: Declaration, key: str) -> bool:
    for file in evaluator.program.may_extend(cls.file.path, name_of(cls.node)):
        for subclass in (binding.node for binding in file.scope(file.root).values() if binding.node.type in CLASSES):
            declares = subclass != cls.node and any(name_of(item) == key for item in children(field(subclass, "body")))
            if declares and any(parent.node == cls.node for parent in lineage(evaluator, Declaration(file, subclass))):
                return True
    return False


def _declares_property(constructor: Node, key: str) -> bool:
    return any(
        text(field(parameter, "pattern")) == key
        and (has_keyword(parameter, "accessibility_modifier") or has_keyword(parameter, "readonly"))
        for parameter in children(field(constructor, "parameters"))
    )


def _property(evaluator: "Evaluator", cls: Declaration, declaration: Node | None, key: str) -> Value:
    at, name = Expression(cls.file, declaration or cls.node), f"{name_of(cls.node)}.{key}"
    initial = evaluator.value(at.at(field(declaration, "value")))
    if declaration and initial is None and has_keyword(declaration, "decorator"):
        initial = variables.injection(evaluator, at)
    written = [write for target, write in variables.writes(cls.file, key, cls.node) if target.type != "identifier"]
    value = variables.settled(evaluator, at, name, initial, written)
    is_open = declaration and not written and not isinstance(value, Instance) and _others_may_set(cls, declaration)
    return Unknown(f"`{name}` may be set elsewhere") if value is None or is_open else value


def _others_may_set(cls: Declaration, declaration: Node) -> bool:
    access = next((text(part) for part in children(declaration) if part.type == "accessibility_modifier"), "public")
    if has_keyword(declaration, "static") or access == "private" or name_of(declaration).startswith("#"):
        return False
    is_base = access == "protected" or cls.node.type == "abstract_class_declaration"
    return is_base or has_keyword(declaration, "decorator")  # an entity's column or a validated setting
