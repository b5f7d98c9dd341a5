"""Assignments, which change state, and operators, which may test a claim."""

from tree_sitter import Node

from cronctl.effects.graph import Access
from cronctl.effects.values import (
    CHOOSING,
    MAX_TEXT,
    NOTHING,
    PLAIN,
    UNKNOWN,
    Claim,
    ClassInstance,
    Function,
    Held,
    ObjectLiteral,
    Text,
    Value,
    Variable,
    bare,
    either,
    fails_open,
    options_of,
)
from cronctl.effects.walker import Visitors, Walker
from cronctl.source.typescript.lang.syntax import field, is_a, unwrap


def assignment(walker: Walker, node: Node) -> Value:
    right = node.child_by_field_id(walker.ids.right)
    value = walker.visit(right)
    left = unwrap(node.child_by_field_id(walker.ids.left))
    if left is None:
        return value
    is_emptied = value is NOTHING and walker.text(right) != "false"
    _change(walker, left, Access.EVICT if is_emptied else Access.FILL, value, is_a(right, "true"))
    if type(value) is Function and left.type != "identifier":  # descriptor.value = function () { ... }
        walker.call_back([value], (), node)
    return value


def augmented_assignment(walker: Walker, node: Node) -> Value:
    value = assignment(walker, node)
    if walker.text(field(node, "operator")) in ("??=", "||="):
        return walker.visit(field(node, "left"))
    return PLAIN if type(value) is Text else value


def _change(walker: Walker, target: Node, access: Access, value: Value, is_true: bool = False) -> None:
    kind = target.type
    changed: Value = UNKNOWN
    if kind == "identifier":
        changed = walker.names.get(walker.text(target)) or walker.declarations.name(walker.file, walker.text(target))
        if type(changed) is Variable:
            changed.assign(value, is_true)
        if walker.text(target) in walker.names:
            return
    elif kind == "member_expression":
        changed = walker.reference(field(target, "object"))
        name = walker.text(field(target, "property"))
        this = bare(changed)
        if type(this) is ClassInstance and name in this.cls.setters:
            setter = Function(this.cls.file, this.cls.setters[name], f"{this.cls.name}.{name}", this, this.cls)
            walker.call(setter, [value], target)
        elif type(this) is ObjectLiteral and type(changed) is not Held:
            this.members[name] = value
        if type(this) is ClassInstance and this.owner:
            changed = walker.declarations.member(this, name)
    elif kind == "subscript_expression":
        changed = walker.reference(field(target, "object"))
        walker.visit(field(target, "index"))
    else:
        walker.bind(target, value)
    for option in options_of(changed):
        if type(option) is Held:
            walker.touch(option.state, access, target)


def update_expression(walker: Walker, node: Node) -> Value:
    _change(walker, node.named_children[0], Access.FILL, PLAIN)
    return PLAIN


def unary(walker: Walker, node: Node) -> Value:
    operator, operand = node.children[0].type, node.children[-1]
    if operator == "delete":
        _change(walker, operand, Access.EVICT, NOTHING)
        return PLAIN
    value = walker.tested(operand)
    if type(value) is Claim and operator == "!":
        return Claim(value.guard, not value.means_lost)
    return PLAIN


def binary(walker: Walker, node: Node) -> Value:
    left = walker.visit(node.child_by_field_id(walker.ids.left))
    operator = walker.text(node.child_by_field_id(walker.ids.operator))
    other = node.child_by_field_id(walker.ids.right)
    if type(left) is Claim and left.is_object and operator != "??":
        left = PLAIN
    if operator in CHOOSING:
        is_won = type(left) is Claim and left.means_lost == (operator == "||")
        right = walker.branch(other, left.guard if type(left) is Claim and is_won else None)
        if operator == "??" or type(left) is not Claim:
            return either(left, right, operator)
        return either(right, left, operator) if type(right) is not Claim else left
    right = walker.visit(other)
    if type(left) is Claim:
        return _compared(left, operator, walker.text(other))
    if operator == "+" and type(left) is Text:
        return Text((left.text + (right.text if type(right) is Text else "${}"))[:MAX_TEXT])
    return PLAIN


def ternary(walker: Walker, node: Node) -> Value:
    tested = walker.tested(node.child_by_field_id(walker.ids.condition))
    first = walker.branch(node.child_by_field_id(walker.ids.consequence), None)
    second = walker.branch(node.child_by_field_id(walker.ids.alternative), None)
    if type(tested) is Claim and NOTHING in (first, second):  # reply === 'OK' ? token : null
        return Claim(tested.guard, tested.means_lost != (first is NOTHING))
    if fails_open(first, second) or fails_open(second, first):  # redis ? await tryLock() : true
        return PLAIN
    return either(first, second, "?")


def _compared(claim: Claim, operator: str, other: str) -> Value:
    """`reply === 'OK'` and `count > 0` mean won. `reply === null` and `count < 1` mean lost."""
    is_nothing = other in ("0", "null", "undefined", "false")
    if operator in ("==", "==="):
        return Claim(claim.guard, claim.means_lost != is_nothing)
    if operator in ("!=", "!=="):
        return Claim(claim.guard, claim.means_lost == is_nothing)
    if operator in ("<", "<=", ">", ">="):
        return Claim(claim.guard, operator.startswith("<"))
    return PLAIN


VISITORS: Visitors = {
    "assignment_expression": assignment,
    "augmented_assignment_expression": augmented_assignment,
    "update_expression": update_expression,
    "unary_expression": unary,
    "binary_expression": binary,
    "ternary_expression": ternary,
}
