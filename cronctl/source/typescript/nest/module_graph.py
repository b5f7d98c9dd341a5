"""Which Nest modules an application loads."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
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
    call_of,
    called_name,
    callee,
    children,
    decorators_of,
    excerpt,
    field,
    text,
    unwrap,
)
from cronctl.source.typescript.lang.values import Expression
from cronctl.source.typescript.nest.blind_spots import BlindSpots

BOOTS = re.compile(rb"Factory(?:(?<=NestFactory)|(?<=CommandFactory))\s*\.\s*(?:create|run)")


class Loading(NamedTuple):
    is_loaded: bool | None
    application: str | None = None  # the file that boots it


def boots(code: bytes) -> bool:
    return bool(BOOTS.search(code))


def class_decorators(cls: Node) -> list[str]:
    return [called_name(children(decorator)[0]) or text(decorator)[1:] for decorator in decorators_of(cls)]


def _declared_by(file: File, *outermost: Node) -> Binding | None:
    if outermost and outermost[0].type == "export_statement":
        if field(outermost[0], "value"):
            return file.exports.get("default")
        outermost = (field(outermost[0], "declaration") or outermost[0], *outermost)  # its decorators are outside it
    return next(filter(None, map(file.binding_of, outermost)), None)


def _is_handed_on(module: Node) -> bool:
    """`builder.useIf(test, JobsModule)` may or may not load it."""
    call = module.parent.parent if module.parent and module.parent.type == "arguments" else None
    return bool(call and called_name(call) not in ("push", "unshift", "concat", "forwardRef"))


def _is_inert(binding: Binding) -> bool:
    """A class or a list does nothing if nothing names it. A function may be a platform's entry point."""
    value = unwrap(field(binding.node, "value"))
    return binding.node.type in CLASSES or bool(value and value.type == "array")


class ModuleGraph:
    def __init__(self, evaluator: Evaluator, wiring: list[str]) -> None:
        self.evaluator, self.program = evaluator, evaluator.program
        self.wiring = WordIndex({path: self.program.sources[path] for path in wiring})
        self.applications = {self.program.packages.unit(p) for p, data in self.wiring.files.items() if boots(data)}
        self.blind_spots = BlindSpots(evaluator, wiring, self.applications)
        self._booted_by: dict[Binding, str] = {}
        self.loading, self._owner = cache(self._loading), cache(_declared_by)

    @cached_property
    def schedule_module_doubt(self) -> str | None:
        """Why @nestjs/schedule may be looking for no decorators at all."""
        doubt = "no module imports ScheduleModule.forRoot(), unless a package does"
        for file in self.program.files(self.program.words.paths("ScheduleModule")):
            for name in file.occurrences("ScheduleModule"):
                if field(name.parent, "alias"):
                    return None
                if call := call_of(field(name.parent, "property") or name):
                    options = next(iter(children(field(call, "arguments"))), None)
                    if not (condition := condition_of(Expression(file, call)) or options):
                        return None
                    doubt = f"ScheduleModule is set up depending on {excerpt(condition)}"
        return doubt

    def owner(self, at: Expression) -> Binding | None:
        """The top-level declaration that a node is part of."""
        return self._owner(at.file, *at.file.ancestors(at.node)[-2:-5:-1])

    def _loading(self, module: Binding) -> Loading:
        if not self.applications or module in self._booted_by:
            return Loading(True, self._booted_by.get(module))
        near = self._search(module, self.wiring)
        return near if near.is_loaded else self._search(module, None)

    def _search(self, module: Binding, words: WordIndex | None) -> Loading:
        """Goes from a module to what names it, and on up, depth first, until a call that boots an application."""
        path, seen, is_sure = [(module, self._users(module, words))], {module}, True
        while path:
            for user in path[-1][1]:
                if application := self._booted_by.get(user) if isinstance(user, Binding) else user:
                    self._booted_by.update((binding, application) for binding, _ in path)
                    return Loading(True, application)
                is_sure &= isinstance(user, Binding) and _is_inert(user)
                if isinstance(user, Binding) and user not in seen:
                    seen.add(user)
                    path.append((user, self._users(user, words)))
                    break
            else:
                path.pop()
        is_dead = is_sure and words is None and self.program.packages.unit(module.file.path) in self.applications
        return Loading(False if is_dead and not any(map(self.blind_spots.hiding, seen)) else None)

    def _users(self, binding: Binding, words: WordIndex | None) -> Iterator[Binding | str | None]:
        """For each use: the module, function or constant that holds it, the file that boots it, or None."""
        for at, is_sure in references(self.evaluator, binding, words):
            calls = (outer for outer in at.file.ancestors(at.node) if outer.type in CALLS)
            if is_sure and any(boots(text(callee(call)).encode()) for call in calls):
                yield at.file.path
            owner = self.owner(at) if is_sure and not condition_of(at) and not _is_handed_on(at.node) else None
            is_wiring = owner and (owner.node.type not in CLASSES or "Module" in class_decorators(owner.node))
            yield owner if is_wiring or owner == binding else None
