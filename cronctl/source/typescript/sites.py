"""What a framework's module is given, and what it yields: the calls that hand a schedule to its library."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from cronctl.schedulers import SchedulerKind
from cronctl.source.spec import Framework, JobSpec
from cronctl.source.typescript.lang.evaluation import Evaluator, LibraryConstant
from cronctl.source.typescript.lang.packages import Packages
from cronctl.source.typescript.lang.scopes import File
from cronctl.source.typescript.lang.syntax import call_of, callee, receiver, text
from cronctl.source.typescript.lang.values import NO_FRAMES, Expression, External, Frames, Instance, Lazy, object_if_set
from cronctl.source.typescript.options import JobOptions


class Source(NamedTuple):
    """A file to search."""

    evaluator: Evaluator
    file: File

    def calls_into(self, package: str, *names: str) -> Iterator[tuple[Expression, External]]:
        """Each call into a package by one of these names or an alias, with the function that it calls."""
        data = self.file.data
        renamed = rb"(?:%b)(?: as|:) ([\w$]+)" % "|".join(names).encode()  # import { CronJob as Job }
        whole = rb"""(?:import|const|let|var) ([\w$]++) (?:= require\(|from )['"]%b""" % package.encode()
        aliases = [alias.decode() for alias in re.findall(renamed, data) + re.findall(whole, data)]
        for name in dict.fromkeys([*names, *aliases]):
            for node in self.file.occurrences(name):
                call = call_of(node)
                if call is None:
                    continue
                at = Expression(self.file, call)
                function = self.evaluator.value(at.at(callee(call)))
                if isinstance(function, External) and function.package == package:
                    yield at, function

    def calls_on(self, method: str, packages: tuple[str, ...], named: str) -> Iterator[Expression]:
        """Each call of a method on an instance from a package, or on an unknown value that is `named` or typed so."""
        for node in self.file.occurrences(method):
            call = call_of(node)
            on = receiver(call) if call else None
            if call is None or on is None:
                continue
            instance = object_if_set(self.evaluator.value(Expression(self.file, on)))
            if isinstance(instance, Instance) and isinstance(instance.of, External):
                is_its_own = instance.of.package in packages
            else:
                name = re.escape(text(on).rpartition(".")[2])
                is_typed = re.search(rf"(?i)\b{name}[?!]?: \w*{named}\b".encode(), self.file.data)  # queue: PgBoss
                is_its_own = instance is None and (named in text(on).lower() or is_typed is not None)
            if is_its_own:
                yield Expression(self.file, call)


class Slot(NamedTuple):
    """Where a call keeps an option: an expression, and the key to take from it if it is an object."""

    at: Expression | None
    key: str | None = None


@dataclass(frozen=True, eq=False)
class Site:
    """A call that hands a schedule to a library. A framework overrides the methods for which its library differs."""

    evaluator: Evaluator
    call: Expression
    via: str
    scheduler: SchedulerKind
    slots: dict[str, Slot]  # by the option's name
    is_registry: ClassVar[bool] = False  # the call is no job itself: only what is followed back from it is

    @property
    def packages(self) -> Packages:
        return self.evaluator.program.packages

    @property
    def path(self) -> str:
        return self.call.file.path

    def options(self, frames: Frames = NO_FRAMES) -> JobOptions:
        """`frames` has the arguments of the helpers and loops around the call."""
        options: JobOptions = {}
        for option, (at, key) in self.slots.items():
            value: Lazy = at and at._replace(frames=frames)
            if key:
                value = self.evaluator.get(value, key)
            options[option] = self.evaluator.resolve(value)
        return options

    def dialect(self) -> str | None:
        """Only where the scheduler's row does not settle it."""
        return None

    def key_space(self, spec: JobSpec, options: JobOptions) -> str | None:
        """Within what the job's name must be unique; None where it is only a label."""
        return None

    def runs_as(self, spec: JobSpec) -> tuple[str, ...] | None:
        """Only where the library does not know the job by its listed name."""
        return None

    def checked(self, spec: JobSpec, options: JobOptions) -> JobSpec:
        """With what its library rejects, and the faults of the call."""
        return spec

    def why_not_started(self) -> str | None:
        """Why the job may never run although the call is made."""
        return None


@dataclass(frozen=True, kw_only=True)
class Library(Framework[Source, Site]):
    """The trigger words are quick to search for, and `patterns` then decide."""

    # A file is given to `find` only if one matches. Start each with a literal: `a|b` searches ten times slower.
    patterns: tuple[re.Pattern[bytes], ...]
    needs_dependency: bool = False  # its words are searched for only where a manifest names one of its packages
    declaration: re.Pattern[bytes] | None = None  # a job, in a file whose syntax is broken
    constants: Mapping[External, LibraryConstant] = dataclasses.field(default_factory=dict)
    injectors: Mapping[str, External] = dataclasses.field(default_factory=dict)


def via_of(call: Expression, name: str) -> str:
    """`new CronJob` for a constructor, else the name."""
    if call.node.type == "new_expression":
        return f"new {name}"
    return name
