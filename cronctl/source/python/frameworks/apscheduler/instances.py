"""Which scheduler a call is made on, and the zone that it has."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cronctl.source.python.lang.arguments import arguments_of
from cronctl.source.python.lang.call_sites import CallSite
from cronctl.source.python.lang.classes import library_class
from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.references import calls_of
from cronctl.source.python.lang.settings import settings_named, value_given
from cronctl.source.python.lang.syntax import call_of, enclosing_function, is_field, name_of
from cronctl.source.python.lang.values import (
    Arguments,
    CallResult,
    Definition,
    DictValue,
    Expr,
    Text,
    file_root,
    non_null_alternatives,
)
from cronctl.source.python.zones import ZoneSetting, agreed_zone, zone_name
from cronctl.source.spec import Unknown, UnknownKind

PACKAGES = ("apscheduler.", "flask_apscheduler.")
SCHEDULER_KINDS = ("AsyncIO", "Background", "Blocking", "Gevent", "Qt", "Tornado", "Twisted")
MAY_CONFIGURE = re.compile(rb"\.configure\(|\.timezone *=")


class ZoneChange(NamedTuple):
    """A zone that is set after the scheduler is made."""

    at: Expr
    zone: Text
    instances: list[CallResult]  # empty where it is not known which scheduler it is for

    def may_apply_to(self, instances: list[CallResult]) -> bool:
        if not instances or not self.instances:
            return True
        return any(own.at == other.at for own in self.instances for other in instances)


def schedulers(expr: Expr | None) -> list[CallResult]:
    """The schedulers that it may be; none if it may also be something else."""
    if not expr:
        return []
    found = []
    for choice in non_null_alternatives(expr.value):
        if not isinstance(choice, CallResult) or not library_class(choice).startswith(PACKAGES):
            return []
        found.append(choice)
    return found


def instance_of(call: CallSite) -> Expr | None:
    """Where the scheduler that is called is made, if that is known."""
    places = {made.at.root.at(made.at.node) for made in schedulers(call.receiver)}
    if len(places) == 1:
        return places.pop()
    return None


def scheduler_zone(call: CallSite) -> Text:
    """The zone of the scheduler that is called or, where that cannot be told, of all the project's schedulers."""
    instances = schedulers(call.receiver)
    configurations = [found for found in _configurations(call.at.program) if found.may_apply_to(instances)]
    if not configurations:
        return _initial_zone(call, instances)
    zone = agreed_zone(((found.at.module.path, found.zone) for found in configurations), call.at)
    for found in configurations:
        if _may_come_after(found.at, call.site) and zone != _initial_zone(call, instances):
            return Unknown(UnknownKind.CHANGED, f"it may be added before {found.at.place} sets the scheduler's zone")
    return zone


def _may_come_after(configuration: Expr, job: Expr) -> bool:
    """A job keeps the zone that the scheduler had when it was added, and a decorator adds it on import."""
    if configuration.node.type != "attribute":  # Flask's setting, which applies from the start
        return False
    configuring_function, adding_function = enclosing_function(configuration.node), enclosing_function(job.node)
    if configuration.module is job.module:
        # The job, or a call of its function, may stand in the same function as the configuration.
        additions = [job.node]
        if adding_function:
            additions += filter(call_of, job.module.mentions(name_of(adding_function)))
        offsets = [node.start_byte for node in additions if enclosing_function(node) == configuring_function]
        if offsets:
            return min(offsets) < configuration.node.start_byte
    return configuring_function is not None and adding_function is None


def _initial_zone(call: CallSite, instances: list[CallResult]) -> Text:
    if instances and all(made.package == "apscheduler" for made in instances):
        return agreed_zone(((call.at.module.path, _zone_given(made.arguments, made.at)) for made in instances), call.at)
    if instances and isinstance(instances[0].callee, Definition):  # class Own(BackgroundScheduler)
        if "timezone" in instances[0].callee.at.text:
            return instances[0].at.unknown("may set a zone of its own")
        return _zone_given(instances[0].arguments, instances[0].at)
    constructed = _constructed_zones(call.at.program)
    if constructed:
        return agreed_zone(constructed, call.at)
    if instances or call.callee is None:  # Flask's own scheduler, or an item of its JOBS
        return None
    return Unknown(UnknownKind.EXTERNAL, "its scheduler is made outside the project")


def _zone_given(arguments: Arguments, at: Expr) -> Text:
    """`timezone="UTC"`, or `{"apscheduler.timezone": "UTC"}` as the first argument."""
    from_config = arguments.get("gconfig", 0)
    if isinstance(from_config, DictValue):
        prefix = arguments.get("prefix") if arguments.find("prefix") else "apscheduler."
        from_config = from_config.get(f"{prefix or ''}timezone")
    return zone_name(arguments.get("timezone") or from_config, at)


@memoized
def _constructed_zones(program: PythonProgram) -> list[ZoneSetting]:
    calls = [call for kind in SCHEDULER_KINDS for call in calls_of(program, f"{kind}Scheduler")]
    return [(made.at.module.path, _zone_given(made.arguments, made.at)) for call in calls for made in schedulers(call)]


@memoized
def _configurations(program: PythonProgram) -> list[ZoneChange]:
    found = []
    for path in program.files.containing("chedule"):
        if not MAY_CONFIGURE.search(program.files.sources[path]):
            continue
        for attribute, zone in _zones_set(file_root(program, path)):
            owner = attribute.field("object")
            if schedulers(owner) or "sched" in owner.text.lower():
                found.append(ZoneChange(attribute, zone, schedulers(owner)))
    if program.contains("flask_apscheduler"):
        for mention, value in settings_named(program, "SCHEDULER_TIMEZONE"):
            found.append(ZoneChange(mention, zone_name(value.value, value), []))
    return found


def _zones_set(root: Expr) -> Iterator[tuple[Expr, Text]]:
    """Each `x.configure(...)` and `x.timezone = ...`. The first starts afresh, so the constructor's zone is lost."""
    for name in map(root.at, root.module.mentions("configure")):
        if is_field(name.node, "attribute", "attribute") and call_of(name.parent.node):
            call = name.parent.parent
            yield name.parent, _zone_given(arguments_of(call), call)
    for name in map(root.at, root.module.mentions("timezone")):
        value = value_given(name)
        if value and is_field(name.node, "attribute", "attribute") and name.parent.field("object").text != "self":
            yield name.parent, zone_name(value.value, value)
