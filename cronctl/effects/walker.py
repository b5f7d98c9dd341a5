"""Walks a function's body, giving each expression its value and each call to a Caller."""

import re
from collections.abc import Callable
from typing import Any

from tree_sitter import Node

from cronctl.effects import foreign, libraries
from cronctl.effects.calls import Arguments, Caller
from cronctl.effects.classes import Class, decorator_name
from cronctl.effects.coverage import does_guarded_work
from cronctl.effects.declarations import unless_empty
from cronctl.effects.graph import Access, Call, Guard, Kind, Routine, Spot
from cronctl.effects.libraries import GLOBAL, library_of
from cronctl.effects.routines import Routines, Summary
from cronctl.effects.values import (
    CALLBACK,
    NOTHING,
    PLAIN,
    UNKNOWN,
    Claim,
    Foreign,
    Function,
    Held,
    Instance,
    LockRows,
    Many,
    Names,
    OneOf,
    Record,
    Shape,
    Text,
    Value,
    bare,
    element_of,
    item_of,
    one_of,
    options_of,
)
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import FUNCTIONS, children, field, field_ids, key_of, name_of, unwrap

EXITS = {"return_statement", "throw_statement", "continue_statement", "break_statement"}
CHOOSING = {"&&", "||", "??"}
WRAPS_METHOD = re.compile(rb"\.value\s*=[^=]|applyDecorators\(")
QUERY_SHAPES = {"relations", "select", "include", "order"}  # often long, and never more than data
ONLY_LITERALS = re.compile(rb"[^(.]*")
MAX_LISTED_TEXTS = 8
MAX_TEXT = 20_000


def read_function(routines: Routines, summary: Summary, function: Function, bound: dict[int, Value]) -> None:
    walker = Walker(routines, summary, function, None)
    declared = walker.type(function.node.child_by_field_name("return_type"))
    if declared is not CALLBACK:
        summary.result = declared  # for calls from within itself
    if function.cls:
        for decorator in function.cls.decorated.get(function.node, ()):
            walker.decorate(decorator)
    if function.node.has_error:
        walker.effect(Kind.UNFOLLOWED, "a part of it could not be parsed", function.node.children[0])
    outer = walker.guard
    returned = walker.run(
        function.node, [bound.get(position, UNKNOWN) for position in range(max(bound, default=-1) + 1)]
    )
    always_takes = walker.guard is not outer and all(guard for _, guard in walker.returned)
    if always_takes and not summary.guards_callback and not does_guarded_work(summary.routine):  # else it also releases
        summary.holds = walker.guard
    if type(returned) is Held and not returned.is_whole:  # an entity from a cache is not followed back into it
        returned = returned.value
    summary.result = _better(declared, returned)


def evaluate(routines: Routines, file: File, node: Node, this: Value, cls: Class | None) -> Value:
    """An initialiser runs at boot, so what it does is no job's and no request's."""
    summary = Summary(Routine("", Spot(file.path, node)))
    return Walker(routines, summary, Function(file, node, "", this, cls), None).visit(node)


def _better(declared: Value, inferred: Value) -> Value:
    """The declared type, unless the expression tells more: which object, which state, which text."""
    kind = type(inferred)
    if declared is UNKNOWN or kind in (Claim, LockRows, Function):
        return inferred
    if declared is CALLBACK:
        return inferred if inferred is CALLBACK else UNKNOWN
    if type(inferred) is Held:
        return inferred if inferred.value is not UNKNOWN else Held(declared, inferred.state)
    if (kind is Text and declared is PLAIN) or (kind is Record and type(declared) in (Shape, Foreign)):
        return inferred
    if kind is Foreign and type(declared) is Shape:
        return inferred
    if type(inferred) is Many and type(inferred.item) is Record and type(declared) is Many:
        return inferred
    return declared


class Walker(Caller):
    __slots__ = ("decorated", "ids", "names", "returned", "this")

    def __init__(self, routines: Routines, summary: Summary, function: Function, guard: Guard | None) -> None:
        super().__init__(routines, summary, function, guard)
        self.ids = field_ids(function.file.path)
        self.this = function.this
        self.names: Names = dict(function.names) if function.names else {}
        self.returned: list[tuple[Value, Guard | None]] = []
        self.decorated: Value | None = None  # within a decorator, the object whose method it wraps

    def type(self, node: Node | None) -> Value:
        if node is None:
            return UNKNOWN
        return self.declarations.type(self.file, node, self.declarations.generics(self.this, self.cls))

    def text(self, node: Node | None) -> str:
        """Four times as quick as asking the node."""
        return self.file.data[node.start_byte : node.end_byte].decode("utf-8", "replace") if node else ""

    def inline(self, function: Function, arguments: Arguments) -> Value:
        inner = Walker(self.routines, self.summary, function, self.guard)
        if self.decorated:
            inner.decorated = inner.this = self.decorated
        return inner.run(function.node, arguments)

    def run(self, function: Node, arguments: Arguments) -> Value:
        parameters = function.child_by_field_id(self.ids.parameters)
        if parameters is None:  # x => ...
            self.bind(function.child_by_field_id(self.ids.parameter), arguments[0] if arguments else UNKNOWN)
        else:
            for position, parameter in enumerate(children(parameters)):
                given = arguments[position] if position < len(arguments) else UNKNOWN
                annotation = parameter.child_by_field_id(self.ids.type)
                if annotation is None and given is UNKNOWN:  # its default gives its type
                    given = unless_empty(self.visit(parameter.child_by_field_id(self.ids.value)))
                    given = PLAIN if type(given) is Text else given
                declared = self.type(annotation)
                if declared is CALLBACK and function == self.routine.spot.node:
                    self.summary.function_parameters = (*self.summary.function_parameters, position)
                is_callback = given is CALLBACK or (declared is CALLBACK and type(given) is not Function)
                self.bind(
                    parameter.child_by_field_id(self.ids.pattern), CALLBACK if is_callback else _better(declared, given)
                )
        body = self.file.body(function)
        if body is None or body.type != "statement_block":
            return self.visit(body)
        outer = self.guard
        self.block(body)
        if not self.returned:
            return PLAIN
        # if (reply !== 'OK') return false; return true;
        taken, *others = [guard for value, guard in self.returned if value is not NOTHING] or [None]
        if taken and taken is not outer and all(others):
            return Claim(taken)
        return one_of([value for value, _ in self.returned])

    def decorate(self, decorator: Node) -> None:
        """Follows a decorator that wraps the method. The method runs under any guard that the wrapper takes."""
        node = decorator.named_children[0]
        name = decorator_name(decorator)
        hints = self.routines.hints
        if hints.match(hints.guards, [name]):
            claim = self.call_hinted([name], (), node)
            self.guard = claim.guard if type(claim) is Claim else None
            return
        function = self.declarations.name(self.file, name)
        if type(function) is Foreign and libraries.LOCK_NAME.search(name):
            self.effect(Kind.UNSEEN_LOCK, foreign.unseen_lock(function), node)
        if type(function) is not Function or not WRAPS_METHOD.search(function.file.data, *function.node.byte_range):
            return
        summary = Summary(Routine(f"@{name}", Spot(function.file.path, function.node)))
        wrapper = Walker(self.routines, summary, function, None)
        wrapper.decorated = self.this
        applied: Value = function
        if node.type == "call_expression":
            applied = wrapper.inline(function, self.arguments(node))
        for one in options_of(applied):
            if type(one) is Function:
                wrapper.inline(one, [self.this, PLAIN, CALLBACK])
        self.routine.calls.append(Call(summary.routine, self.file.path, node, self.guard))
        if not summary.calls_back_unguarded:
            self.guard = self.guard or summary.guards_callback

    def visit(self, node: Node | None) -> Value:
        if node is None:
            return UNKNOWN
        return VISITORS.get(node.type, Walker.each_child)(self, node)

    def each_child(self, node: Node) -> Value:
        for child in node.named_children:
            VISITORS.get(child.type, Walker.each_child)(self, child)
        return UNKNOWN

    # Statements

    def block(self, node: Node) -> Value:
        statements = node.named_children
        if self.file.data.find(b"function", node.start_byte, node.end_byte) >= 0:
            for statement in statements:
                if statement.type == "function_declaration":  # it is hoisted
                    self.names[name_of(statement)] = self.closure(statement)
        for statement in statements:
            VISITORS.get(statement.type, Walker.each_child)(self, statement)
        return UNKNOWN

    def inner_block(self, node: Node) -> Value:
        """A name that it declares again means the outer one afterwards."""
        outer = self.names
        self.names = dict(outer)
        self.block(node)
        self.names = outer
        return UNKNOWN

    def variable(self, node: Node, may_change: bool) -> None:
        initialiser = node.child_by_field_id(self.ids.value)
        value = self.visit(initialiser) if initialiser else NOTHING
        annotation = node.child_by_field_id(self.ids.type)
        if annotation:
            value = _better(self.type(annotation), value)
        self.bind(node.child_by_field_id(self.ids.name), Variable(value) if may_change else value)

    def declaration(self, node: Node) -> Value:
        may_change = not self.file.data.startswith(b"const", node.start_byte)
        for declarator in node.named_children:
            self.variable(declarator, may_change)
        return UNKNOWN

    def bind(self, pattern: Node | None, value: Value) -> None:
        if pattern is None:
            return
        kind = pattern.type
        if kind in ("identifier", "shorthand_property_identifier_pattern"):
            self.names[self.text(pattern)] = value
            return
        if type(value) is Variable:
            value = value.value
        if kind == "object_pattern":
            for part in children(pattern):
                key = key_of(field(part, "left") or part)
                member = value if part.type == "rest_pattern" else self.member(value, key, part)
                if type(member) is Held:
                    self.touch(member.state, Access.READ, part)
                self.bind(field(part, "value") or part, member)
        elif kind == "array_pattern":
            in_order = value.items if type(value) is Many else ()
            for position, part in enumerate(children(pattern)):
                is_aligned = position < len(in_order) and self.text(pattern).count(",") <= pattern.named_child_count - 1
                self.bind(part, in_order[position] if is_aligned else element_of(value))
        elif kind == "rest_pattern":
            self.bind(pattern.named_child(0), value)
        elif kind in ("assignment_pattern", "object_assignment_pattern"):
            self.visit(field(pattern, "right"))
            self.bind(field(pattern, "left"), value)

    def branch(self, node: Node | None, guard: Guard | None) -> Value:
        """Code that may not run, so that a guard which it takes ends with it."""
        outer = self.guard
        self.guard = outer or guard
        value = self.visit(node)
        self.guard = outer
        return value

    def if_statement(self, node: Node) -> Value:
        condition = node.child_by_field_id(self.ids.condition)
        tested = self.visit(condition)
        consequence = node.child_by_field_id(self.ids.consequence)
        alternative = node.child_by_field_id(self.ids.alternative)
        if type(tested) is not Claim:
            self.branch(consequence, None)
            if alternative:
                self.branch(alternative, None)
            return UNKNOWN
        won, lost = (alternative, consequence) if tested.means_lost else (consequence, alternative)
        self.branch(won, tested.guard)
        self.branch(lost, None)
        if _exits(lost):  # if (!acquired) return;
            self.guard = self.guard or tested.guard
        return UNKNOWN

    def for_in(self, node: Node) -> Value:
        over = self.visit(node.child_by_field_id(self.ids.right))
        outer = self.names
        self.names = dict(outer)
        is_keys = self.text(node.child_by_field_id(self.ids.operator)) == "in"
        self.bind(node.child_by_field_id(self.ids.left), PLAIN if is_keys else element_of(over))
        self.branch(node.child_by_field_id(self.ids.body), over.guard if type(over) is Claim else None)
        self.names = outer
        return UNKNOWN

    def loop(self, node: Node) -> Value:
        outer = self.guard
        self.each_child(node)
        self.guard = outer
        return UNKNOWN

    def try_statement(self, node: Node) -> Value:
        """A guard that is taken in it holds afterwards only if a failure leaves the function."""
        outer = self.guard
        self.visit(field(node, "body"))
        inner, self.guard = self.guard, outer
        handler = field(node, "handler")
        self.branch(handler, inner)  # what it writes is the work's own failure
        self.branch(field(node, "finalizer"), inner)
        if handler is None or _exits(field(handler, "body")):
            self.guard = inner
        return UNKNOWN

    def catch_clause(self, node: Node) -> Value:
        self.bind(node.child_by_field_id(self.ids.parameter), PLAIN)
        return self.branch(node.child_by_field_id(self.ids.body), None)

    def return_statement(self, node: Node) -> Value:
        value = self.visit(node.named_child(0)) if node.named_child_count else NOTHING
        self.returned.append((value, self.guard))
        return UNKNOWN

    # Expressions

    def identifier(self, node: Node) -> Value:
        word = self.text(node)
        value = self.names.get(word)
        if value is None:
            value = self.declarations.name(self.file, word)
            if type(value) is Held:
                self.touch(value.state, Access.READ, node)
        elif type(value) is Variable:
            return value.value
        return value

    def reference(self, node: Node | None) -> Value:
        """The value of something that is about to be changed or called, which is not to read it."""
        if node is None:
            return UNKNOWN
        kind = node.type
        if kind == "this":
            return self.this
        if kind == "member_expression":
            owner = self.reference(node.child_by_field_id(self.ids.object))
            return self.member(owner, self.text(node.child_by_field_id(self.ids.property)), node)
        if kind == "identifier":
            word = self.text(node)
            value = self.names.get(word) or self.declarations.name(self.file, word)
            return value.value if type(value) is Variable else value
        if kind == "non_null_expression":
            return self.reference(node.named_child(0))
        return VISITORS.get(kind, Walker.each_child)(self, node)

    def member(self, owner: Value, name: str, node: Node) -> Value:
        if name == "idleCount":  # of pg's pool, which an ORM hands out untyped
            self.effect(Kind.MEASURE, "measures this process", node)
        if owner is UNKNOWN or owner is PLAIN:
            return owner
        value = self.declarations.member(owner, name)
        if type(value) is Function:
            if value.cls and value.node in value.cls.getters:
                return self.call(value, (), node)
        elif type(value) is OneOf:
            return one_of([self.call(one, (), node) if _is_getter(one) else one for one in value.options])
        elif name in libraries.MEASURED:
            target = bare(value)
            library = library_of(target) if type(target) is Foreign else None
            if library and name in library.measures:
                self.effect(Kind.MEASURE, "measures this process", node)
        return value

    def member_expression(self, node: Node) -> Value:
        value = self.reference(node)
        if type(value) is Held:
            self.touch(value.state, Access.READ, node)
        elif type(value) is OneOf:
            for option in value.options:
                if type(option) is Held:
                    self.touch(option.state, Access.READ, node)
        return value

    def subscript(self, node: Node) -> Value:
        whole = self.visit(node.child_by_field_id(self.ids.object))
        key = self.visit(node.child_by_field_id(self.ids.index))
        if type(key) is Text and type(bare(whole)) in (Instance, Shape, Foreign):
            return self.member(whole, key.text, node)
        return item_of(whole)

    def arguments(self, call: Node) -> list[Value]:
        node = call.child_by_field_id(self.ids.arguments)
        if node is None:
            return []
        if node.type == "template_string":  # sql`...`
            return [self.template(node)]
        values = []
        for argument in node.named_children:
            kind = argument.type
            if kind != "comment":
                values.append(VISITORS.get(kind, Walker.each_child)(self, argument))
        return values

    def call_expression(self, node: Node) -> Value:
        function = node.child_by_field_id(self.ids.function)
        if function is None:
            return UNKNOWN
        kind = function.type
        if kind == "await_expression":  # the grammar reads `await a.b<T>()` as `(await a.b)<T>()`
            function = function.named_children[0]
            kind = function.type
        if kind == "member_expression":
            owner = function.child_by_field_id(self.ids.object)
            name = self.text(function.child_by_field_id(self.ids.property))
            if owner and owner.type == "super":
                return self.call(self.super_member(name), self.arguments(node), node)
            receiver = self.reference(owner)
            if name == "pipe" and type(receiver) is Held:
                return self.call_method(receiver, name, self.operator_arguments(node), node)
            return self.call_method(receiver, name, self.arguments(node), node)
        if kind == "super":
            return self.construct(self.super_member("constructor"), self.arguments(node), node)
        if kind == "import" or (kind == "identifier" and function.text == b"require"):
            specifier = next(iter(self.arguments(node)), None)
            return self.declarations.module(self.file, specifier.text) if type(specifier) is Text else UNKNOWN
        if self.decorated and function.text == b"applyDecorators":
            return one_of(self.arguments(node))
        return self.call(self.visit(function), self.arguments(node), node)

    def operator_arguments(self, pipe: Node) -> list[Value]:
        """The functions in `pipe(filter(f), mergeMap(g))`, which run when the subject is given a value."""
        operators = [one for one in children(field(pipe, "arguments")) if one.type == "call_expression"]
        return [argument for operator in operators for argument in self.arguments(operator)]

    def super_member(self, name: str) -> Value:
        base = self.declarations.base(self.cls) if self.cls else UNKNOWN
        if type(base) is Instance and type(self.this) is Instance:
            return self.declarations.inherited(self.this, base.cls, name)
        return self.declarations.member(base, name)

    def construct(self, constructor: Value, arguments: Arguments, node: Node) -> Value:
        if type(constructor) is Function:
            self.call(constructor, arguments, node)
        else:
            self.call_back(arguments, [CALLBACK_OF_PROMISE, CALLBACK_OF_PROMISE], node)
        return PLAIN

    def new_expression(self, node: Node) -> Value:
        made = bare(self.visit(node.child_by_field_id(self.ids.constructor)))
        arguments = self.arguments(node)
        types: tuple[Value, ...] = ()
        if node.child_by_field_id(self.ids.type_arguments):
            types = self.declarations.type_arguments(self.file, node, self.declarations.generics(self.this, self.cls))
        if type(made) is Instance:
            fresh = self.declarations.instance(made.cls, None, False)
            self.construct(self.declarations.member(fresh, "constructor"), arguments, node)
            return self.declarations.new(made.cls, types)
        self.construct(made, arguments, node)
        if type(made) is not Foreign:
            return UNKNOWN
        if made.package != GLOBAL:
            return Foreign(made.package, made.names, types, is_object=True)
        if made.names[0] in ("Map", "WeakMap"):
            return Many(types[-1], types[0]) if types else Many(UNKNOWN, UNKNOWN)
        if made.names[0] in ("Set", "WeakSet", "Array"):
            return Many(types[0] if types else element_of(arguments[0] if arguments else NOTHING))
        return UNKNOWN if made.names[0] == "Promise" else PLAIN

    def assignment(self, node: Node) -> Value:
        value = self.visit(node.child_by_field_id(self.ids.right))
        left = unwrap(node.child_by_field_id(self.ids.left))
        if left is None:
            return value
        is_emptied = value is NOTHING and self.text(field(node, "right")) != "false"
        self.change(left, Access.EVICT if is_emptied else Access.FILL, value)
        if type(value) is Function and left.type != "identifier":  # descriptor.value = function () { ... }
            self.call_back([value], (), node)
        return value

    def augmented_assignment(self, node: Node) -> Value:
        value = self.assignment(node)
        if self.text(field(node, "operator")) in ("??=", "||="):
            return self.visit(field(node, "left"))
        return PLAIN if type(value) is Text else value

    def change(self, target: Node, access: Access, value: Value) -> None:
        kind = target.type
        changed: Value = UNKNOWN
        if kind == "identifier":
            changed = self.names.get(self.text(target)) or self.declarations.name(self.file, self.text(target))
            if type(changed) is Variable:
                changed.assign(value)
            if self.text(target) in self.names:
                return
        elif kind == "member_expression":
            changed = self.reference(field(target, "object"))
            name = self.text(field(target, "property"))
            this = bare(changed)
            if type(this) is Instance and name in this.cls.setters:
                setter = Function(this.cls.file, this.cls.setters[name], f"{this.cls.name}.{name}", this, this.cls)
                self.call(setter, [value], target)
            elif type(this) is Record and type(changed) is not Held:
                this.members[name] = value
            if type(this) is Instance and this.owner:
                changed = self.declarations.member(this, name)
        elif kind == "subscript_expression":
            changed = self.reference(field(target, "object"))
            self.visit(field(target, "index"))
        else:
            self.bind(target, value)
        for option in options_of(changed):
            if type(option) is Held:
                self.touch(option.state, access, target)

    def update_expression(self, node: Node) -> Value:
        self.change(node.named_children[0], Access.FILL, PLAIN)
        return PLAIN

    def unary(self, node: Node) -> Value:
        operator, operand = node.children[0].type, node.children[-1]
        if operator == "delete":
            self.change(operand, Access.EVICT, NOTHING)
            return PLAIN
        value = self.visit(operand)
        if type(value) is Claim and operator == "!":
            return Claim(value.guard, not value.means_lost)
        return PLAIN

    def binary(self, node: Node) -> Value:
        left = self.visit(node.child_by_field_id(self.ids.left))
        operator = self.text(node.child_by_field_id(self.ids.operator))
        other = node.child_by_field_id(self.ids.right)
        if operator in CHOOSING:
            is_won = type(left) is Claim and left.means_lost == (operator == "||")
            right = self.branch(other, left.guard if type(left) is Claim and is_won else None)
            if operator == "??" or type(left) is not Claim:
                return _either(left, right, operator)
            return _either(right, left, operator) if type(right) is not Claim else left
        right = self.visit(other)
        if type(left) is Claim:
            return _compared(left, operator, self.text(other))
        if operator == "+" and type(left) is Text:
            return Text((left.text + (right.text if type(right) is Text else "${}"))[:MAX_TEXT])
        return PLAIN

    def ternary(self, node: Node) -> Value:
        tested = self.visit(node.child_by_field_id(self.ids.condition))
        first = self.branch(node.child_by_field_id(self.ids.consequence), None)
        second = self.branch(node.child_by_field_id(self.ids.alternative), None)
        if type(tested) is Claim and NOTHING in (first, second):  # reply === 'OK' ? token : null
            return Claim(tested.guard, tested.means_lost != (first is NOTHING))
        return _either(first, second, "?")

    def object(self, node: Node) -> Value:
        record = Record(node, {})
        for part in node.named_children:
            kind = part.type
            if kind == "pair":
                name = self.text(part.child(0)).strip("'\"")
                value = (
                    PLAIN
                    if name in QUERY_SHAPES and self.is_literal(part)
                    else self.visit(part.child_by_field_id(self.ids.value))
                )
            elif kind == "shorthand_property_identifier":
                name, value = self.text(part), self.identifier(part)
            elif kind == "method_definition":
                name, value = name_of(part), self.closure(part)
                value.this = record
            else:
                spread = bare(self.visit(part.named_child(0))) if kind == "spread_element" else NOTHING
                if type(spread) is Record:
                    record.members.update(spread.members)
                elif spread is not NOTHING:
                    record.rest = spread
                continue
            record.members[name] = value
            if type(value) is Function:
                record.has_closures = True
                value.name = name if value.home else value.name
            elif type(value) is Record and value.has_closures:
                record.has_closures = True
        return record

    def is_literal(self, node: Node) -> bool:
        return bool(ONLY_LITERALS.fullmatch(self.file.data, node.start_byte, node.end_byte))

    def array(self, node: Node) -> Value:
        parts = children(node)
        items = tuple([self.visit(part) for part in parts])
        item = one_of([PLAIN if type(one) is Text and len(items) > MAX_LISTED_TEXTS else one for one in items])
        return Many(item, items=() if any(part.type == "spread_element" for part in parts) else items, is_array=True)

    def spread(self, node: Node) -> Value:
        return element_of(self.visit(node.named_child(0)))

    def closure(self, node: Node) -> Function:
        return Function(self.file, node, self.routine.name, self.this, self.cls, self.names, self.routine)

    def string(self, node: Node) -> Value:
        return Text(self.text(node)[1:-1])

    def template(self, node: Node) -> Value:
        written = self.text(node)[1:-1]
        for part in node.named_children:
            if part.type == "template_substitution":
                value = self.visit(part.named_child(0))
                if type(value) is Text:
                    written = written.replace(self.text(part), value.text)[:MAX_TEXT]
        return Text(written)

    def inside(self, node: Node) -> Value:
        """`(a)`, `a!` and `await a`."""
        inner = node.named_child(0)
        if inner and inner.is_extra:
            inner = children(node)[0]
        return self.visit(inner)

    def cast(self, node: Node) -> Value:
        parts = children(node)
        if node.type == "type_assertion":  # <Client>value
            parts = [parts[-1], parts[0].named_children[0]]
        value = self.visit(parts[0])
        if len(parts) == 1 or type(value) in (Instance, Function):  # as const
            return value
        return _better(self.type(parts[1]), value)


class Variable(Value):
    """A `let`. Closures and inner blocks share it, and it may be any of the things that it is given."""

    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.value = value

    def assign(self, value: Value) -> None:
        is_typed = type(self.value) in (Instance, Shape, OneOf) and type(value) not in (Claim, LockRows)
        if not is_typed:
            self.value = _either(self.value, value, "?")


CALLBACK_OF_PROMISE = Foreign(GLOBAL, ("resolve",))


def _either(first: Value, second: Value, operator: str) -> Value:
    if type(second) is Claim and operator in CHOOSING:
        # `a || !won` leaves whenever the lock is lost, and `a && !won` does not
        return second if operator == "??" or second.means_lost == (operator == "||") else PLAIN
    if type(first) is Text and type(second) is Text:  # either statement may be the one that writes
        return Text(f"{first.text};\n{second.text}"[:MAX_TEXT] + " ${}")
    if type(second) is Many and second.item is NOTHING and first is not NOTHING:  # rows ?? []
        return first
    if second is PLAIN and type(first) in (Held, Instance, Many):
        return first
    return one_of([first, second])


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


def _exits(node: Node | None) -> bool:
    while node and node.type in ("statement_block", "else_clause"):
        node = next(reversed(children(node)), None)
    return node is not None and node.type in EXITS


def _is_getter(value: Value) -> bool:
    return type(value) is Function and value.cls is not None and value.node in value.cls.getters


def _constant(value: Value) -> Callable[[Walker, Node], Value]:
    return lambda walker, node: value


VISITORS: dict[str, Callable[[Walker, Any], Value]] = {
    "statement_block": Walker.inner_block,
    "lexical_declaration": Walker.declaration,
    "variable_declaration": Walker.declaration,
    "if_statement": Walker.if_statement,
    "for_in_statement": Walker.for_in,
    "try_statement": Walker.try_statement,
    "catch_clause": Walker.catch_clause,
    "return_statement": Walker.return_statement,
    "identifier": Walker.identifier,
    "this": Walker.reference,
    "member_expression": Walker.member_expression,
    "subscript_expression": Walker.subscript,
    "call_expression": Walker.call_expression,
    "new_expression": Walker.new_expression,
    "assignment_expression": Walker.assignment,
    "augmented_assignment_expression": Walker.augmented_assignment,
    "update_expression": Walker.update_expression,
    "unary_expression": Walker.unary,
    "binary_expression": Walker.binary,
    "ternary_expression": Walker.ternary,
    "object": Walker.object,
    "array": Walker.array,
    "spread_element": Walker.spread,
    "string": Walker.string,
    "template_string": Walker.template,
    **dict.fromkeys(("for_statement", "while_statement", "do_statement", "switch_case"), Walker.loop),
    **dict.fromkeys(("await_expression", "parenthesized_expression", "non_null_expression"), Walker.inside),
    **dict.fromkeys(("as_expression", "satisfies_expression", "type_assertion"), Walker.cast),
    **dict.fromkeys(FUNCTIONS, Walker.closure),
    **dict.fromkeys(("true", "number", "regex", "comment"), _constant(PLAIN)),
    **dict.fromkeys(("null", "undefined", "false"), _constant(NOTHING)),
    **dict.fromkeys(
        ("class", "class_declaration", "interface_declaration", "type_alias_declaration"), _constant(UNKNOWN)
    ),
}
