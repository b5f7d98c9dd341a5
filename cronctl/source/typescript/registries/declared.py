"""The calls, constructors and base classes that cronctl.yaml declares as jobs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from cronctl import schedulers
from cronctl.config.source import DeclaredDecorator
from cronctl.source.typescript.lang.classes import constructor_of, super_call, superclass
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import call_of, callee, is_a, text
from cronctl.source.typescript.lang.values import (
    NO_FRAMES,
    NOT_CONSTRUCTED,
    Declaration,
    Expression,
    Frames,
    Instance,
    Value,
    array,
)
from cronctl.source.typescript.options import JobOptions, given_only, schedule_of, with_period_in
from cronctl.source.typescript.sites import Site, via_of


@dataclass(frozen=True, eq=False)
class DeclaredSite(Site):
    """`call` may also be a subclass."""

    declared: DeclaredDecorator

    def options(self, frames: Frames = NO_FRAMES) -> JobOptions:
        at = self.call._replace(frames=frames)
        options = {option: self._given(at, path.split(".")) for option, path in self.declared.over({}).items()}
        return {"timezone": self.declared.default_timezone} | given_only(with_period_in(self.declared, options))

    def dialect(self) -> str | None:
        return self.declared.dialect

    def _given(self, at: Expression, path: list[str]) -> Value:
        """A position is an argument, of `super(...)` too. A name is a member, or an option of the first argument."""
        evaluator = self.evaluator
        if callee(at.node):
            if not path[0].isdecimal():
                path = ["0", *path]
            return evaluator.resolve(evaluator.arguments(at), *path)
        if path[0].isdecimal():
            return evaluator.resolve(_super_arguments(evaluator, at), *path)
        return evaluator.resolve(Instance(Declaration(at.file, at.node), NOT_CONSTRUCTED, True, at.frames), *path)


def _super_arguments(evaluator: Evaluator, cls: Expression) -> Value:
    constructor = constructor_of(cls.node)
    call = cls.at(constructor and super_call(cls.file, constructor))
    if call is None:
        return array([])
    return evaluator.arguments(call)


def declared_sites(evaluator: Evaluator, registries: Mapping[str, DeclaredDecorator]) -> Iterator[Site]:
    program = evaluator.program
    for name, declared in registries.items():
        scheduler = schedulers.scheduler_for_dialect(declared.dialect, schedulers.UNKNOWN_JAVASCRIPT)
        paths = [path for path in program.words.paths(name.rpartition(".")[2]) if path in program.sources]
        for file in program.files(paths):
            for at in (*_calls(file, name), *_subclasses(evaluator, file, name)):
                site = DeclaredSite(evaluator, at, via_of(at, name), scheduler, {}, declared)
                if schedule_of(site.options()) is not None:
                    yield site


def _calls(file: File, name: str) -> Iterator[Expression]:
    """`jobs.every` is also `this.jobs.every`."""
    for word in file.occurrences(name.rpartition(".")[2]):
        call = call_of(word)
        if call and f".{text(callee(call))}".endswith(f".{name}") and not is_a(call.parent, "decorator"):
            yield Expression(file, call)


def _subclasses(evaluator: Evaluator, file: File, name: str) -> Iterator[Expression]:
    for binding in file.classes():
        if f".{text(superclass(binding.node))}".endswith(f".{name}"):
            child = Declaration(file, binding.node)
            for cls in (child, *evaluator.subclasses(child)):
                if cls.node.type != "abstract_class_declaration":
                    yield Expression(cls.file, cls.node)
