"""The jobs that calls declare: one for each site, or for each caller and loop entry that leads to it."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from cronctl.jobs import PassedOver
from cronctl.source.spec import JobSpec, Unknown, unlisted_timer
from cronctl.source.typescript.lang.calls import Expansion, Tracer, class_behind
from cronctl.source.typescript.lang.classes import declares, member_holding
from cronctl.source.typescript.lang.conditions import branches_around
from cronctl.source.typescript.lang.evaluation import Evaluator
from cronctl.source.typescript.lang.references import references
from cronctl.source.typescript.lang.syntax import CLASSES, FUNCTIONS, name_of, text
from cronctl.source.typescript.lang.values import Declaration, Expression, Frames, Value
from cronctl.source.typescript.nest.boot import runs_at_boot
from cronctl.source.typescript.nest.registration import Registry, Verdict
from cronctl.source.typescript.nest.starts import on_condition, with_own_scheduler
from cronctl.source.typescript.options import JobOptions, is_date, job_spec, schedule_of
from cronctl.source.typescript.registries.declared import DeclaredSite
from cronctl.source.typescript.registries.naming import defined_name, telling_name
from cronctl.source.typescript.registries.work import handed_work
from cronctl.source.typescript.sites import Site, Slot


def call_jobs(registry: Registry, sites: list[Site], declared: Collection[str]) -> Iterator[JobSpec | PassedOver]:
    """`declared` has the names in cronctl.yaml, whose own code is no job."""
    found: dict[object, tuple[JobSpec, Expansion]] = {}
    declared_places = set()
    for site in sites:
        if _is_inside(site.call, declared):
            continue
        for expansion in _expansions(site):
            place = expansion.place.node.id
            if isinstance(site, DeclaredSite):
                declared_places.add(place)
            elif place in declared_places:
                continue
            if site.is_registry and _is_unlisted(site, expansion):
                if not _is_unused(site.evaluator, expansion.needs) and not _is_beside(site.call, declared):
                    yield unlisted_timer(expansion.place.place, _symbol(expansion.place))
                continue
            spec = _spec(registry, site, expansion)
            # A helper that passes `repeat` on is met twice: at its own call, and at the library's.
            name = spec.name if isinstance(spec.name, str) else spec.symbol
            schedule = None if isinstance(spec.schedule, Unknown) else spec.schedule
            found.setdefault((place, name, schedule), (spec, expansion))
    yield from _told_apart(registry.evaluator, list(found.values()))


def _expansions(site: Site) -> list[Expansion]:
    evaluator = site.evaluator
    callback = site.slots.get("handler", Slot(None))
    work = handed_work(evaluator, callback.at) if callback.at and not callback.key else None

    def read(frames: Frames) -> JobOptions:
        options = site.options(frames)
        if work:
            options["handler"] = evaluator.resolve(work._replace(frames=frames))
        return options

    expansions = Tracer(evaluator, site.call, read, _identity).expand()
    return [each for each in expansions if not _is_no_job(site, each)]


def _identity(options: JobOptions) -> tuple[Value, ...]:
    """What tells one job from another."""
    handler = options.get("handler")
    if not (isinstance(handler, Unknown) and handler.needs):  # `service.tidy.bind(service)` is as known as it gets
        handler = None
    return schedule_of(options), options.get("name"), options.get("lane"), handler


def _is_no_job(site: Site, expansion: Expansion) -> bool:
    """It runs once, it is a definition without a schedule, or it only checks a pattern."""
    schedule = schedule_of(expansion.values)
    if is_date(schedule) or (schedule is None and expansion.is_followed):
        return True
    if isinstance(schedule, Declaration) and schedule.node.type in FUNCTIONS:  # on(topic, start, stop), an overload
        return True
    return _is_stopped_by_its_caller(site.call) or _is_stopped_by_its_caller(expansion.call)


def _is_stopped_by_its_caller(call: Expression) -> bool:
    """`const probe = new Cron(text, run); probe.stop();`, or `const stop = beat(...)` and `finally { stop() }`."""
    declarator = call.node.parent
    variable = call.file.binding_of(declarator) if declarator and declarator.type == "variable_declarator" else None
    if variable is None or variable.is_top_level:
        return False
    name = re.escape(variable.name)
    stops = re.compile(rf"(?:{name}(?:\.(?:stop|cancel|destroy))?\(\)|clear\w+\({name}\));?")
    following = declarator and declarator.parent and declarator.parent.next_named_sibling
    if stops.fullmatch(text(following)):
        return True
    return any(stops.search(text(keyword.parent)) for keyword in call.file.occurrences("finally", variable.scope))


def _is_inside(call: Expression, declared: Collection[str]) -> bool:
    names = {name.rpartition(".")[2] for name in declared}
    return bool(names) and any(name_of(outer) in names for outer in call.file.ancestors(call.node))


def _is_beside(timer: Expression, declared: Collection[str]) -> bool:
    """Its class has the method that cronctl.yaml declares."""
    cls = timer.file.enclosing(timer.node, CLASSES)
    return cls is not None and any(declares(cls, name.rpartition(".")[2]) for name in declared)


def _is_unlisted(site: Site, expansion: Expansion) -> bool:
    handler = expansion.values.get("handler")
    return not expansion.is_followed or (isinstance(handler, Unknown) and handler.needs is not None)


def _is_unused(evaluator: Evaluator, helper: Expression | None) -> bool:
    binding = helper.file.binding_of(helper.node) if helper else None
    return binding is not None and next(references(evaluator, binding), None) is None


def _told_apart(evaluator: Evaluator, jobs: list[tuple[JobSpec, Expansion]]) -> Iterator[JobSpec]:
    """Nameless jobs that would all be listed under one function get a name from what is around each."""
    namesakes = Counter((spec.file, spec.symbol) for spec, _ in jobs if spec.name is None)
    for spec, expansion in jobs:
        name = None
        if spec.name is None and expansion.is_followed:
            name = defined_name(evaluator, expansion.place)
        if spec.name is None and not name and namesakes[spec.file, spec.symbol] > 1:
            name = telling_name(evaluator, expansion.place, expansion.values.get("handler"))
        yield replace(spec, name=name, runs_as=spec.runs_as or ()) if name else spec


def _spec(registry: Registry, site: Site, expansion: Expansion) -> JobSpec:
    spec = job_spec(expansion.values, expansion.place.place, site.via, site.scheduler)
    verdict = _verdict(registry, site, expansion)
    key_space = site.key_space(spec, expansion.values)
    home = verdict.application or _straight_line(expansion.call)
    is_top_level = not expansion.call.file.enclosing(expansion.call.node, {*FUNCTIONS, *CLASSES})
    spec = replace(
        spec,
        dialect=site.dialect(),
        symbol=_symbol(expansion.place if expansion.place.node.type in CLASSES else expansion.call),
        stands_for_many=_stands_for_many(spec),
        runs_as=site.runs_as(spec),
        registered=verdict.registered or None,  # other code may make the call, so it is never proved dead
        why_unregistered=verdict.why,
        registers_on_import=is_top_level and expansion.is_certain and not site.why_not_started(),
        key_space=f"{key_space} of {home}" if key_space and home else None,
    )
    spec = with_own_scheduler(site.checked(spec, expansion.values), verdict, registry.program)
    return on_condition(spec, verdict.condition)


def _straight_line(call: Expression) -> str | None:
    """Calls that one function makes without a branch are all made, whoever calls it."""
    if branches_around(call):
        return None
    function = call.file.enclosing(call.node, FUNCTIONS)
    if function is None:
        return call.file.path
    return str(call._replace(node=function).place)


def _stands_for_many(spec: JobSpec) -> bool:
    """Its schedule is a parameter or an entry, and the callers or the list were not found. An injected class is one."""
    needs = spec.schedule.needs if isinstance(spec.schedule, Unknown) else None
    return needs is not None and class_behind(needs) is None


def _verdict(registry: Registry, site: Site, expansion: Expansion) -> Verdict:
    if not expansion.is_certain:
        return Verdict(None, "its list holds it only on a condition")
    verdict = runs_at_boot(registry, expansion.call)
    why = site.why_not_started()
    if why:
        return verdict._replace(registered=None, why=why)
    return verdict


def _symbol(call: Expression) -> str:
    """`Class::method`, else the outermost function or variable that holds the call, else its file."""
    if call.node.type in CLASSES:
        return name_of(call.node)
    in_class = member_holding(call.file, call.node)
    if in_class:
        cls, member = in_class
        return f"{name_of(cls)}::{name_of(member)}"
    for outer in reversed(call.file.ancestors(call.node)):
        if outer.type in (*FUNCTIONS, "variable_declarator") and name_of(outer).isidentifier():
            return name_of(outer)
    return posixpath.basename(call.file.path)
