"""A project's Celery applications, and the objects that they take their settings from."""

import re
from typing import NamedTuple

from cronctl.source.python.lang.arguments import arguments_of, dict_from
from cronctl.source.python.lang.classes import inherited_values, library_class
from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.names import defined_in, import_module, module_attribute, module_code
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.references import calls_of
from cronctl.source.python.lang.values import (
    CallResult,
    Definition,
    DictValue,
    Expr,
    ExternalName,
    ModuleValue,
    Text,
    Value,
    as_text,
)

# The calls that take a configuration object, with the keyword and position of that argument.
CONFIGURING_CALLS = {"config_from_object": ("obj", 0), "add_defaults": ("fun", 0), "Celery": ("config_source", None)}
DJANGO_SETTINGS = ("django.conf:settings", "django.conf.settings", ExternalName("django.conf.settings"))
DEFAULT_SETTINGS_MODULE = re.compile(rb"""DJANGO_SETTINGS_MODULE["']\]?\s*[,=]\s*["']([\w.]+)["']""")
APP_SUBCLASS = re.compile(rb"class (\w+)\((?:celery\.)?Celery\)")


class Configuration(NamedTuple):
    """One `app.config_from_object(...)`."""

    at: Expr
    holder: Value  # the module, class or dict that has the settings
    namespace: Text
    is_django: bool

    @property
    def is_known(self) -> bool:
        return isinstance(self.holder, ModuleValue | Definition | DictValue)

    def held(self, name: str) -> list[Value]:
        if isinstance(self.holder, DictValue) and name in self.holder.by_key:
            return [self.holder.get(name)]
        if isinstance(self.holder, Definition):
            return inherited_values(self.holder, name)
        root = module_code(self.holder, self.at)
        if root:
            return defined_in(root, name)
        return []


@memoized
def apps(program: PythonProgram) -> list[CallResult]:
    """Each `Celery(...)`, and each instance of the project's own subclass."""
    files = program.files
    subclasses = [name for path in files.containing("Celery)") for name in APP_SUBCLASS.findall(files.sources[path])]
    found = []
    for name in ("Celery", *(name.decode() for name in subclasses)):
        for call in calls_of(program, name, files.containing(f"{name}(")):
            made = call.value
            if isinstance(made, CallResult) and re.fullmatch(r"celery\..*Celery", library_class(made)):
                found.append(made)
    return list({made.at.location: made for made in found}.values())


@memoized
def configurations(program: PythonProgram) -> list[Configuration]:
    found = []
    for method, (keyword, position) in CONFIGURING_CALLS.items():
        telling_word = keyword if position is None else method
        for call in calls_of(program, method, program.files.containing(telling_word)):
            arguments = arguments_of(call)
            given = arguments.get(keyword, position)
            if given is None:
                continue
            is_django = given in DJANGO_SETTINGS
            holder = _default_django_settings(call) if is_django else _configuration_object(given, call)
            namespace = as_text(arguments.get("namespace", 3), call) or _constructors_namespace(call)
            found.append(Configuration(call, holder, namespace, is_django))
    return found


@memoized
def updates(program: PythonProgram) -> list[tuple[Expr, DictValue]]:
    """Each `app.conf.update(...)`, with what it sets."""
    calls = calls_of(program, "update", program.files.containing("conf.update("))
    return [(call, dict_from(arguments_of(call), call)) for call in calls if is_conf(call.field("function"))]


def keyword_settings(program: PythonProgram) -> list[tuple[Expr, DictValue]]:
    """Each `Celery(...)` and `app.conf.update(...)`, with what it sets."""
    return [(app.at, app.arguments.keywords) for app in apps(program)] + updates(program)


def is_conf(attribute: Expr) -> bool:
    """For `app.conf.name` and `app.conf["name"]`."""
    owner = attribute.children()[0]
    return owner.text.endswith(".conf") or owner.value == ExternalName("celery.Celery().conf")


def in_same_application(first: Expr, second: Expr) -> bool:
    """One repository may hold several, each with a manifest of its own."""
    application_of = first.program.files.application_of
    return application_of(first.module.path) == application_of(second.module.path)


def _constructors_namespace(call: Expr) -> Text:
    for app in apps(call.program):
        if app.at.module is call.module:
            return as_text(app.arguments.get("namespace"), app.at)
    return None


def _default_django_settings(call: Expr) -> Value:
    """The module that DJANGO_SETTINGS_MODULE names where the environment does not: here, or else project-wide."""
    files = call.program.files
    others = [path for path in files.containing("DJANGO_SETTINGS_MODULE") if path != call.module.path]
    for paths in ([call.module.path], others):
        modules = set()
        for path in paths:
            for name in DEFAULT_SETTINGS_MODULE.findall(files.sources[path]):
                if files.application_of(path) == files.application_of(call.module.path):
                    modules.add(import_module(name.decode(), call))
        if len(modules) == 1:
            return modules.pop()
    return None


def _configuration_object(given: Value, at: Expr) -> Value:
    if isinstance(given, CallResult):  # Config()
        return given.callee
    if not isinstance(given, str):
        return given
    path = given.replace(":", ".")
    whole = import_module(path, at)
    if isinstance(whole, ModuleValue):  # "shop.config"
        return whole
    module_name, _, name = path.rpartition(".")
    module = import_module(module_name, at)
    if isinstance(module, ModuleValue):  # "shop.config:Production"
        return module_attribute(module, name, at)
    return None
