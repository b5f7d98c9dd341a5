"""The jobs that calls declare: one for each site, or for each caller and loop entry that leads to it."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from cronctl.source.spec import JobSpec, Unknown
from cronctl.source.typescript.lang.calls import Expansion, expand
from cronctl.source.typescript.lang.classes import member_holding
from cronctl.source.typescript.lang.conditions import branches_around
from cronctl.source.typescript.lang.syntax import FUNCTIONS, name_of
from cronctl.source.typescript.lang.values import Expression, Value
from cronctl.source.typescript.nest.boot import runs_at_boot
from cronctl.source.typescript.nest.registration import Registry, Verdict
from cronctl.source.typescript.nest.starts import on_condition, with_own_scheduler
from cronctl.source.typescript.options import JobOptions, is_date, job_spec, schedule_of
from cronctl.source.typescript.sites import Site


def call_jobs(registry: Registry, sites: list[Site]) -> Iterator[JobSpec]:
    seen = set()
    for site in sites:
        for expansion in expand(site.evaluator, site.call, site.options, _identity):
            if is_date(expansion.values.get("schedule")):
                continue
            spec = _spec(registry, site, expansion)
            # A helper that passes `repeat` on is met twice: at its own call, and at the library's.
            name = spec.name if isinstance(spec.name, str) else spec.symbol
            schedule = None if isinstance(spec.schedule, Unknown) else spec.schedule
            key = (expansion.place.node.id, name, schedule)
            if key not in seen:
                seen.add(key)
                yield spec


def _identity(options: JobOptions) -> tuple[Value, ...]:
    """What tells one job from another."""
    return schedule_of(options), options.get("name"), options.get("lane")


def _spec(registry: Registry, site: Site, expansion: Expansion) -> JobSpec:
    spec = job_spec(expansion.values, expansion.place.place, site.via, site.scheduler)
    verdict = _verdict(registry, site, expansion)
    key_space = site.key_space(spec, expansion.values)
    home = verdict.application or _straight_line(expansion.call)
    spec = replace(
        spec,
        dialect=site.dialect(),
        symbol=_symbol(expansion.call),
        runs_as=site.runs_as(spec),
        registered=verdict.registered or None,  # other code may make the call, so it is never proved dead
        why_unregistered=verdict.why,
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
    in_class = member_holding(call.file, call.node)
    if in_class:
        cls, member = in_class
        return f"{name_of(cls)}::{name_of(member)}"
    for outer in reversed(call.file.ancestors(call.node)):
        if outer.type in (*FUNCTIONS, "variable_declarator") and name_of(outer).isidentifier():
            return name_of(outer)
    return posixpath.basename(call.file.path)
