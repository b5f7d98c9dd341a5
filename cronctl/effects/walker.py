"""The walk of one function's body: the names in scope, and what it returns. A visitor gives each node its value."""

from collections.abc import Callable

from tree_sitter import Node

from cronctl.effects import libraries
from cronctl.effects.calls import Arguments, Caller, Progress
from cronctl.effects.graph import Access, JobGuard, Kind
from cronctl.effects.libraries import library_of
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
    Many,
    Names,
    OneOf,
    Text,
    Value,
    Variable,
    bare,
    element_of,
    fails_open,
    more_telling,
    one_of,
    unless_empty,
)
from cronctl.source.typescript.lang.syntax import children, exits, field, field_ids, key_of, name_of, unwrap

Visitor = Callable[["Walker", Node], Value]
Visitors = dict[str, Visitor]  # by node type


class Walker(Caller):
    __slots__ = ("decorated", "ids", "names", "returned", "returned_promises", "this", "visitors")

    def __init__(
        self, visitors: Visitors, routines: Routines, summary: Summary, function: Function, guard: JobGuard | None
    ) -> None:
        super().__init__(routines, summary, function, guard)
        self.visitors = visitors
        self.ids = field_ids(function.file.path)
        self.this = function.this
        self.names: Names = dict(function.names) if function.names else {}
        self.returned: list[tuple[Value, JobGuard | None]] = []
        self.returned_promises: list[tuple[Progress, Progress]] = []  # under a guard, and with no `await`
        self.decorated: Value | None = None  # within a decorator, the object whose method it wraps

    def type(self, node: Node | None) -> Value:
        if node is None:
            return UNKNOWN
        return self.annotations.type(self.file, node, self.annotations.generics(self.this, self.cls))

    def text(self, node: Node | None) -> str:
        """Four times as quick as asking the node."""
        return self.file.data[node.start_byte : node.end_byte].decode("utf-8", "replace") if node else ""

    def inline(self, function: Function, arguments: Arguments) -> Value:
        inner = Walker(self.visitors, self.routines, self.summary, function, self.guard)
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
                if declared is CALLBACK:  # task: Task = () => this.purge()
                    self.call_back([self.visit(parameter.child_by_field_id(self.ids.value))], (), parameter)
                if declared is CALLBACK and function == self.routine.spot.node:
                    self.summary.function_parameters = (*self.summary.function_parameters, position)
                is_callback = given is CALLBACK or (declared is CALLBACK and type(given) is not Function)
                self.bind(
                    parameter.child_by_field_id(self.ids.pattern),
                    CALLBACK if is_callback else more_telling(declared, given),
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
        result = one_of([value for value, _ in self.returned])
        if type(result) is Claim and any(fails_open(result, value) for value, guard in self.returned if guard is outer):
            return one_of([PLAIN, *[value for value, _ in self.returned if type(value) is not Claim]])
        return result

    def visit(self, node: Node | None) -> Value:
        if node is None:
            return UNKNOWN
        return self.visitors.get(node.type, Walker.each_child)(self, node)

    def each_child(self, node: Node) -> Value:
        for child in node.named_children:
            self.visitors.get(child.type, Walker.each_child)(self, child)
        return UNKNOWN

    def block(self, node: Node) -> Value:
        statements = node.named_children
        if self.file.data.find(b"function", node.start_byte, node.end_byte) >= 0:
            for statement in statements:
                if statement.type == "function_declaration":  # it is hoisted
                    self.names[name_of(statement)] = self.closure(statement)
        for statement in statements:
            self.visitors.get(statement.type, Walker.each_child)(self, statement)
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

    def tested(self, node: Node | None) -> Value:
        """In `if (!this.tryLock())`, with no `await`, the promise is always true. So is a result object."""
        value = self.visit(node)
        if type(value) is Claim and value.is_object:
            return PLAIN
        if type(value) is Claim and unwrap(node) == self.promised_claim and "await" not in self.text(node):
            return PLAIN
        return value

    def branch(self, node: Node | None, guard: JobGuard | None) -> Value:
        """Code that may not run, so that a guard which it takes ends with it. One that it releases stays released."""
        outer = self.guard
        self.guard = outer or guard
        value = self.visit(node)
        if outer is None or self.guard is outer or exits(node):
            self.guard = outer
        else:
            self.guard = None
        return value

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
        return self.visitors.get(kind, Walker.each_child)(self, node)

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

    def closure(self, node: Node) -> Function:
        return Function(self.file, node, self.routine.name, self.this, self.cls, self.names, self.routine)


def _is_getter(value: Value) -> bool:
    return type(value) is Function and value.cls is not None and value.node in value.cls.getters
