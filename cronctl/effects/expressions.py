"""Member accesses, calls, `new` and casts."""

from tree_sitter import Node

from cronctl.effects.calls import Arguments
from cronctl.effects.graph import Access, Kind
from cronctl.effects.libraries import GLOBAL
from cronctl.effects.literals import template
from cronctl.effects.values import (
    NOTHING,
    PLAIN,
    UNKNOWN,
    ClassInstance,
    Foreign,
    Function,
    Held,
    Many,
    OneOf,
    Shape,
    Text,
    Value,
    bare,
    element_of,
    item_of,
    more_telling,
    one_of,
)
from cronctl.effects.walker import Visitors, Walker
from cronctl.source.typescript.lang.syntax import children, field

CALLBACK_OF_PROMISE = Foreign(GLOBAL, ("resolve",))


def member_expression(walker: Walker, node: Node) -> Value:
    value = walker.reference(node)
    if type(value) is Held:
        walker.touch(value.state, Access.READ, node)
    elif type(value) is OneOf:
        for option in value.options:
            if type(option) is Held:
                walker.touch(option.state, Access.READ, node)
    return value


def subscript(walker: Walker, node: Node) -> Value:
    whole = walker.visit(node.child_by_field_id(walker.ids.object))
    key = walker.visit(node.child_by_field_id(walker.ids.index))
    if type(key) is Text and type(bare(whole)) in (ClassInstance, Shape, Foreign):
        return walker.member(whole, key.text, node)
    return item_of(whole)


def argument_values(walker: Walker, call: Node) -> list[Value]:
    node = call.child_by_field_id(walker.ids.arguments)
    if node is None:
        return []
    if node.type == "template_string":  # sql`...`
        return [template(walker, node)]
    values = []
    for argument in node.named_children:
        kind = argument.type
        if kind != "comment":
            values.append(walker.visitors.get(kind, Walker.each_child)(walker, argument))
    return values


def call_expression(walker: Walker, node: Node) -> Value:
    function = node.child_by_field_id(walker.ids.function)
    if function is None:
        return UNKNOWN
    kind = function.type
    if kind == "await_expression":  # the grammar reads `await a.b<T>()` as `(await a.b)<T>()`
        function = function.named_children[0]
        kind = function.type
    if kind == "member_expression":
        owner = function.child_by_field_id(walker.ids.object)
        name = walker.text(function.child_by_field_id(walker.ids.property))
        if owner and owner.type == "super":
            return walker.call(_super_member(walker, name), argument_values(walker, node), node)
        receiver = walker.reference(owner)
        if name == "pipe" and type(receiver) is Held:
            return walker.call_method(receiver, name, _operator_arguments(walker, node), node)
        return walker.call_method(receiver, name, argument_values(walker, node), node)
    if kind == "super":
        return _construct(walker, _super_member(walker, "constructor"), argument_values(walker, node), node)
    if kind == "import" or (kind == "identifier" and function.text == b"require"):
        specifier = next(iter(argument_values(walker, node)), None)
        return walker.declarations.imports.module(walker.file, specifier.text) if type(specifier) is Text else UNKNOWN
    if walker.decorated and function.text == b"applyDecorators":
        return one_of(argument_values(walker, node))
    return walker.call(walker.visit(function), argument_values(walker, node), node)


def _operator_arguments(walker: Walker, pipe: Node) -> list[Value]:
    """The functions in `pipe(filter(f), mergeMap(g))`, which run when the subject is given a value."""
    operators = [one for one in children(field(pipe, "arguments")) if one.type == "call_expression"]
    return [argument for operator in operators for argument in argument_values(walker, operator)]


def _super_member(walker: Walker, name: str) -> Value:
    base = walker.objects.base(walker.cls) if walker.cls else UNKNOWN
    if type(base) is ClassInstance and type(walker.this) is ClassInstance:
        return walker.declarations.inherited(walker.this, base.cls, name)
    return walker.declarations.member(base, name)


def _construct(walker: Walker, constructor: Value, arguments: Arguments, node: Node) -> Value:
    if type(constructor) is Function:
        walker.call(constructor, arguments, node)
    else:
        walker.call_back(arguments, [CALLBACK_OF_PROMISE, CALLBACK_OF_PROMISE], node)
    return PLAIN


def new_expression(walker: Walker, node: Node) -> Value:
    made = bare(walker.visit(node.child_by_field_id(walker.ids.constructor)))
    arguments = argument_values(walker, node)
    types: tuple[Value, ...] = ()
    if node.child_by_field_id(walker.ids.type_arguments):
        types = walker.annotations.type_arguments(
            walker.file, node, walker.annotations.generics(walker.this, walker.cls)
        )
    if type(made) is ClassInstance:
        fresh = walker.objects.instance(made.cls, None, False)
        for cls in walker.objects.lineage(made.cls):
            for name, member in cls.calling_fields.items():
                walker.call(Function(cls.file, member, f"{cls.name}.{name}", fresh, cls), (), node)
        _construct(walker, walker.declarations.member(fresh, "constructor"), arguments, node)
        return walker.objects.new(made.cls, types)
    _construct(walker, made, arguments, node)
    if type(made) is not Foreign:
        return UNKNOWN
    if made.package == "worker_threads":
        walker.effect(Kind.UNFOLLOWED, "what the thread runs is not followed", node)
    if made.package != GLOBAL:
        return Foreign(made.package, made.names, types, is_object=True)
    if made.names[0] in ("Map", "WeakMap"):
        return Many(types[-1], types[0]) if types else Many(UNKNOWN, UNKNOWN)
    if made.names[0] in ("Set", "WeakSet", "Array"):
        return Many(types[0] if types else element_of(arguments[0] if arguments else NOTHING))
    return UNKNOWN if made.names[0] == "Promise" else PLAIN


def inner_expression(walker: Walker, node: Node) -> Value:
    """`(a)`, `a!` and `await a`."""
    inner = node.named_child(0)
    if inner and inner.is_extra:
        inner = children(node)[0]
    return walker.visit(inner)


def cast(walker: Walker, node: Node) -> Value:
    parts = children(node)
    if node.type == "type_assertion":  # <Client>value
        parts = [parts[-1], parts[0].named_children[0]]
    value = walker.visit(parts[0])
    if len(parts) == 1 or type(value) in (ClassInstance, Function):  # as const
        return value
    return more_telling(walker.type(parts[1]), value)


VISITORS: Visitors = {
    "identifier": Walker.identifier,
    "this": Walker.reference,
    "member_expression": member_expression,
    "subscript_expression": subscript,
    "call_expression": call_expression,
    "new_expression": new_expression,
    "await_expression": inner_expression,
    "parenthesized_expression": inner_expression,
    "non_null_expression": inner_expression,
    "as_expression": cast,
    "satisfies_expression": cast,
    "type_assertion": cast,
}
