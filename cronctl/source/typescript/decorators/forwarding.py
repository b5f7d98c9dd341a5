"""Decorators that apply other decorators, as `const Nightly = () => Cron('0 3 * * *')` does."""

import re
from collections.abc import Iterator
from functools import cache

from tree_sitter import Node

from cronctl.source.spec import Unknown, UnknownKind
from cronctl.source.typescript.frameworks.nest_schedule import is_native, native_options
from cronctl.source.typescript.lang.conditions import Condition, both, condition_of, either
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import FUNCTIONS, callee, text
from cronctl.source.typescript.lang.values import Declaration, Expression, External, Record, Value, array
from cronctl.source.typescript.options import JobOptions, given_only, schedule_of

MAX_WRAPPERS = 4


class Forwarding:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self._inner_calls = cache(self._find_inner_calls)

    def options(self, decorator: Value, arguments: Record) -> JobOptions | None:
        """What @nestjs/schedule is given by one use; None if the decorator does not lead to it."""
        found = [
            native_options(self.evaluator, inner, given)
            for inner, given in self.applied(decorator, arguments)
            if isinstance(inner, External) and is_native(inner)
        ]
        # A wrapper may choose @Cron for a string and @Interval for a number.
        choices = [options for options in found if _has_fitting_type(options)] or found
        if len(choices) < 2:
            return next(iter(choices), None)
        merged: JobOptions = {}
        for options in choices:
            merged |= given_only(options)
        for option, value in merged.items():
            if any(choice.get(option) != value for choice in choices):
                merged[option] = Unknown(UnknownKind.CONDITIONAL, "its decorator chooses between several at run time")
        return merged

    def applied(self, decorator: Value, arguments: Record, depth: int = 0) -> Iterator[tuple[Value, Record]]:
        """The decorator, and each that it applies in turn, with the arguments that they get."""
        yield decorator, arguments
        if isinstance(decorator, Declaration) and depth < MAX_WRAPPERS:
            frames = {**decorator.frames, decorator.node.id: arguments}
            for call, inner in self._inner_calls(decorator.file, decorator.node):
                given = self.evaluator.arguments(Expression(decorator.file, call, frames))
                yield from self.applied(inner, given, depth + 1)

    def condition(self, decorator: Value, depth: int = 0) -> Condition:
        """On which a wrapper applies @nestjs/schedule's. A test of its arguments alone is about a scope or a kind."""
        if not isinstance(decorator, Declaration) or depth >= MAX_WRAPPERS:
            return ()
        file = decorator.file
        ways = []
        for call, inner in self._inner_calls(file, decorator.node):
            if any(is_native(each) for each, _ in self.applied(inner, array([]), depth + 1)):
                ways.append(both(_outside_tests(Expression(file, call)), self.condition(inner, depth + 1)))
        return either(ways)

    def _find_inner_calls(self, file: File, function: Node) -> list[tuple[Node, Value]]:
        body = file.body(function)
        if body is None or body.type != "statement_block":
            body = function
        found = []
        for call in file.descendants(body, {"call_expression"}):
            name = callee(call)
            if name and _may_be_decorator(file, name):
                inner = self.evaluator.value(Expression(file, name))
                if is_native(inner) or isinstance(inner, Declaration):
                    found.append((call, inner))
        return found


def _outside_tests(call: Expression) -> Condition:
    """Those before a call that name no parameter, such as `isPrimary`, and those that read the environment."""
    file = call.file
    parameters = {name for outer in file.ancestors(call.node) if outer.type in FUNCTIONS for name in file.scope(outer)}
    tests = condition_of(call)
    return tuple(test for test in tests if "process.env" in test or parameters.isdisjoint(re.findall(r"[\w$]+", test)))


def _may_be_decorator(file: File, name: Node) -> bool:
    """`Cron`, `makeCron` or a function of the same file. This keeps the search out of the helpers that it imports."""
    if name.type not in ("identifier", "member_expression"):
        return False
    word = text(name).rpartition(".")[2]
    binding = file.top_level(word)
    is_local = binding is not None and binding.kind == "declared"
    return is_local or word[:1].isupper() or "cron" in word.lower() or "decorator" in word.lower()


def _has_fitting_type(options: JobOptions) -> bool:
    if "schedule" in options:
        return isinstance(schedule_of(options), Unknown | str)
    return isinstance(schedule_of(options), Unknown | float)
