"""Huey's `periodic_task` and `db_periodic_task`."""

from dataclasses import replace

from cronctl.source.python import settings
from cronctl.source.python.crontabs import schedule_object
from cronctl.source.python.django import django_setting
from cronctl.source.python.drafts import Draft, Found, Text, When, seconds
from cronctl.source.python.flow import truth
from cronctl.source.python.modules import Project
from cronctl.source.python.sites import Call, declared_by
from cronctl.source.python.syntax import call_given, last_name, scope, text
from cronctl.source.python.values import Definition, Expr, Made, Unknown, as_text, as_unknown
from cronctl.source.python.zones import agreed, zone_name

LIBRARIES = ("huey.", "django_huey.")


def find(project: Project) -> list[Found]:
    if not project.holding("periodic_task") or not project.holding("huey"):
        return []
    return [found for name in ("periodic_task", "db_periodic_task") for found in declared_by(project, name, _read)]


def _read(call: Call) -> Draft | None:
    value, at = call.arguments.get("validate_datetime", 0), call.at
    when = schedule_object(value)
    if isinstance(call.callee, Definition) or not (when.dialect == "huey" if when else _is_hueys(call)):
        return None
    if isinstance(value, Definition):
        when = When("huey", unknown=Unknown("a function of the project decides when it runs"))
    when = when or When("huey", unknown=as_unknown(value, call.arguments.find("validate_datetime", 0) or at))
    return Draft(
        via=f"@{last_name(at.node)}",
        when=replace(when, timezone=_zone(call)),
        task=call.target,
        name=as_text(call.arguments.get("name"), at),
        timeout=seconds(call.arguments.get("timeout"), at),
        lane=as_text(call.arguments.get("queue"), at),
    )


def _is_hueys(call: Call) -> bool:
    if call.library_name:
        return call.library_name.startswith(LIBRARIES)
    is_decorator = call.target is not None and call.arguments.find("run_every") is None
    return call.receiver is not None and (is_decorator or "huey" in text(call.receiver.node).lower())


def _zone(call: Call) -> Text:
    """UTC, unless the instance has `utc=False`. Then it is the process's zone, which Django sets to TIME_ZONE."""
    instance, project = call.receiver.value if call.receiver else None, call.at.module.project
    if isinstance(instance, Made) and instance.maker.startswith("huey.") and not instance.arguments.keywords.doubt:
        given = settings.set_afterwards(instance).get("utc") or instance.arguments.find("utc", 3)
        return _zone_for(given) if given else None
    return agreed(project.once(_utc_settings, project), call.at)


def _utc_settings(project: Project) -> list[tuple[str, Text]]:
    near = [path for path in (*project.holding("huey"), *project.holding("HUEY")) if b"utc" in project.sources[path]]
    found = []
    for module in map(project.module, dict.fromkeys(near)):
        for mention in map(module.frame.at, module.mentions("utc")):
            call = call_given(mention.node.next_named_sibling or mention.node)
            is_setting = "huey" in last_name(call).lower() if call else scope(mention.node).type == "module"
            if (is_setting or mention.node.type == "string") and (value := settings.value_given(mention)):
                found.append((module.path, _zone_for(value)))
    return found


def _zone_for(utc: Expr) -> Text:
    if (is_utc := truth(utc.value)) is None:
        return as_unknown(utc.value, utc)
    if is_utc:
        return None
    zone = zone_name(django_setting("TIME_ZONE", utc), utc)
    return zone if isinstance(zone, str) else Unknown("Huey has `utc=False`, so it runs in the host's zone")
