"""The zone of a Celery application, which is seldom set where its schedule is."""

import re
from dataclasses import replace

from cronctl.source.python.declarations import ScheduleSpec
from cronctl.source.python.frameworks.celery.configuration import configurations
from cronctl.source.python.lang.django import django_setting
from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.settings import setting_reference, settings_named, value_given
from cronctl.source.python.lang.syntax import (
    assignment_target,
    call_taking,
    children,
    enclosing,
    enclosing_scope,
    field,
    first_child,
    name_of,
    parent,
    text,
)
from cronctl.source.python.lang.values import (
    CallResult,
    Expr,
    ExternalName,
    Text,
    as_bool,
    as_unknown,
    mentions,
)
from cronctl.source.python.zones import ZoneSetting, agreed_zone, zone_name
from cronctl.source.spec import Unknown, UnknownKind

# `timezone` is a common word. It is Celery's beside one of its other settings, or on something named after it.
OTHER_SETTINGS = re.compile(
    r"\b(?:accept_content|beat_schedule|broker_url|enable_utc|result_backend|task_routes|task_serializer)\b"
)
CONFIGURATION_NAME = re.compile(r"(?i)celery\w*(?:\.\w+)?$|\bconf(?:\.update)?$")  # Celery, app.conf, conf.update
MAY_CONFIGURE = re.compile(rb"elery|\.conf\b(?! import)|" + OTHER_SETTINGS.pattern.encode())
FROM_DJANGO_SETTINGS = re.compile(rb"config_from_object\([^,)]*settings[\"']?\s*[,)]")


def with_app_zone(schedule: ScheduleSpec, at: Expr) -> ScheduleSpec:
    if schedule.dialect != "celery" or schedule.timezone:
        return schedule
    return replace(schedule, timezone=_app_zone(at.at(enclosing(at.node, "expression_statement") or at.node)))


@memoized
def _app_zone(at: Expr) -> Text:
    program, app = at.program, _app_of(at)
    settings = []
    for value in _values_of(program, "timezone"):
        if not app or _app_of(value) in (None, app):
            settings.append((value.module.path, zone_name(value.value, value)))
    zone = agreed_zone(settings or _zones_in_objects(program), at)
    if zone:
        return zone
    sources = (program.files.sources[path] for path in program.files.containing("config_from_object"))
    if any(map(FROM_DJANGO_SETTINGS.search, sources)) and program.contains("django"):
        return zone_name(django_setting("TIME_ZONE", at), at)
    if program.contains("config_from_envvar"):
        return Unknown(
            UnknownKind.EXTERNAL, "Celery's settings come from the module that an environment variable names"
        )
    return agreed_zone([(value.module.path, _fallback_zone(value)) for value in _values_of(program, "enable_utc")], at)


@memoized
def _app_of(at: Expr) -> Expr | None:
    """The `Celery(...)` that is the `app` of a statement such as `app.conf.timezone = ...`."""
    node = enclosing(at.node, "expression_statement") or at.node
    while node.type in ("assignment", "attribute", "call", "expression_statement", "subscript"):
        node = first_child(node)
    if node.type != "identifier":
        return None
    app = at.root.at(node).value
    if isinstance(app, CallResult) and app.made_by == "celery.Celery":
        return app.at
    return None


def _fallback_zone(enable_utc: Expr) -> Text:
    is_utc = as_bool(enable_utc.value)
    if is_utc is None:
        return as_unknown(enable_utc.value, enable_utc)
    if is_utc:
        return None
    return Unknown(UnknownKind.EXTERNAL, "`enable_utc` is off and no zone is set, so it runs in the host's zone")


def _zones_in_objects(program: PythonProgram) -> list[ZoneSetting]:
    """The zones in the objects that an app is configured from, where nothing about them says that they are Celery's."""
    zones = []
    for configuration in configurations(program):
        at = configuration.at
        if configuration.is_django:  # whichever module holds them, CELERY_TIMEZONE and TIME_ZONE are read by name
            continue
        for name in ("timezone", "TIME_ZONE", f"{configuration.namespace}_TIMEZONE"):
            zones += [(at.module.path, zone_name(value, at)) for value in configuration.held(name)]
    return zones


@memoized
def _values_of(program: PythonProgram, setting: str) -> list[Expr]:
    """Every value that the project gives to a setting, as `timezone` or as `CELERY_TIMEZONE`."""
    files, capitals = program.files, f"CELERY_{setting.upper()}"
    prefixed = [value for _, value in settings_named(program, capitals)]
    is_set = re.compile(rf"""{setting}["']?]?\s*[=:]""".encode())
    paths = [path for path in files.containing(setting) if is_set.search(files.sources[path])]
    paths = [path for path in paths if "celery" in path or MAY_CONFIGURE.search(files.sources[path])]
    values = list(prefixed)
    for mention in mentions(program, setting, within=paths):
        value = value_given(mention)
        # `timezone=config["CELERY_TIMEZONE"]` only passes on a setting that is read where it is set.
        if value and _is_celerys(mention) and not (prefixed and capitals in value.text):
            values.append(value)
    return values


def _is_celerys(setting: Expr) -> bool:
    reference = setting_reference(setting)
    if reference.node != setting.node:  # app.conf.timezone = ...
        owner = reference.children()[0]
        return CONFIGURATION_NAME.search(owner.text) is not None or owner.value == ExternalName("celery.Celery().conf")
    if setting.parent.node.type in ("keyword_argument", "pair"):
        return _is_among_celerys_options(setting.parent)
    scope = enclosing_scope(setting.node)
    if scope.type == "module":  # celeryconfig.py
        title = setting.module.path
    elif scope.type == "class_definition":  # class CeleryConfig
        title = name_of(scope)
    else:
        return False
    names = " ".join(text(statement).partition("=")[0] for statement in children(field(scope, "body")))
    return "celery" in title.lower() or OTHER_SETTINGS.search(names) is not None


def _is_among_celerys_options(option: Expr) -> bool:
    """For a keyword of a call, or a pair of a dict."""
    group = parent(option.node)
    keys = " ".join(text(first_child(other)) for other in children(group) if other.type == option.node.type)
    if OTHER_SETTINGS.search(keys):  # {"broker_url": ..., "timezone": ...}
        return True
    call = call_taking(group)
    if option.node.type == "keyword_argument":
        call = parent(group)
    owner = (call or parent(group)).children[0]  # what is called, or the variable or key that is given the dict
    if CONFIGURATION_NAME.search(text(owner).strip("\"'")):  # conf.update(timezone=...), CELERY = {"timezone": ...}
        return True
    variable = text(assignment_target(call or group))  # options = {"timezone": ...}; conf.update(**options)
    passed_on = rf"conf\.update\(\**{re.escape(variable)}\)".encode()
    return bool(variable) and re.search(passed_on, option.module.source) is not None
