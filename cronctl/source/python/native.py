"""cronctl's own `@job` and `@daily_pass`."""

from dataclasses import replace

from cronctl.source.python.drafts import Draft, Found, Text, cron_string, seconds
from cronctl.source.python.flow import truth
from cronctl.source.python.modules import Project
from cronctl.source.python.sites import Call, declared_by
from cronctl.source.python.syntax import is_conditional, scope
from cronctl.source.python.values import Expr, External, Member, Unknown, Value, as_text, as_unknown, plain
from cronctl.source.python.zones import zone_name

DECORATORS = ("job", "daily_pass")


def find(project: Project) -> list[Found]:
    if not project.holding("from cronctl") and not project.holding("import cronctl"):
        return []
    return [_placed(found) for name in DECORATORS for found in declared_by(project, name, _read)]


def _read(call: Call) -> Draft | None:
    library, _, name = call.library_name.rpartition(".")
    if library.partition(".")[0] != "cronctl" or name not in DECORATORS:
        return None
    get, at = call.arguments.get, call.at
    when = cron_string("cronctl", get("schedule", 0), at)
    return Draft(
        via=f"@{name}",
        when=replace(when, timezone=zone_name(get("timezone"), at) or "UTC"),
        task=call.target,
        name=as_text(get("name"), at),
        scope=scope_name(get("scope"), at),
        flag=flag_name(get("flag"), at),
        flag_value=get("flag"),
        timeout=seconds(get("timeout"), at),
        lane=as_text(get("lane"), at),
        takes_scope=True,
        takes_flag=True,
        spread=_spread(call),
    )


def _spread(call: Call) -> bool | Unknown:
    given = call.arguments.find("spread")
    if not given:
        return call.arguments.keywords.doubt or True
    return as_unknown(given.value, given) if (verdict := truth(given.value)) is None else verdict


def scope_name(value: Value, at: Expr) -> Text:
    if isinstance(value, External) and value.name.startswith("cronctl.") and ".Scope." in value.name:
        return value.name.partition(".Scope.")[2].removesuffix(".value").lower()
    return as_text(value, at)


def flag_name(value: Value, at: Expr) -> Text:
    return str(value.value) if isinstance(value, Member) and isinstance(plain(value), int) else as_text(value, at)


def _placed(found: Found) -> Found:
    """`cronctl run` imports every module that has a job, so only where it stands in its module leaves a doubt."""
    node = found.at.node
    if scope(node).type == "class_definition":
        found = found.amended(why_unregistered="it is a method, and runs if the application makes an instance")
    is_certain = scope(node).type == "module" and not is_conditional(node)
    return found.amended(registered=is_certain or None, key_space=None if is_conditional(node) else "cronctl")
