"""The calls that boot a Nest application."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from cronctl.jobs import Place
from cronctl.source.search import holds
from cronctl.source.typescript.lang.conditions import Condition, both, condition_of, either
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import FUNCTIONS, call_of, called_name, field, text, unwrap
from cronctl.source.typescript.lang.values import Expression

# It starts with a literal, which is many times as quick to search for.
BOOTS = re.compile(rb"Factory(?:(?<=NestFactory)|(?<=CommandFactory))\s*\.\s*(?:create|run)")
MAX_CALL_DEPTH = 4


class NestApplication(NamedTuple):
    boot: Place | None  # its NestFactory call; None stands for all modules, in a project that has no such call
    condition: Condition = ()
    merges_modules: bool = False  # it asks for the way of Nest 10: `moduleIdGeneratorAlgorithm: 'deep-hash'`
    is_started: bool = True  # false for one that is made only to read a setting, whose hooks never run

    @property
    def file(self) -> str | None:
        return self.boot.file if self.boot else None


def boots(code: bytes) -> bool:
    """As `NestFactory.create(AppModule)` and `CommandFactory.run(AppModule)` do."""
    return holds(code, b"Factory") and bool(BOOTS.search(code))


def boot_calls(file: File) -> Iterator[tuple[Node, NestApplication]]:
    for match in BOOTS.finditer(file.data):
        call = call_of(file.at(match.end() - 1))
        if call:
            at = Expression(file, call)
            yield call, NestApplication(at.place, _boot_condition(at), b"deep-hash" in file.data, _is_started(at))


def _is_started(at: Expression) -> bool:
    """Not after `const app = await NestFactory.create(AppModule)`, where `app.get(...)` is all that follows."""
    declarator = at.file.enclosing(at.node, {"variable_declarator"})
    variable = declarator and at.file.binding_of(declarator)
    if not variable or called_name(at.node) != "create" or unwrap(field(declarator, "value")) != at.node:
        return True
    names = [name for name in at.file.occurrences(variable.name, variable.scope) if name.parent != declarator]
    return not names or any(text(field(name.parent, "property")) not in ("get", "close") for name in names)


def _boot_condition(at: Expression, depth: int = 0) -> Condition:
    """With that of the calls in its own file that lead to it, as in `if (isWorker) startWorker()`."""
    condition = tuple(test for test in condition_of(at) if "require.main" not in test and "import.meta" not in test)
    function = at.file.enclosing(at.node, FUNCTIONS)
    binding = function and at.file.binding_of(function)
    if not binding or depth >= MAX_CALL_DEPTH:
        return condition
    calls = [call_of(name) for name in at.file.occurrences(binding.name)]
    return both(either(_boot_condition(at._replace(node=call), depth + 1) for call in calls if call), condition)
