"""What one use of a class does with it: provides it, extends it, or lets it escape to code that may."""

import re
from typing import Literal, NamedTuple

from tree_sitter import Node

from cronctl.source.typescript.lang.classes import member_holding, members_of
from cronctl.source.typescript.lang.conditions import Condition, both
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.program import WordIndex
from cronctl.source.typescript.lang.references import references
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import (
    CHOICES,
    CLASSES,
    TRANSPARENT,
    called_name,
    callee,
    children,
    field,
    has_keyword,
    key_of,
    name_of,
    text,
)
from cronctl.source.typescript.lang.values import Expression
from cronctl.source.typescript.nest.module_graph import is_module, pushed_to, wiring_condition

PASS_THROUGH = {*TRANSPARENT, *CHOICES, "array", "spread_element"}
NAMING_KEYS = {"exports", "inject"}
MAKING_KEYS = ("useClass", "useExisting")
LOOKUP_CALLS = re.compile(r"Inject|\w*Logger|get|resolve|select|setContext|forRoutes")
COMMONJS_EXPORT = re.compile(r"(?:module\.)?exports\b")
OTHER_PROVIDER = re.compile(r"\buse(?:Factory|Value)\b")


class ClassUse(NamedTuple):
    kind: Literal["providers", "controllers", "subclass", "escapes"]
    at: Expression  # the subclass, else the use
    condition: Condition = ()
    entry: Expression | None = None  # the `{ provide, useClass }` that it is listed in
    is_alias: bool = False  # that entry has `useExisting`


class HoldingVariable(NamedTuple):
    """A variable that holds the class, as `JOBS` does after `const JOBS = [Tasks]`."""

    variable: Binding
    condition: Condition = ()
    entry: Expression | None = None
    is_alias: bool = False


def class_uses(evaluator: Evaluator, cls: Binding, words: WordIndex | None) -> list[ClassUse]:
    """Follows the class through the arrays and constants that hold it."""
    found: list[ClassUse] = []
    holders = [HoldingVariable(cls)]
    seen: set[tuple[Binding, Node | None]] = {(cls, None)}
    for holder in holders:  # it grows
        for at, is_sure in references(evaluator, holder.variable, words):
            if _is_in_own_instance(at, cls) or _is_made_for_own_use(evaluator, at):
                continue
            outcome: ClassUse | HoldingVariable | None = ClassUse("escapes", at)
            if is_sure:
                outcome = _outcome(at, holder, is_class=holder.variable is cls)
            if isinstance(outcome, ClassUse):
                found.append(outcome)
            elif outcome and (outcome.variable, outcome.entry and outcome.entry.node) not in seen:
                seen.add((outcome.variable, outcome.entry and outcome.entry.node))
                holders.append(outcome)
    return found


def _is_in_own_instance(at: Expression, cls: Binding) -> bool:
    """Code that only runs on an instance cannot be what makes the first one."""
    if at.file is not cls.file:
        return False
    for member in members_of(cls.node):
        if member.start_byte <= at.node.start_byte < member.end_byte:
            return member.type != "decorator" and not has_keyword(member, "static")
    return False


def _is_made_for_own_use(evaluator: Evaluator, at: Expression) -> bool:
    """Nest never sees what a service makes with `new Ticket()`, unless a factory gets it from that service."""
    made = at.file.ancestors(at.node)[0]
    if made.type != "new_expression" or callee(made) != at.node:
        return False
    in_class = member_holding(at.file, at.node)
    if not in_class:
        return False
    cls, member = in_class
    if is_module(cls) or has_keyword(member, "static") or OTHER_PROVIDER.search(text(member)):
        return False
    program = evaluator.program
    factories = (*program.words.paths("useFactory"), *program.words.paths("useValue"))
    return not any(name_of(cls).encode() in program.data(path) for path in factories)


def _outcome(at: Expression, holder: HoldingVariable, *, is_class: bool) -> ClassUse | HoldingVariable | None:
    """Goes up from a use, past what only carries the class along, to what takes it."""
    condition = both(holder.condition, wiring_condition(at))
    entry, is_alias = holder.entry, holder.is_alias
    chain = at.file.ancestors(at.node)
    if at.node.type == "shorthand_property_identifier" and text(at.node) in ("providers", "controllers"):
        chain = [at.node, *chain]  # @Module({ providers })
    for index, outer in enumerate(chain):
        key = ""
        if outer.type == "pair" or outer == at.node:
            key = key_of(outer)
        if key in MAKING_KEYS:
            entry, is_alias = at.at(chain[index + 1]), key == "useExisting"
        if outer.type in PASS_THROUGH or key in MAKING_KEYS or _carries(outer, is_class and index == 0):
            continue
        if key == "providers":
            return ClassUse("providers", at, condition, entry, is_alias)
        if key == "controllers":
            return ClassUse("controllers", at, condition)
        if outer.type == "variable_declarator":  # const JOBS = [Tasks]
            variable = at.file.binding_of(outer)
            if variable:
                return HoldingVariable(variable, condition, entry, is_alias)
        variable = pushed_to(at.file, outer)
        if variable:  # JOBS.push(Tasks)
            return HoldingVariable(variable, condition, entry, is_alias)
        if outer.type == "extends_clause":
            _heritage, subclass = chain[index + 1 : index + 3]
            if subclass.type in CLASSES:
                return ClassUse("subclass", at._replace(node=subclass))
        if key == "provide":
            provider = chain[index + 1]
            if len(children(provider)) > 1 and not OTHER_PROVIDER.search(text(provider)):
                return None  # { provide: Tasks, useClass: Other } makes no Tasks
        elif key in NAMING_KEYS or is_alias or _is_only_named(at.node, outer, is_class):
            return None
        return ClassUse("escapes", at)
    return None


def _carries(node: Node, holds_class_itself: bool) -> bool:
    """`{ provide, useClass: Tasks }` and `[Tasks].concat(more)` pass a class on unchanged."""
    if node.type == "object":
        return any(text(field(pair, "key")) in MAKING_KEYS for pair in children(node))
    call: Node | None = node
    if node.type in ("arguments", "member_expression"):
        call = node.parent
    return not holds_class_itself and bool(call and call.type == "call_expression" and called_name(call) == "concat")


def _is_only_named(node: Node, outer: Node, is_class: bool) -> bool:
    """Whether a use registers nothing."""
    above = outer.parent or outer
    if outer.type == "member_expression":
        if text(field(outer, "property")) in ("push", "unshift"):  # JOBS.push(Other)
            return True
        is_called = above.type == "call_expression" and callee(above) == outer
        return is_class and not is_called  # Tasks.name, but not Tasks.register()
    if outer.type == "arguments":  # @Inject(Tasks), app.get(Tasks)
        return is_class and bool(LOOKUP_CALLS.fullmatch(called_name(above)))
    if outer.type == "arrow_function" and field(outer, "body") == node and above.parent:  # forwardRef(() => Tasks)
        return called_name(above.parent) == "forwardRef"
    assignment = above if outer.type == "object" else outer  # module.exports = { Tasks }, or exports.Tasks = Tasks
    return bool(COMMONJS_EXPORT.match(text(field(assignment, "left"))))
