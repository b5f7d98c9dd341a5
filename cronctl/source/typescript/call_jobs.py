"""The jobs that calls declare."""

from collections.abc import Iterator
from typing import Any

from cronctl.jobs import Job
from cronctl.source.typescript.engines import dialect_fields, with_zone
from cronctl.source.typescript.fields import is_date, job_fields
from cronctl.source.typescript.lang.calls import Expansion, Site, callers, expansions, looped_over
from cronctl.source.typescript.lang.conditions import branch_around, guard_before
from cronctl.source.typescript.lang.syntax import CLASSES, FUNCTIONS, children, excerpt, field, line, name_of, text
from cronctl.source.typescript.lang.values import Declaration, Expression
from cronctl.source.typescript.nest.module_graph import class_decorators
from cronctl.source.typescript.nest.registration import Discovery, Registry, Verdict

AT_BOOT = {"constructor", "onModuleInit", "onApplicationBootstrap"}
NAMELESS = "__default__"  # what Bull calls a job that is added without a name
MAX_HOPS = 3


def call_jobs(registry: Registry, sites: list[Site]) -> Iterator[Job]:
    seen = set()
    for site in sites:
        for expansion in expansions(registry.evaluator, site):
            job = _job(registry, site, expansion)
            # A helper that passes `repeat` on is met twice: at its own call, and at the engine's.
            identity = (expansion.place.node.id, job.name, job.cron, job.every_seconds)
            if identity not in seen and not is_date(expansion.values.get("schedule")):
                seen.add(identity)
                yield job


def _job(registry: Registry, site: Site, expansion: Expansion) -> Job:
    values, place, call, _ = expansion
    fields: dict[str, Any] = job_fields(with_zone(values), _symbol(call))
    if site.engine == "bullmq" or not fields.get("every_seconds"):
        fields |= dialect_fields(registry.program.packages, site.call.file.path, site.engine)

    verdict = _verdict(registry, site, expansion)
    is_key = (
        site.name_is_key and "name" not in fields["unread"] and verdict.application and "lane" not in fields["unread"]
    )
    space = f"queue {fields.get('lane')}" if site.engine == "bullmq" else "cron jobs" if site.engine else "intervals"
    return Job(
        **fields,
        runs_as=_runs_as(site, expansion, fields),
        file=place.file.path,
        line=line(place.node),
        via=site.via,
        registered=verdict.registered or None,
        why_unregistered=verdict.why,
        key_space=f"{space} of {verdict.application}" if is_key else None,
    )


def _verdict(registry: Registry, site: Site, expansion: Expansion) -> Verdict:
    if not expansion.is_certain:
        return Verdict(None, "its list holds it only on a condition")
    verdict = _runs_at_boot(registry, expansion.call)
    if site.engine == "cron" and not _may_be_started(site.call):
        return verdict._replace(registered=None, why="nothing in its file starts it, and `addCronJob` does not")
    return verdict


def _may_be_started(call: Expression) -> bool:
    """By `start: true`, by `.start()`, or by the constructor's fourth argument."""
    fourth = children(field(call.node, "arguments"))[3:4]
    return any(text(given) != "false" for given in fourth) or any(call.file.occurrences("start"))


def _runs_as(site: Site, expansion: Expansion, fields: dict[str, Any]) -> tuple[str, ...]:
    if site.engine == "bullmq" and expansion.values.get("name") is None:
        return (NAMELESS,) if site.via == "add" and "lane" in fields else ()
    return () if "name" in fields["unread"] else (fields["name"],)


def _symbol(at: Expression) -> str:
    """`Class::method`, else the function or variable that holds the call, else its file."""
    outers = at.file.ancestors(at.node)
    for index, outer in enumerate(outers):
        if outer.type == "class_body" and index:
            return f"{name_of(outers[index + 1])}::{name_of(outers[index - 1])}"
    named = [name_of(outer) for outer in outers if outer.type in FUNCTIONS or outer.type == "variable_declarator"]
    return next((name for name in named[::-1] if name.isidentifier()), at.file.path.rpartition("/")[2])


def _runs_at_boot(registry: Registry, call: Expression, hops: int = 0) -> Verdict:
    """A call registers its job if Nest makes it at boot, unconditionally. Any other may be made, and so is unknown."""
    branch = branch_around(call)
    # Calls after a guard keep their application, so that their names can clash. Branches may exclude each other.
    verdict = Verdict(None) if branch else _traced(registry, call, hops)
    if condition := branch or guard_before(call):
        return verdict._replace(registered=None, why=f"it is registered depending on {excerpt(condition)}")
    return verdict


def _traced(registry: Registry, call: Expression, hops: int) -> Verdict:
    unknown = Verdict(None, "it is registered when its code runs, which was not traced to boot")
    outers = call.file.ancestors(call.node)
    method = next((outer for outer in outers if outer.type == "method_definition"), None)
    for outer in outers[: outers.index(method)] if method else outers:
        if outer.type in FUNCTIONS and not looped_over(call._replace(node=outer)):
            return unknown
    cls = call.file.enclosing(call.node, CLASSES)
    if not method or not cls or hops > MAX_HOPS:
        return unknown
    if name_of(method) not in AT_BOOT:
        own = (at for at in callers(registry.evaluator, call._replace(node=method)) if at.file is call.file)
        verdicts = [_runs_at_boot(registry, at, hops + 1) for at in own]
        traced = [verdict for verdict in verdicts if verdict.registered or verdict.application]
        return max(traced, key=lambda verdict: bool(verdict.registered), default=unknown)
    if "Module" in class_decorators(cls) and (module := call.file.binding_of(cls)):
        is_loaded, application = registry.graph.loading(module)
        return Verdict(True, application=application) if is_loaded else unknown
    return registry.verdict(Declaration(call.file, cls), None, Discovery(name_of(method), skips_per_request=False))
