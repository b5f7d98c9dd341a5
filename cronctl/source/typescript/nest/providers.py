"""What one use of a class does with it: provides it, extends it, or hands it to code that may."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node

from cronctl.source.typescript.lang.conditions import condition_of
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
    text,
)
from cronctl.source.typescript.lang.values import Expression

LISTS = {*TRANSPARENT, "array", "spread_element"}
ONLY_NAME_IT = {"exports", "inject", "useExisting"}
ASK_FOR_IT = re.compile(r"Inject|\w*Logger|get|resolve|select|setContext")
COMMONJS_EXPORT = re.compile(r"(?:module\.)?exports\b")


class Placement(NamedTuple):
    kind: Literal["providers", "controllers", "subclass", "handed on"]
    at: Expression  # the subclass, else the use
    is_conditional: bool = False


def placements(evaluator: Evaluator, binding: Binding, words: WordIndex | None) -> list[Placement]:
    """Follows the class through the arrays and constants that hold it."""
    found: list[Placement] = []
    pending, seen = [(binding, False)], {binding}
    for holder, is_conditional in pending:
        for at, is_sure in references(evaluator, holder, words):
            if _is_in_own_instance(at, binding):
                continue
            for outcome in _outcomes(at, is_class=holder is binding) if is_sure else [Placement("handed on", at)]:
                if isinstance(outcome, Placement):
                    found.append(outcome._replace(is_conditional=outcome.is_conditional or is_conditional))
                elif outcome[0] not in seen:
                    seen.add(outcome[0])
                    pending.append((outcome[0], outcome[1] or is_conditional))
    return found


def _is_in_own_instance(at: Expression, cls: Binding) -> bool:
    """Code that only runs on an instance cannot be what makes the first one."""
    outers, body = at.file.ancestors(at.node) if at.file is cls.file else [], field(cls.node, "body")
    item = outers[outers.index(body) - 1] if body and body in outers else None
    return bool(item and item.type != "decorator" and not has_keyword(item, "static"))


def _outcomes(at: Expression, *, is_class: bool) -> Iterator[Placement | tuple[Binding, bool]]:
    """A placement, or a variable that now holds the class and whether it does so only on a condition."""
    is_conditional = bool(condition_of(at))
    outers = at.file.ancestors(at.node)
    if at.node.type == "shorthand_property_identifier" and text(at.node) in ("providers", "controllers"):
        outers = [at.node, *outers]
    for index, outer in enumerate(outers):
        key = text(field(outer, "key") or (outer if outer == at.node else None)).strip("'\"")
        if (
            outer.type in LISTS
            or outer.type in CHOICES
            or key == "useClass"
            or _keeps_list(outer, is_class and not index)
        ):
            continue
        if key in ("providers", "controllers"):
            yield Placement("providers" if key == "providers" else "controllers", at, is_conditional)
        elif outer.type == "variable_declarator" and (variable := at.file.binding_of(outer)):
            yield variable, is_conditional
        elif variable := _pushed_to(at._replace(node=outer)):
            yield variable, True
        elif outer.type == "extends_clause" and outers[index + 2].type in CLASSES:
            yield Placement("subclass", at._replace(node=outers[index + 2]))
        elif key == "provide":
            if len(children(outers[index + 1])) == 1 or re.search(r"\buse(?:Factory|Value)\b", text(outers[index + 1])):
                yield Placement("handed on", at)
        elif not (key in ONLY_NAME_IT or _is_only_named(at.node, outer, is_class)):
            yield Placement("handed on", at)
        return


def _pushed_to(arguments: Expression) -> Binding | None:
    call = arguments.node.parent
    if arguments.node.type == "arguments" and call and called_name(call) in ("push", "unshift"):
        receiver = field(callee(call), "object")
        variable = arguments.file.lookup(receiver) if receiver else None
        return variable if variable and variable.kind == "declared" else None
    return None


def _keeps_list(node: Node, holds_class_itself: bool) -> bool:
    """`{ provide, useClass }`, `[...].concat(...)`, and CommonJS's `exports = {...}` hand a class on unchanged."""
    if node.type == "object":
        return any(text(field(pair, "key")) == "useClass" for pair in children(node))
    call = node.parent if node.type in ("arguments", "member_expression") else node
    return not holds_class_itself and bool(call and call.type == "call_expression" and called_name(call) == "concat")


def _is_only_named(node: Node, outer: Node, is_class: bool) -> bool:
    """`Job.name`, `@Inject(Job)`, `forwardRef(() => Job)` and the like register nothing."""
    around = outer.parent or outer
    if outer.type == "member_expression":
        if text(field(outer, "property")) in ("push", "unshift"):
            return True
        return is_class and not (around.type == "call_expression" and callee(around) == outer)
    if outer.type == "arguments":
        return is_class and bool(ASK_FOR_IT.fullmatch(called_name(around)))
    if outer.type == "arrow_function" and field(outer, "body") == node and around.parent:
        return called_name(around.parent) == "forwardRef"
    return bool(COMMONJS_EXPORT.match(text(field(around if outer.type == "object" else outer, "left"))))
