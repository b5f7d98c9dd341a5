"""The calls, constructors and base classes that cronctl.yaml declares as jobs."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from cronctl.config.source import DeclaredDecorator
from cronctl.jobs import Decorator
from cronctl.source.python.declarations import Frameworks, PythonJob
from cronctl.source.python.frameworks.custom.uses import read_use
from cronctl.source.python.lang.arguments import any_instance
from cronctl.source.python.lang.attributes import attribute
from cronctl.source.python.lang.call_sites import CallSite, as_passed, decorated_by
from cronctl.source.python.lang.classes import bases_named, inherited_values, subclasses
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.syntax import enclosing_scopes, name_of
from cronctl.source.python.lang.values import Arguments, Definition, DictEntry, DictValue, Expr
from cronctl.source.python.wrappers import declared_by


def declared_jobs(
    program: PythonProgram, name: str, declared: DeclaredDecorator, frameworks: Frameworks
) -> Iterator[PythonJob]:
    own = Decorator(
        name=name,
        file="",
        line=0,
        arguments=declared.over({}),
        dialect=declared.dialect,
        timezone=declared.default_timezone,
    )
    last_word = name.rpartition(".")[2]
    yield from declared_by(program, last_word, partial(_read_call, own, declared, frameworks))
    for cls in _subclasses(program, last_word):
        job = read_use(own, _as_call(cls, own), frameworks, declared)
        if job:
            yield replace(job, via=name, task=cls.at.with_value(cls))


def _read_call(own: Decorator, declared: DeclaredDecorator, frameworks: Frameworks, call: CallSite) -> PythonJob | None:
    """`jobs.every` is also `self.jobs.every`."""
    is_named = "." not in own.name or f".{call.at.field('function').text}".endswith(f".{own.name}")
    job = read_use(own, call, frameworks, declared) if is_named and not decorated_by(call.at) else None
    if not job:
        return None
    path = own.arguments.get("handler")
    if not path:
        return replace(job, via=own.name, task=call.at.with_value(None))
    return replace(job, via=own.name, task=as_passed(call.passed(path) or call.at.with_value(call.argument(path))))


def _subclasses(program: PythonProgram, name: str) -> Iterator[Definition]:
    """Those that no other class extends."""
    for base in bases_named(program, name):
        child = Definition(base.parent.parent)
        yield from (cls for cls in (child, *subclasses(child)) if not subclasses(cls))


def _as_call(cls: Definition, own: Decorator) -> CallSite:
    """A subclass gives its members as a call gives its keywords."""
    at: Expr = cls.at
    members = {path.partition(".")[0] for path in own.arguments.values()}
    entries = []
    for member in sorted(members):
        value = next(iter(inherited_values(cls, member)), None)
        if value is None or isinstance(value, Definition):  # its constructor sets it, or it is a property
            value = attribute(any_instance(cls, at.field("name")), member, at.field("name"))
        entries.append(DictEntry(at.with_value(member), at.with_value(value)))
    return CallSite(at, None, Arguments(keywords=DictValue(tuple(entries))), at)


def is_inside(at: Expr, declared: Collection[str]) -> bool:
    """The code of what cronctl.yaml declares is no job itself."""
    names = {name.rpartition(".")[2] for name in declared}
    return bool(names) and any(name_of(scope) in names for scope in enclosing_scopes(at.node))
