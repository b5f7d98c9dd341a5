"""The value of an expression, through constants, enums, imports and small functions. Nothing is run or guessed."""

import re
from collections.abc import Callable

from cronctl.source.typescript.lang import containers, members, operators, variables
from cronctl.source.typescript.lang.program import Program
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    FUNCTIONS,
    callee,
    children,
    descendants,
    excerpt,
    field,
    text,
    unwrap,
)
from cronctl.source.typescript.lang.values import (
    Declaration,
    Expression,
    External,
    Instance,
    Lazy,
    Module,
    Record,
    Unknown,
    Value,
    array,
    computed,
    plain,
)

CONFIGURATION = re.compile(r"(?i)[\w.]*(?:config|env)\w*\.get(?:OrThrow)?")
MAX_DEPTH = 100
MAX_STEPS = 20_000
KEYWORDS: dict[str, Value] = {"true": True, "false": False, "null": None, "undefined": None}
LAZY = {*CLASSES, *FUNCTIONS, "internal_module"}


class Evaluator:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.constants: dict[Binding, Value] = {}
        self._depth = self._steps = 0

    def value(self, lazy: Lazy) -> Value:
        """A platform's or package's value stays External, and an enum's stays a EnumMember."""
        if not isinstance(lazy, Expression):
            return lazy
        node = unwrap(lazy.node) or lazy.node
        if node.type in KEYWORDS:
            return KEYWORDS[node.type]
        if node.type in LAZY:
            return Declaration(lazy.file, node, lazy.frames)
        self._steps = self._steps + 1 if self._depth else 0
        if self._depth >= MAX_DEPTH or self._steps > MAX_STEPS:
            return Unknown(f"{excerpt(node)} is circular, or nested more than {MAX_DEPTH} deep")
        self._depth += 1
        try:
            at = Expression(lazy.file, node, lazy.frames)
            return FORMS[node.type](self, at) if node.type in FORMS and not node.has_error else computed(node)
        except RecursionError:  # a long chain of imports uses the stack without nesting any expression
            return Unknown("its imports are nested too deep")
        finally:
            self._depth -= 1

    def resolve(self, lazy: Lazy) -> Value:
        """A plain value. What comes from outside the project is unknown."""
        value = plain(self.value(lazy))
        if not isinstance(value, External):
            return value
        name = ".".join(value.names)
        if name.startswith(("process.env", "Bun.env")):
            return Unknown(f"`{name}` is read from the environment")
        return Unknown(f"`{name}` comes from {value.package or 'the platform'}, which was not read")

    def get(self, owner: Lazy, *keys: str) -> Value:
        value = self.value(owner)
        for key in keys:
            value = members.member(self, value, key)
        return value

    def arguments(self, call: Expression) -> Record:
        return containers.items(self, call, children(field(call.node, "arguments")))

    def _string(self, at: Expression) -> Value:
        pieces: list[Value] = []
        start, data = at.node.start_byte + 1, at.file.data
        for part in at.node.named_children:
            if part.type == "template_substitution":
                pieces.append(operators.unescape(data[start : part.start_byte].decode(errors="replace")))
                pieces.append(self.resolve(at.at(next(iter(children(part)), None))))
                start = part.end_byte
        pieces.append(operators.unescape(data[start : at.node.end_byte - 1].decode(errors="replace")))
        return _result(at, pieces, lambda: operators.join(pieces))

    def _number(self, at: Expression) -> Value:
        return _result(at, [], lambda: operators.number(text(at.node)))

    def _unary(self, at: Expression) -> Value:
        value = self.resolve(at.at(field(at.node, "argument")))
        return _result(at, [value], lambda: operators.unary(text(field(at.node, "operator")), value))

    def _binary(self, at: Expression) -> Value:
        sign, other = text(field(at.node, "operator")), at.at(field(at.node, "right"))
        chosen = self.value(at.at(field(at.node, "left")))
        left = self.resolve(chosen)
        if sign not in ("??", "||", "&&"):
            right = self.resolve(other)
            return _result(at, [left, right], lambda: operators.binary(sign, left, right))
        if isinstance(left, Unknown):
            return left._replace(fallback=None if sign == "&&" else self.resolve(other))
        is_final = left is not None if sign == "??" else operators.is_true(left) == (sign == "||")
        return chosen if is_final else self.value(other)

    def _ternary(self, at: Expression) -> Value:
        yes, no = (at.at(field(at.node, name)) for name in ("consequence", "alternative"))
        test = self.resolve(at.at(field(at.node, "condition")))
        if not isinstance(test, Unknown):
            return self.value(yes if operators.is_true(test) else no)
        one, other = self.resolve(yes), self.resolve(no)
        if isinstance(one, str | float) and repr(one) == repr(other):
            return one
        made = variables.made_object(one or other) if one is None or other is None else None
        return Unknown(f"it depends on {excerpt(field(at.node, 'condition'))}", test.needs, if_set=made)

    def _name(self, at: Expression) -> Value:
        binding = at.file.lookup(at.node)
        return variables.value_of(self, binding, at.frames) if binding else External("", (text(at.node),))

    def _member(self, at: Expression) -> Value:
        index = at.at(field(at.node, "index"))
        key = self.resolve(index) if index else text(field(at.node, "property"))
        if (name := operators.as_text(key)) is None:
            return _result(at, [key], lambda: None)
        return members.member(self, self.value(at.at(field(at.node, "object"))), name, at)

    def _this(self, at: Expression) -> Value:
        return members.this(at)

    def _new(self, at: Expression) -> Value:
        made = self.value(at.at(callee(at.node)))
        return Instance(made, self.arguments(at)) if isinstance(made, External | Declaration) else computed(at.node)

    def _call(self, at: Expression) -> Value:
        target = callee(at.node)
        given = self.arguments(at)
        if text(target) in ("require", "import") and isinstance(specifier := self.resolve(self.get(given, "0")), str):
            module = self.program.module(at.file.path, specifier)
            whole = self.program.exported(module.path, "=") if isinstance(module, Module) else None
            return variables.value_of(self, whole, {}) if isinstance(whole, Binding) else module
        if CONFIGURATION.fullmatch(text(target)) and isinstance(key := self.resolve(self.get(given, "0")), str):
            return Unknown(f"`{key}` is read from the configuration", fallback=self.resolve(self.get(given, "1")))
        function = self.value(at.at(target))
        if isinstance(function, Declaration) and function.node.type in FUNCTIONS:
            return self.result(function, given)
        if isinstance(function, External) and not function.package:
            return self._platform_call(at, ".".join(function.names), given)
        if (method := text(field(target, "property"))) in ("join", "filter"):
            items = self.resolve(at.at(field(target, "object")))
            if isinstance(items, Record) and items.is_array:
                return self._join(at, items, given) if method == "join" else array([], computed(at.node), items.items)
        return computed(at.node)

    def _join(self, at: Expression, items: Record, given: Record) -> Value:
        values, separator = (
            [self.resolve(item) for item in items.fields.values()],
            self.resolve(given.fields.get("0", ",")),
        )
        return _result(
            at,
            [*values, items.rest, separator],
            lambda: operators.join(values, separator) if isinstance(separator, str) else None,
        )

    def _platform_call(self, at: Expression, name: str, given: Record) -> Value:
        if name == "Object.freeze":
            return self.get(given, "0")
        values = [self.resolve(item) for item in given.fields.values()]
        if values and isinstance(record := values[0], Record) and not record.rest:
            if name == "Object.values":
                return array(list(record.fields.values()))
            if name == "Object.entries":
                return array([array([key, value]) for key, value in record.fields.items()])
        return _result(at, [*values, given.rest], lambda: operators.builtin(name, values))

    def result(self, function: Declaration, given: Record) -> Value:
        """What a function returns, where every way through it returns the same."""
        body = Expression(function.file, function.file.body(function.node) or function.node, function.frames)
        body = body._replace(frames={**body.frames, function.node.id: given})
        if body.node.type != "statement_block":
            return self.value(body)
        returns = list(descendants(body.node, {"return_statement"}, into_functions=False))
        values = [self.value(body.at(next(iter(children(statement)), None))) for statement in returns]
        if returns and returns[-1].parent == body.node and all(value == values[0] for value in values[1:]):
            return values[0]
        return Unknown(f"{excerpt(field(function.node, 'name') or function.node)} decides it at run time")


def _result(at: Expression, operands: list[Value], compute: Callable[[], Value]) -> Value:
    for operand in operands:
        if isinstance(operand, Unknown):
            return Unknown(operand.reason, operand.needs)
    value = compute()
    return computed(at.node) if value is None else value


FORMS: dict[str, Callable[[Evaluator, Expression], Value]] = {
    "array": containers.array_literal,
    "binary_expression": Evaluator._binary,
    "call_expression": Evaluator._call,
    "identifier": Evaluator._name,
    "member_expression": Evaluator._member,
    "new_expression": Evaluator._new,
    "number": Evaluator._number,
    "object": containers.object_literal,
    "shorthand_property_identifier": Evaluator._name,
    "string": Evaluator._string,
    "subscript_expression": Evaluator._member,
    "template_string": Evaluator._string,
    "ternary_expression": Evaluator._ternary,
    "this": Evaluator._this,
    "type_identifier": Evaluator._name,
    "unary_expression": Evaluator._unary,
}
