"""The zone of a Celery application, which is seldom set where its schedule is."""

import re
from collections.abc import Iterator
from dataclasses import replace

from cronctl.source.python import settings
from cronctl.source.python.arguments import arguments_of
from cronctl.source.python.attributes import lineage
from cronctl.source.python.django import django_setting
from cronctl.source.python.drafts import Text, When
from cronctl.source.python.flow import truth
from cronctl.source.python.modules import Project
from cronctl.source.python.names import defined_in, member
from cronctl.source.python.syntax import above, ancestors, assigned_to, call_given, name_of, part, parts, scope, text
from cronctl.source.python.uses import calls
from cronctl.source.python.values import (
    Definition,
    Expr,
    External,
    Made,
    Package,
    Table,
    Unknown,
    Value,
    as_text,
    as_unknown,
)
from cronctl.source.python.zones import agreed, zone_name

# `timezone` is a common word. It is Celery's beside one of its other settings, or on something named after it.
NEIGHBOURS = re.compile(
    r"\b(?:accept_content|beat_schedule|broker_url|enable_utc|result_backend|task_routes|task_serializer)\b"
)
OWNERS = re.compile(r"(?i)celery\w*(?:\.\w+)?$|\bconf(?:\.update)?$")
NEARBY = re.compile(rb"elery|\.conf\b(?! import)|" + NEIGHBOURS.pattern.encode())
CONFIGURED_BY = {"config_from_object": ("obj", 0), "add_defaults": ("fun", 0), "Celery": ("config_source", None)}
FROM_SETTINGS = re.compile(rb"config_from_object\([^,)]*settings[\"']?\s*[,)]")


def in_app_zone(when: When, at: Expr) -> When:
    return replace(when, timezone=when.timezone or _zone(at))


def _zone(at: Expr) -> Text:
    project = at.module.project
    zones, utc_switches = project.once(_settings, project)
    app = _app_of(at) if zones else None
    own = [(value.module.path, zone) for value, zone in zones if not app or _app_of(value) in (None, app)]
    if zone := agreed(own or project.once(_zones_of_objects, project), at):
        return zone
    if project.once(_reads_django_settings, project):
        return zone_name(django_setting("TIME_ZONE", at), at)
    if project.holding("config_from_envvar"):
        return Unknown("Celery's settings come from the module that an environment variable names")
    return agreed(utc_switches, at)


def _app_of(at: Expr) -> Expr | None:
    """The `Celery(...)` that is the `app` of a statement such as `app.conf.timezone = ...`."""
    node = next((outer for outer in ancestors(at.node) if outer.type == "expression_statement"), at.node)
    while node.type in ("assignment", "attribute", "call", "expression_statement", "subscript"):
        node = parts(node)[0]
    app = at.module.frame.at(node).value if node.type == "identifier" else None
    return app.at if isinstance(app, Made) and app.maker == "celery.Celery" else None


def _zones_of_objects(project: Project) -> list[tuple[str, Text]]:
    """The zones in the objects that an app is configured from, where nothing about them says that they are Celery's."""
    zones = []
    for method, (keyword, position) in CONFIGURED_BY.items():
        for call in calls(project, method, tuple(project.holding(keyword if position is None else method))):
            arguments = arguments_of(call)
            config = _config_object(arguments.get(keyword, position), call)
            for name in ("timezone", "TIME_ZONE", f"{as_text(arguments.get('namespace', 3), call)}_TIMEZONE"):
                zones += [(call.module.path, zone_name(value, call)) for value in _held(config, name, call)]
    return zones


def _config_object(given: Value, at: Expr) -> Value:
    """A string is the path of a module, or of something in one."""
    if not isinstance(given, str):
        return given.callee if isinstance(given, Made) else given
    path = given.replace(":", ".")
    if isinstance(whole := at.module.project.imported(path, at.module), Package):
        return whole
    module, _, name = path.rpartition(".")
    return (
        member(home, name, at) if isinstance(home := at.module.project.imported(module, at.module), Package) else None
    )


def _held(config: Value, name: str, at: Expr) -> list[Value]:
    if isinstance(config, Table):
        return [config.get(name)] if name in config.by_key else []
    if isinstance(config, Package) and (module := at.module.project.body(config)):
        return defined_in(module.frame.at(module.root), name)
    bases = lineage(config) if isinstance(config, Definition) else []
    return next(filter(None, (defined_in(base.at, name) for base in bases if isinstance(base, Definition))), [])


def _reads_django_settings(project: Project) -> bool:
    """Celery then falls back on TIME_ZONE."""
    sources = (project.sources[path] for path in project.holding("config_from_object"))
    return any(FROM_SETTINGS.search(source) for source in sources) and bool(project.holding("django"))


def _settings(project: Project) -> tuple[list[tuple[Expr, Text]], list[tuple[str, Text]]]:
    zones = [(value, zone_name(value.value, value)) for value in _values(project, "timezone")]
    return zones, [(value.module.path, _zone_without_one(value)) for value in _values(project, "enable_utc")]


def _zone_without_one(enable_utc: Expr) -> Text:
    if (is_utc := truth(enable_utc.value)) is None:
        return as_unknown(enable_utc.value, enable_utc)
    return None if is_utc else Unknown("`enable_utc` is off and no zone is set, so it runs in the host's zone")


def _values(project: Project, setting: str) -> list[Expr]:
    capitals = f"CELERY_{setting.upper()}"
    prefixed = [value for _, value in settings.given(project, capitals)]
    # `config["CELERY_TIMEZONE"]` only hands on a setting that is read where it is set.
    return prefixed + [value for value in _plain(project, setting) if not (prefixed and capitals in text(value.node))]


def _plain(project: Project, setting: str) -> Iterator[Expr]:
    written = re.compile(rf"""{setting}["']?]?\s*[=:]""".encode())
    for path in project.holding(setting):
        if written.search(source := project.sources[path]) and ("celery" in path or NEARBY.search(source)):
            for mention in project.mentions(setting, within=[path]):
                if (value := settings.value_given(mention)) and _is_celerys(mention):
                    yield value


def _is_celerys(mention: Expr) -> bool:
    holder, parent = settings.holder(mention).node, above(mention.node)
    if holder != mention.node:
        conf = mention.at(parts(holder)[0])
        return OWNERS.search(text(conf.node)) is not None or conf.value == External("celery.Celery().conf")
    if parent.type in ("keyword_argument", "pair"):
        group = above(parent)
        call = call_given(group) if parent.type == "pair" else above(group)
        owner = part(call, "function") if call else above(group).children[0]
        keys = " ".join(text(parts(sibling)[0]) for sibling in parts(group) if sibling.type == parent.type)
        variable = text(assigned_to(call or group))
        is_passed = variable and re.search(rf"conf\.update\(\**{re.escape(variable)}\)".encode(), mention.module.source)
        return bool(NEIGHBOURS.search(keys) or OWNERS.search(text(owner).strip("\"'")) or is_passed)
    home = scope(mention.node)
    if home.type not in ("module", "class_definition"):
        return False
    names = " ".join(text(statement).partition("=")[0] for statement in parts(part(home, "body")))
    title = name_of(home) if home.type == "class_definition" else mention.module.path
    return "celery" in title.lower() or NEIGHBOURS.search(names) is not None
