"""The copies that one application has of a provider or of a dynamic module, and what they add up to."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from cronctl.jobs import Place
from cronctl.source.typescript.lang.classes import members_of, superclass
from cronctl.source.typescript.lang.conditions import Condition, both, either, exclude_each_other
from cronctl.source.typescript.lang.packages import Packages
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import CLASSES, called_name, has_keyword, name_of, text
from cronctl.source.typescript.nest.applications import NestApplication
from cronctl.source.typescript.nest.injection import entry_field
from cronctl.source.typescript.nest.module_graph import Load, ModuleGraph, ModuleHolder, method_called
from cronctl.source.typescript.nest.providers import ClassUse

NEST_SCHEDULE = "@nestjs/schedule"
MODULE_KEY = re.compile(rb"\bmodule:\s*([\w$]+)")
MERGING_UNKNOWN = "Nest 10 merges equal dynamic modules and Nest 11 does not, and the version is not known"


class Copy(NamedTuple):
    application: NestApplication
    condition: Condition
    place: Place
    evidence: str  # "under `providers` in AppModule"
    subject: str  # the class, or `ScheduleModule.forRoot()`
    is_alias: bool = False
    why_maybe_same: str | None = None  # why it may be the same object as another copy


class Count(NamedTuple):
    """Of copies that exist together."""

    exact: int | None
    least: int  # as many as surely do
    is_likely_several: bool


def count(copies: Sequence[Copy]) -> Count:
    together = [(a, b) for a, b in combinations(copies, 2) if not exclude_each_other(a.condition, b.condition)]
    if not together:
        return Count(1, 1, False)
    # A test of the environment has one answer in a process. One of a parameter may have another for each call.
    shared = {
        test for test in copies[0].condition if "process.env" in test and all(test in c.condition for c in copies)
    }
    sure = [copy for copy in copies if set(copy.condition) <= shared and not copy.why_maybe_same]
    if len(sure) == len(copies):
        return Count(len(sure), len(sure), True)
    # Under two different conditions, such as two roles, they are probably alternatives.
    is_likely = any(set(a.condition) <= set(b.condition) or set(b.condition) <= set(a.condition) for a, b in together)
    return Count(None, max(len(sure), 1), is_likely)


def by_application(copies: Iterable[Copy]) -> dict[NestApplication, list[Copy]]:
    found = defaultdict(list)
    for copy in copies:
        found[copy.application].append(copy)
    return found


def merged(copies: Iterable[tuple[Hashable, Copy]]) -> list[Copy]:
    """Those with one key in one application are one."""
    groups = defaultdict(list)
    for key, copy in copies:
        groups[key, copy.application].append(copy)
    return [group[0]._replace(condition=either(copy.condition for copy in group)) for group in groups.values()]


def merges_modules(packages: Packages, application: NestApplication) -> bool | None:
    """Up to Nest 10, dynamic modules with equal metadata are one module. From 11, each call makes its own."""
    if application.merges_modules or application.boot is None:
        return True
    path = application.boot.file
    for package in ("@nestjs/core", "@nestjs/common"):
        is_old = packages.is_before(path, package, (11, 0, 0))
        if is_old is not None:
            return is_old
    if packages.is_before(path, NEST_SCHEDULE, (5, 0, 0)):  # these take no Nest after 10
        return True
    return None


def instances(graph: ModuleGraph, cls: Binding, places: Sequence[ClassUse]) -> list[Copy]:
    """A module makes one object for each token that it lists, and shares none with another that lists the same."""
    found = []
    calls = defaultdict(set)  # the ways in which each dynamic module is called
    for place in places:
        module = graph.owner(place.at)
        if module is None:
            continue
        token = _token(place)
        evidence = f"under `{place.kind}` in {module.name}"
        if token:
            evidence = f"{evidence} as {token}"
        for load in _module_loads(graph, module, place):
            condition = both(load.condition, place.condition)
            copy = Copy(load.application, condition, place.at.place, evidence, cls.name, place.is_alias)
            if module.node.type not in CLASSES:
                copy = copy._replace(why_maybe_same=f"the module that {module.name} is for was not found")
            key, copy = _for_module_call(graph, load, copy)
            found.append(((module, key, place.kind, token), copy))
            if key:
                calls[module, load.application].add(key)
    found = [(key, _with_merging(graph, copy, len(calls[key[0], copy.application]))) for key, copy in found]
    copies = merged(found)
    made_in = {copy.application for copy in copies if not copy.is_alias}
    return [copy for copy in copies if copy.application in made_in]


def _token(place: ClassUse) -> str | None:
    """None where it is the class itself."""
    if place.entry is None:
        return None
    provided = entry_field(place.entry, "provide")
    made = entry_field(place.entry, "useClass")
    if provided is None or (made and text(made.node) == text(provided.node)):
        return None
    return text(provided.node).replace('"', "'")


def _module_loads(graph: ModuleGraph, module: Binding, place: ClassUse) -> Iterator[Load]:
    """One for each copy of the module: `JobsModule` and `JobsModule.register()` both have what `@Module` lists."""
    is_in_decorator = place.at.file.enclosing(place.at.node, {"decorator"})
    if not is_in_decorator or not _may_be_dynamic(module) or not graph.applications:
        for load in graph.loads(place.at):
            yield load._replace(calls=tuple(call for call in load.calls if graph.owner(call) != module))
        return
    for mention in graph.mentions(ModuleHolder(module)):
        call = method_called(mention.node)
        for load in graph.loads(mention):
            is_own = call and _makes_module(module, called_name(call))
            if is_own:
                yield load._replace(calls=(mention, *load.calls))
            elif is_own is None:
                yield load._replace(calls=())


def _may_be_dynamic(module: Binding) -> bool:
    return bool(superclass(module.node)) or any(has_keyword(member, "static") for member in members_of(module.node))


def _makes_module(module: Binding, method: str) -> bool | None:
    """Whether a static method gives its own class as `module`, and not another. None where that is not seen."""
    member = next((member for member in members_of(module.node) if name_of(member) == method), None)
    if member is None:  # inherited, as ConfigurableModuleBuilder's `register` is
        return True
    code = module.file.data[member.start_byte : member.end_byte]
    named = set(MODULE_KEY.findall(code))
    if named:
        return bool(named & {module.name.encode(), b"this"})
    if b"super." in code:
        return True
    return None


def _for_module_call(graph: ModuleGraph, load: Load, copy: Copy) -> tuple[Hashable, Copy]:
    """What tells one copy of a dynamic module from another."""
    if not load.calls:
        return None, copy
    imported = load.calls[-1].place
    copy = copy._replace(evidence=f"{copy.evidence}, imported at {imported}")
    if merges_modules(graph.program.packages, load.application):
        call = method_called(load.calls[0].node) or load.calls[0].node
        return " ".join(text(call).split()), copy
    return tuple((each.file, each.node) for each in load.calls), copy


def _with_merging(graph: ModuleGraph, copy: Copy, calls: int) -> Copy:
    merges = calls > 1 and merges_modules(graph.program.packages, copy.application)
    if merges is None:
        return copy._replace(why_maybe_same=MERGING_UNKNOWN)
    if merges:
        return copy._replace(why_maybe_same="Nest 10 merges dynamic modules whose metadata is equal")
    return copy
