"""Whether a decorated method is registered, and on which classes, from the module graph."""

from functools import cache
from typing import NamedTuple

from cronctl.source.typescript.lang.classes import declares
from cronctl.source.typescript.lang.conditions import Condition
from cronctl.source.typescript.lang.scopes import Binding
from cronctl.source.typescript.lang.syntax import (
    CLASSES,
    decorator_callee,
    decorators_of,
    name_of,
    text,
)
from cronctl.source.typescript.lang.values import Declaration, Expression, External, Span
from cronctl.source.typescript.nest.copies import Copy, instances
from cronctl.source.typescript.nest.injection import Injection, RequestScope, has_request_scope
from cronctl.source.typescript.nest.module_graph import ModuleGraph
from cronctl.source.typescript.nest.providers import ClassUse, class_uses

MODULE_LISTS = frozenset({"providers", "controllers"})


class Explorer(NamedTuple):
    """The code that looks for a decorator on Nest's instances."""

    via: str
    looks_in: frozenset[str] = MODULE_LISTS  # empty where that is not known
    skips_per_request: bool = True


class Verdict(NamedTuple):
    """`registered` says that some application makes the class. `instances` have the conditions.

    It holds no syntax, so that another process can send it.
    """

    registered: bool | None
    why: str | None = None
    classes: tuple[str, ...] = ()  # those whose instances run the job
    application: str | None = None  # the file that boots it
    two_instances: str | None = None  # the evidence, where its class is both a controller and a provider
    is_on_controller: bool = False  # it never registers, because only providers are searched
    instances: tuple[Copy, ...] = ()
    listed: tuple[Span, ...] = ()  # the entries that may provide it
    may_have_more: str | None = None  # why there may be more instances
    request_scope: RequestScope | None = None
    condition: Condition = ()  # on which a call at boot is made


class Registry:
    def __init__(self, graph: ModuleGraph) -> None:
        self.graph = graph
        self.evaluator = graph.evaluator
        self.program = graph.program
        self.injection = Injection(graph.evaluator)
        self._uses = cache(self._find_uses)
        self._class_verdict = cache(self._judge_class)
        self._subclasses = cache(self._find_subclasses)

    def verdict(self, cls: Declaration, method: str | None, explorer: Explorer) -> Verdict:
        """A job on a base class registers once for each provided subclass that does not override it."""
        binding = cls.file.binding_of(cls.node)
        if not binding or not binding.is_top_level:
            return Verdict(None, f"{name_of(cls.node) or 'its class'} is made at run time")
        verdicts = [self._class_verdict(each, explorer) for each in self._classes_keeping(binding, method)]
        live = [verdict for verdict in verdicts if verdict.registered]
        unsure = [verdict for verdict in verdicts if verdict.registered is None]
        classes = tuple(name for verdict in live or unsure for name in verdict.classes)
        objects = tuple(copy for verdict in live for copy in verdict.instances)
        listed = tuple(at for verdict in verdicts for at in verdict.listed)
        return (live or unsure or verdicts)[0]._replace(classes=classes, instances=objects, listed=listed)

    def _classes_keeping(self, base: Binding, method: str | None) -> list[Binding]:
        """A class, and its descendants that do not override the method."""
        classes = [base]
        for cls in classes:  # it grows
            for subclass in self._subclasses(cls):
                if subclass not in classes and not declares(subclass.node, method):
                    classes.append(subclass)
        return classes

    def _find_subclasses(self, base: Binding) -> list[Binding]:
        """One that extends it under an alias, or within a function, is found only as a use."""
        used = [place.at for place in self._uses(base) if place.kind == "subclass"]
        declared = self.evaluator.direct_subclasses(Declaration(base.file, base.node))
        return list(filter(None, (file.binding_of(node) for file, node, _ in (*used, *declared))))

    def _find_uses(self, cls: Binding) -> list[ClassUse]:
        """Most classes are named in a module's own file, which spares a search of all the others."""
        in_wiring = class_uses(self.evaluator, cls, self.graph.wiring)
        if any(place.kind == "providers" and not place.is_alias and self.graph.loads(place.at) for place in in_wiring):
            return in_wiring
        return class_uses(self.evaluator, cls, None)

    def _judge_class(self, cls: Binding, explorer: Explorer) -> Verdict:
        name = cls.name
        places = self._uses(cls)
        entries = [place for place in places if place.kind in (explorer.looks_in or MODULE_LISTS)]
        listed = [place for place in entries if not place.is_alias]
        scope = None
        if listed and explorer.skips_per_request:
            scope = self._request_scope(cls, listed)
            entries = [place for place in entries if not (place.entry and has_request_scope(place.entry))]
        if scope and scope.is_proved:
            return Verdict(False, _why_per_request(scope, explorer), request_scope=scope)
        if scope:
            return Verdict(None, _why_per_request(scope, explorer), (name,), request_scope=scope)
        if not explorer.looks_in:
            return Verdict(None, f"the code that looks for {explorer.via} on Nest's classes was not found", (name,))
        objects = instances(self.graph, cls, entries)
        if objects:
            return Verdict(
                True,
                classes=(name,),
                application=objects[0].application.file,
                two_instances=self._two_instances(name, places),
                instances=tuple(objects),
                listed=tuple(place.at.span for place in listed),
                may_have_more=_why_there_may_be_more(name, places),
            )
        why = self._why_it_may_be_provided(cls, places, listed)
        if why:
            return Verdict(None, why, (name,))
        why = self._why_it_is_not_provided(name, places, listed, explorer)
        is_on_controller = not listed and any(place.kind == "controllers" for place in places)
        return Verdict(False, why, is_on_controller=is_on_controller)

    def _request_scope(self, cls: Binding, listed: list[ClassUse]) -> RequestScope | None:
        scoped = [place.entry for place in listed if place.entry and has_request_scope(place.entry)]
        if len(scoped) == len(listed):
            return RequestScope((cls.name,), scoped[0].place)
        return self.injection.request_scope(cls)

    def _why_it_may_be_provided(self, cls: Binding, places: list[ClassUse], listed: list[ClassUse]) -> str | None:
        for place in listed:
            if not self.graph.is_followed(place.at):
                return f"{cls.name} is listed in {self._module(place)}, which may or may not be loaded"
        for place in places:
            is_anonymous_subclass = place.kind == "subclass" and not place.at.file.binding_of(place.at.node)
            if place.kind == "escapes" or is_anonymous_subclass:
                return f"{cls.name} is used at {place.at.place}, which may provide it"
        if not self.graph.wiring.files:
            return "no Nest module was found"
        for decorator in decorators_of(cls.node):  # @RegisterJob() class Tasks {}
            function = self.evaluator.value(Expression(cls.file, decorator_callee(decorator)))
            if not (isinstance(function, External) and function.package.startswith("@nestjs/")):
                return f"{text(decorator).partition('(')[0]} on {cls.name} may provide it"
        blind_spot = self.graph.blind_spots.hiding(cls)
        if blind_spot:
            return f"no module names {cls.name}, but {blind_spot}"
        return None

    def _why_it_is_not_provided(
        self, name: str, places: list[ClassUse], listed: list[ClassUse], explorer: Explorer
    ) -> str:
        if listed:
            return f"{name} is in {self._module(listed[0])}, which no application imports"
        for place in places:
            if place.kind in MODULE_LISTS and not place.is_alias:
                where = f"under `{place.kind}` in {self._module(place)}"
                return f"{name} is {where}, and {explorer.via} is only looked for on {min(explorer.looks_in)}"
        if any(place.kind == "subclass" for place in places):
            return f"{name} is in no module's `providers`, nor is a subclass that keeps this method"
        return f"{name} is in no module's `providers`"

    def _two_instances(self, name: str, places: list[ClassUse]) -> str | None:
        if not any(place.kind == "controllers" for place in places):
            return None
        loaded = [place for place in places if place.kind in MODULE_LISTS and self.graph.loads(place.at)]
        modules = {place.kind: self._module(place) for place in loaded}
        if len(modules) < len(MODULE_LISTS):
            return None
        return (
            f"{name} is under `controllers` in {modules['controllers']} and under `providers` in {modules['providers']}"
        )

    def _module(self, place: ClassUse) -> str:
        owner = self.graph.owner(place.at)
        if owner and owner.node.type in CLASSES:
            return owner.name
        return str(place.at.place)


def _why_per_request(scope: RequestScope, explorer: Explorer) -> str:
    name, *given = scope.chain
    why = f"{name} is request-scoped" if scope.is_proved else f"{name} may be request-scoped"
    if given:
        why += f" through {' -> '.join(given)} ({scope.cause})"
    return f"{why}, and {explorer.via} is only looked for on singletons"


def _why_there_may_be_more(name: str, places: list[ClassUse]) -> str | None:
    """Where a class is provided for certain, only wiring is likely to provide it again."""
    for place in places:
        if place.kind == "escapes" and b"rovide" in place.at.file.data:
            return f"{name} is used at {place.at.place}, which may provide it again"
    return None
