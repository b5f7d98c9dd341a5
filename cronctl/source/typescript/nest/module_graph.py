"""Which Nest modules an application loads."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tree_sitter import Node

from cronctl.source.typescript.lang.conditions import condition_of
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.program import WordIndex
from cronctl.source.typescript.lang.references import references
from cronctl.source.typescript.lang.scopes import Binding, File
from cronctl.source.typescript.lang.syntax import (
    CALLS,
    CLASSES,
    call_taking,
    called_name,
    callee,
    children,
    decorators_of,
    field,
    is_a,
    text,
    unwrap,
)
from cronctl.source.typescript.lang.values import Expression
from cronctl.source.typescript.nest.blind_spots import BlindSpots

# It starts at a rare letter, since it is run over most files.
BOOTS = re.compile(rb"Factory(?:(?<=NestFactory)|(?<=CommandFactory))\s*\.\s*(?:create|run)")


class Loading(NamedTuple):
    is_loaded: bool | None
    application: str | None = None  # the file that boots it


class Importer(NamedTuple):
    """What one use of a module does with it. With neither field, the use cannot be followed."""

    application: str | None = None  # the file that boots it
    holder: Binding | None = None  # the module, function or constant that lists it


def boots(code: bytes) -> bool:
    """As `NestFactory.create(AppModule)` and `CommandFactory.run(AppModule)` do."""
    return bool(BOOTS.search(code))


def is_module(cls: Node) -> bool:
    return any(called_name(children(decorator)[0]) == "Module" for decorator in decorators_of(cls))


def wiring_condition(at: Expression) -> Node | None:
    """The condition on which a module or provider is listed, if there is one."""
    for outer in at.file.ancestors(at.node):
        if outer.type == "call_expression" and called_name(outer) == "registerWhen":  # ConditionalModule
            return outer
    return condition_of(at)


def _declared_by(file: File, statement: Node, *inside: Node) -> Binding | None:
    """What a top-level statement declares. `inside` leads down to one variable of `const a = ..., b = ...`."""
    if statement.type == "export_statement":
        if field(statement, "value"):
            return file.exports.get("default")
        statement = field(statement, "declaration") or statement  # an exported class's decorators are outside it
    for node in (statement, *inside):
        binding = file.binding_of(node)
        if binding:
            return binding
    return None


def _is_passed_to_call(module: Node) -> bool:
    """`builder.useIf(test, JobsModule)` may or may not load it."""
    call = call_taking(module)
    return bool(call and called_name(call) not in ("push", "unshift", "concat", "forwardRef"))


def _is_inert(binding: Binding) -> bool:
    """A class or a list does nothing if nothing names it. A function may be a platform's entry point."""
    return binding.node.type in CLASSES or is_a(unwrap(field(binding.node, "value")), "array")


class ModuleGraph:
    def __init__(self, evaluator: Evaluator, wiring: list[str]) -> None:
        """`wiring` are the files that declare a module or boot an application."""
        self.evaluator = evaluator
        self.program = evaluator.program
        self.wiring = WordIndex({path: self.program.sources[path] for path in wiring})
        booting = [path for path, data in self.wiring.files.items() if boots(data)]
        self.applications = {self.program.packages.unit(path) for path in booting}
        self.blind_spots = BlindSpots(evaluator, wiring, self.applications)
        self._booted_by: dict[Binding, str] = {}
        self.loading = cache(self._loading)
        self._owner = cache(_declared_by)

    def owner(self, at: Expression) -> Binding | None:
        """The top-level declaration that a node is part of."""
        _root, *downwards = reversed(at.file.ancestors(at.node))
        if not downwards:
            return None
        return self._owner(at.file, *downwards[:3])  # at most `export`, `const`, and the variable

    def _loading(self, module: Binding) -> Loading:
        if not self.applications or module in self._booted_by:
            return Loading(True, self._booted_by.get(module))
        by_wiring = self._search(module, self.wiring)
        if by_wiring.is_loaded:
            return by_wiring
        return self._search(module, None)

    def _search(self, module: Binding, words: WordIndex | None) -> Loading:
        """Goes from a module to what names it, and on up, depth first, until a call that boots an application."""
        path = [(module, self._importers(module, words))]
        seen = {module}
        all_followed = True
        while path:
            _, importers = path[-1]
            importer = next(importers, None)
            if importer is None:
                path.pop()
                continue
            application, holder = importer
            if holder:
                application = self._booted_by.get(holder)
            if application:
                self._booted_by.update((binding, application) for binding, _ in path)
                return Loading(True, application)
            if not holder or not _is_inert(holder):
                all_followed = False
            if holder and holder not in seen:
                seen.add(holder)
                path.append((holder, self._importers(holder, words)))
        in_application = self.program.packages.unit(module.file.path) in self.applications
        if all_followed and words is None and in_application and not any(map(self.blind_spots.hiding, seen)):
            return Loading(False)
        return Loading(None)

    def _importers(self, binding: Binding, words: WordIndex | None) -> Iterator[Importer]:
        for at, is_sure in references(self.evaluator, binding, words):
            calls = (outer for outer in at.file.ancestors(at.node) if outer.type in CALLS)
            if is_sure and any(boots(text(callee(call)).encode()) for call in calls):
                yield Importer(application=at.file.path)
            owner = None
            if is_sure and not wiring_condition(at) and not _is_passed_to_call(at.node):
                owner = self.owner(at)
            is_service = owner and owner != binding and owner.node.type in CLASSES and not is_module(owner.node)
            yield Importer(holder=None if is_service else owner)
