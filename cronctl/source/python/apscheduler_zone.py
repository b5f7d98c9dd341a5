"""Which of APScheduler's schedulers a call is made on, and the zone that it has."""

import re
from collections.abc import Iterator

from cronctl.source.python import settings
from cronctl.source.python.arguments import arguments_of
from cronctl.source.python.attributes import library_of
from cronctl.source.python.drafts import Text
from cronctl.source.python.modules import Module, Project
from cronctl.source.python.sites import Call
from cronctl.source.python.syntax import above, call_of, function_around, name_of, part, reference, text
from cronctl.source.python.uses import calls
from cronctl.source.python.values import Arguments, Definition, Expr, Made, Table, Unknown, options
from cronctl.source.python.zones import agreed, zone_name

LIBRARIES = ("apscheduler.", "flask_apscheduler.")
CONFIGURES = re.compile(rb"\.configure\(|\.timezone *=")
SCHEDULERS = [
    f"{kind}Scheduler" for kind in ("AsyncIO", "Background", "Blocking", "Gevent", "Qt", "Tornado", "Twisted")
]


def schedulers(receiver: Expr | None) -> list[Made]:
    choices = [choice for choice in options(receiver.value) if choice is not None] if receiver else []
    made = [choice for choice in choices if isinstance(choice, Made) and library_of(choice).startswith(LIBRARIES)]
    return made if len(made) == len(choices) else []


def made_at(call: Call) -> Expr | None:
    """Where the scheduler that is called is made, if that is known."""
    places = {made.at.module.frame.at(made.at.node) for made in schedulers(call.receiver)}
    return places.pop() if len(places) == 1 else None


def scheduler_zone(call: Call) -> Text:
    """The zone of the scheduler that is called or, where that cannot be told, of all the project's schedulers."""
    project = call.at.module.project
    instances = schedulers(call.receiver)
    configured = [
        (at, zone)
        for at, zone, receivers in project.once(_configured_zones, project)
        if not receivers or not instances or any(made.at == other.at for made in receivers for other in instances)
    ]
    if not configured:
        return _first_zone(call, instances)
    zone = agreed(((at.module.path, zone) for at, zone in configured), call.at)
    late = next((at for at, _ in configured if _may_be_later(at, call.site)), None)
    if late and zone != _first_zone(call, instances):
        return Unknown(f"it may be added before {late.place} sets the scheduler's zone")
    return zone


def _may_be_later(configuration: Expr, site: Expr) -> bool:
    """A job keeps the zone that the scheduler had when it was added, and a decorator adds it on import."""
    if configuration.node.type != "attribute":
        return False
    configures, adds = function_around(configuration.node), function_around(site.node)
    if configuration.module is site.module:
        callers = [name for name in site.module.mentions(name_of(adds)) if call_of(name)] if adds else []
        starts = [node.start_byte for node in (site.node, *callers) if function_around(node) == configures]
        if starts:
            return min(starts) < configuration.node.start_byte
    return configures is not None and adds is None


def _first_zone(call: Call, instances: list[Made]) -> Text:
    project = call.at.module.project
    if instances and all(made.maker.startswith("apscheduler.") for made in instances):
        return agreed(((call.at.module.path, _zone_given(made.arguments, made.at)) for made in instances), call.at)
    if instances and not instances[0].maker:
        return _subclass_zone(instances[0])
    if made_anywhere := project.once(_constructed_zones, project):
        return agreed(made_anywhere, call.at)
    return None if instances or call.callee is None else Unknown("its scheduler is made outside the project")


def _subclass_zone(instance: Made) -> Text:
    kind = instance.callee
    if isinstance(kind, Definition) and "timezone" in text(kind.at.node):
        return instance.at.unknown("may set a zone of its own")
    return _zone_given(instance.arguments, instance.at)


def _zone_given(arguments: Arguments, at: Expr) -> Text:
    config = arguments.get("gconfig", 0)
    prefix = arguments.get("prefix") if arguments.find("prefix") else "apscheduler."
    in_config = config.get(f"{prefix or ''}timezone") if isinstance(config, Table) else config
    return zone_name(arguments.get("timezone") or in_config, at)


def _constructed_zones(project: Project) -> list[tuple[str, Text]]:
    made = [instance for name in SCHEDULERS for call in calls(project, name) for instance in schedulers(call)]
    return [(instance.at.module.path, _zone_given(instance.arguments, instance.at)) for instance in made]


def _configured_zones(project: Project) -> list[tuple[Expr, Text, list[Made]]]:
    """The zones that are set after construction, each with the schedulers that it is known to be for."""
    found: list[tuple[Expr, Text, list[Made]]] = []
    for path in project.holding("chedule"):
        for receiver, zone in _configurations(project.module(path)) if CONFIGURES.search(project.sources[path]) else ():
            if (instances := schedulers(receiver)) or "sched" in text(receiver.node).lower():
                found.append((receiver.at(above(receiver.node)), zone, instances))
    for name, value in settings.given(project, "SCHEDULER_TIMEZONE") if project.holding("flask_apscheduler") else ():
        found.append((name, zone_name(value.value, value), []))
    return found


def _configurations(module: Module) -> Iterator[tuple[Expr, Text]]:
    for name in (*module.mentions("configure"), *module.mentions("timezone")):
        target = module.frame.at(reference(name))
        if target.node.type != "attribute":
            continue
        if text(name) == "configure" and (call := call_of(target.node)):
            # `configure` starts afresh: without a zone, the constructor's is lost.
            yield target.part("object"), _zone_given(arguments_of(target.at(call)), target.at(call))
        elif (value := settings.value_given(target.at(name))) and text(part(target.node, "object")) != "self":
            yield target.part("object"), zone_name(value.value, value)
