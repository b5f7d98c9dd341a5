"""Whether a decorated method is registered, and on which classes, from the module graph."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from cronctl.source.typescript.lang.members import lineage
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    callee,
    children,
    decorators_of,
    descendants,
    field,
    line,
    name_of,
    text,
)
from cronctl.source.typescript.lang.values import Declaration, Expression, External
from cronctl.source.typescript.nest.module_graph import ModuleGraph
from cronctl.source.typescript.nest.providers import Placement, placements

PER_REQUEST = re.compile(r"scope:\s*Scope\.REQUEST|^@Inject\(REQUEST\)")
BOTH = frozenset({"providers", "controllers"})


class Discovery(NamedTuple):
    """The code that looks for a decorator on Nest's instances."""

    via: str
    looks_in: frozenset[str] = BOTH  # empty where that is not known
    skips_per_request: bool = True


class Verdict(NamedTuple):
    registered: bool | None
    why: str | None = None
    classes: tuple[str, ...] = ()
    application: str | None = None
    two_instances: str | None = None


class Registry:
    def __init__(self, graph: ModuleGraph) -> None:
        self.graph, self.evaluator, self.program = graph, graph.evaluator, graph.program
        self._placements, self._own = cache(self._find_placements), cache(self._own_verdict)
        self._subclasses = cache(self._find_subclasses)

    def verdict(self, cls: Declaration, method: str | None, finder: Discovery) -> Verdict:
        """A job on a base class registers once for each provided subclass that does not override it."""
        binding = cls.file.binding_of(cls.node)
        if not binding or not binding.is_top_level:
            return Verdict(None, f"{name_of(cls.node) or 'its class'} is made at run time")
        verdicts = [self._own(member, finder) for member in self._family(binding, method)]
        live = [verdict for verdict in verdicts if verdict.registered]
        unsure = [verdict for verdict in verdicts if verdict.registered is None]
        classes = tuple(name for verdict in live or unsure for name in verdict.classes)
        return (live or unsure or verdicts)[0]._replace(classes=classes)

    def _family(self, base: Binding, method: str | None) -> Iterator[Binding]:
        family = [base]
        for member in family:
            yield member
            for subclass in self._subclasses(member):
                overrides = any(name_of(item) == method for item in children(field(subclass.node, "body")))
                if subclass not in family and not overrides:
                    family.append(subclass)

    def _find_subclasses(self, base: Binding) -> list[Binding]:
        nodes = [place.at for place in self._placements(base) if place.kind == "subclass"]
        for file in self.program.may_extend(base.file.path, base.name):
            for declared in file.scope(file.root).values():
                if declared.node.type in CLASSES:
                    parents = lineage(self.evaluator, Declaration(file, declared.node))
                    if next(parents) and next(parents, None) == Declaration(base.file, base.node):
                        nodes.append(Expression(file, declared.node))
        return [subclass for at in nodes if (subclass := at.file.binding_of(at.node))]

    def _find_placements(self, cls: Binding) -> list[Placement]:
        """Most classes are named in a module's own file, which spares a search of all the others."""
        near = placements(self.evaluator, cls, self.graph.wiring)
        if any(place.kind == "providers" and self._loading(place)[0] for place in near):
            return near
        return placements(self.evaluator, cls, None)

    def _loading(self, place: Placement) -> tuple[bool | None, str | None]:
        owner = self.graph.owner(place.at)
        return self.graph.loading(owner) if owner else (None, None)

    def _own_verdict(self, cls: Binding, finder: Discovery) -> Verdict:
        name, places = cls.name, self._placements(cls)
        listed = [place for place in places if place.kind in (finder.looks_in or BOTH)]
        loaded = [place for place in listed if self._loading(place)[0]]
        if listed and finder.skips_per_request and _is_per_request(cls):
            return Verdict(False, f"{name} is request-scoped, and {finder.via} is only looked for on singletons")
        if not finder.looks_in:
            return Verdict(None, f"the code that looks for {finder.via} on Nest's classes was not found", (name,))
        if sure := [place for place in loaded if not place.is_conditional and not self._is_unasked(place)]:
            return Verdict(True, None, (name,), self._loading(sure[0])[1], self._two_instances(name, places))
        if why := self._doubt(cls, places, listed):
            return Verdict(None, why, (name,))
        if listed:
            return Verdict(False, f"{name} is in {self._module(listed[0])}, which no application imports")
        if other := next((place for place in places if place.kind in BOTH), None):
            where = f"under `{other.kind}` in {self._module(other)}"
            return Verdict(False, f"{name} is {where}, and {finder.via} is only looked for on {min(finder.looks_in)}")
        heirs = ", nor is a subclass that keeps this method" if any(p.kind == "subclass" for p in places) else ""
        return Verdict(False, f"{name} is in no module's `providers`{heirs}")

    def _is_unasked(self, place: Placement) -> bool:
        """A dynamic module's method lists it, and no module calls a method of that name."""
        method = place.at.file.enclosing(place.at.node, {"method_definition"})
        call = f".{name_of(method)}".encode()
        return bool(method) and not any(call in data for data in self.graph.wiring.files.values())

    def _doubt(self, cls: Binding, places: list[Placement], listed: list[Placement]) -> str | None:
        for place in listed:
            if (is_loaded := self._loading(place)[0]) is not False:
                how = "only on a condition" if is_loaded else "which may or may not be loaded"
                return f"{cls.name} is listed in {self._module(place)}, {how}"
        for place in places:
            if place.kind == "handed on" or (place.kind == "subclass" and not place.at.file.binding_of(place.at.node)):
                return f"{cls.name} is used at {_where(place)}, which may provide it"
        if not self.graph.wiring.files:
            return "no Nest module was found"
        for decorator in decorators_of(cls.node):
            made_by = self.evaluator.value(
                Expression(cls.file, callee(children(decorator)[0]) or children(decorator)[0])
            )
            if not (isinstance(made_by, External) and made_by.package.startswith("@nestjs/")):
                return f"{text(decorator).partition('(')[0]} on {cls.name} may provide it"
        unseen = self.graph.blind_spots.hiding(cls)
        return unseen and f"no module names {cls.name}, but {unseen}"

    def _two_instances(self, name: str, places: list[Placement]) -> str | None:
        modules = {
            place.kind: self._module(place) for place in places if place.kind in BOTH and self._loading(place)[0]
        }
        if len(modules) < len(BOTH):
            return None
        return (
            f"{name} is under `controllers` in {modules['controllers']} and under `providers` in {modules['providers']}"
        )

    def _module(self, place: Placement) -> str:
        owner = self.graph.owner(place.at)
        return owner.name if owner and owner.node.type in CLASSES else _where(place)


def _is_per_request(cls: Binding) -> bool:
    """It says so, or is given the request."""
    if b"(REQUEST)" not in cls.file.data and b"Scope.REQUEST" not in cls.file.data:
        return False
    decorators = decorators_of(cls.node) + list(descendants(cls.node, {"decorator"}))
    return any(PER_REQUEST.search(text(decorator)) for decorator in decorators)


def _where(place: Placement) -> str:
    return f"{place.at.file.path}:{line(place.at.node)}"
