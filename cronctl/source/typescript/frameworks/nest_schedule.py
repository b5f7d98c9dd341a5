"""@nestjs/schedule's three decorators, used directly or through a project's wrapper."""

from collections.abc import Iterator
from functools import cache

from tree_sitter import Node

from cronctl.source.typescript.fields import Values, schedule_of
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.members import NEST_SCHEDULE
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import called_name, callee, descendants, field, text
from cronctl.source.typescript.lang.values import (
    Declaration,
    Expression,
    External,
    Record,
    Unknown,
    Value,
    array,
    computed,
)

ROLES = {
    External(NEST_SCHEDULE, ("Cron",)): "schedule",
    External(NEST_SCHEDULE, ("Interval",)): "every",
    External(NEST_SCHEDULE, ("Timeout",)): "after",
}
CRON_OPTIONS = {"name": "name", "timezone": "timeZone", "offset": "utcOffset", "disabled": "disabled"}
MAX_WRAPPERS = 4


def is_native(decorator: Value) -> bool:
    return isinstance(decorator, External) and decorator in ROLES


class Forwarding:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self._calls = cache(self._find_calls)

    def values(self, decorator: Value, arguments: Record) -> Values | None:
        """What @nestjs/schedule is given by one use; None if the decorator does not lead to it."""
        found = [self._native(inner, given) for inner, given in self.reached(decorator, arguments) if is_native(inner)]
        # A wrapper may choose @Cron for a string and @Interval for a number.
        fitting = [values for values in found if _fits(values)] or found
        if len(fitting) < 2:
            return fitting[0] if fitting else None
        unsure = Unknown("its decorator chooses between several at run time")
        roles = {role: value for values in fitting for role, value in values.items() if value is not None}
        return {role: value if all(v.get(role) == value for v in fitting) else unsure for role, value in roles.items()}

    def reached(self, decorator: Value, arguments: Record, depth: int = 0) -> Iterator[tuple[Value, Record]]:
        """The decorator, and each that it applies in turn, with the arguments that they get."""
        yield decorator, arguments
        if isinstance(decorator, Declaration) and depth < MAX_WRAPPERS:
            frames = {**decorator.frames, decorator.node.id: arguments}
            for call, inner in self._calls(decorator.file, decorator.node):
                given = self._arguments(Expression(decorator.file, call, frames))
                yield from self.reached(inner, given, depth + 1)

    def _arguments(self, call: Expression) -> Record:
        given = self.evaluator.arguments(call)
        if called_name(call.node) == "apply":
            listed = self.evaluator.resolve(self.evaluator.get(given, "1"))
            return listed if isinstance(listed, Record) else array([], computed(call.node))
        return array(list(given.fields.values())[1:], given.rest) if called_name(call.node) == "call" else given

    def _find_calls(self, file: File, function: Node) -> list[tuple[Node, Value]]:
        """Decorators are capitalised, which keeps the search out of the helpers that a wrapper imports."""
        found = []
        body = file.body(function) or function
        for call in descendants(body if body.type == "statement_block" else function, {"call_expression"}):
            name = field(callee(call), "object") if called_name(call) in ("call", "apply") else callee(call)
            if name and name.type in ("identifier", "member_expression"):
                word = text(name).rpartition(".")[2]
                is_local = bool((binding := file.top_level(word)) and binding.kind == "declared")
                if is_local or word[:1].isupper() or "cron" in word.lower() or "decorator" in word.lower():
                    found.append((call, self.evaluator.value(Expression(file, name))))
        return [(call, inner) for call, inner in found if is_native(inner) or isinstance(inner, Declaration)]

    def _native(self, decorator: Value, arguments: Record) -> Values:
        def given(*keys: str) -> Value:
            return self.evaluator.resolve(self.evaluator.get(arguments, *keys))

        role = ROLES[decorator] if isinstance(decorator, External) else ""
        if role == "schedule":
            return {role: given("0")} | {role: given("1", key) for role, key in CRON_OPTIONS.items()}
        return {role: given("0")} if given("1") is None else {"name": given("0"), role: given("1")}


def _fits(values: Values) -> bool:
    return isinstance(schedule_of(values), Unknown | (str if "schedule" in values else float))
