"""The modules that beat and a worker import as they start: the app's own, then its includes and what it discovers."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from cronctl.source.python.frameworks.celery.configuration import (
    Configuration,
    apps,
    configurations,
    keyword_settings,
    updates,
)
from cronctl.source.python.lang.arguments import arguments_of
from cronctl.source.python.lang.django import django_setting, package_of_app
from cronctl.source.python.lang.imports import Follow, Import, ImportGraph, resolve, source_of
from cronctl.source.python.lang.memo import memoized
from cronctl.source.python.lang.names import module_code
from cronctl.source.python.lang.program import PythonProgram
from cronctl.source.python.lang.references import calls_of
from cronctl.source.python.lang.settings import settings_named, value_given
from cronctl.source.python.lang.syntax import enclosing_function, is_conditional, precedes
from cronctl.source.python.lang.values import Expr, ListValue, Value, alternatives, mentions

INCLUDE_SETTINGS = ("include", "imports", "CELERY_INCLUDE", "CELERY_IMPORTS")
DJANGO_MAY_IMPORT = re.compile(
    r"(?:^|/)(?:apps|admin|models|urls|wagtail_hooks|cms_plugins|translation|rules)(?:/__init__)?\.py$|/templatetags/"
)
STARTS_CELERY = re.compile(r"celery|worker")  # make_celery.py, worker.py
COMMAND_FILE = re.compile(
    r"(?i)(?:.*/)?(?:.*\.(?:sh|ya?ml|conf|ini|service|toml|tpl|j2|tf)"
    r"|(?:Docker|Proc|Make|just)file.*|start[\w-]*|bin/[\w-]+)"
)
# celery -A shop.worker:app, ["celery", "--app", "shop"], --include=shop.mail,shop.bills
MODULE_OPTION = re.compile(rb"""(?<![\w-])(?:-A|--app|-I|--include)["']?(?:[\s=,"']|- )+([\w.,]+)""")
OPTION_FROM_VARIABLE = re.compile(rb"""(?<![\w-])(?:-A|--app|-I|--include)[\s=,"']+[\w.,]*[${]""")
STARTS_FROM_CODE = ("worker_main(", ".Worker(", ".Beat(", "app.start(", "celery.start(")


class CeleryStartup:
    """Every Celery application in the project counts, since any of them may have the worker."""

    def __init__(self, program: PythonProgram) -> None:
        self.program = program
        self.apps = apps(program)
        self._settings: list[Import] = []
        self._certain: list[Import] = []
        self._possible: list[Import] = []
        # Open means that it may import any module.
        has_unknown_settings = any(settings.unknown_keys for _, settings in updates(program))
        self._is_open = not self.apps or has_unknown_settings or program.contains("config_from_envvar")
        self._own = [Import(app.at.module.path) for app in self.apps]
        self._own += [found for app in self.apps for found in resolve(program, ".", app.at.module.path)]
        for configuration in configurations(program):
            self._read_configuration(configuration)
        if program.contains("DJANGO_SETTINGS_MODULE") or any(found.is_django for found in configurations(program)):
            self._read_django()
        self._read_includes()
        self._read_autodiscovery()

    def loads(self, path: str) -> bool | None:
        if self._certain_graph.reaches(path) or self._commands_graph.reaches(path):
            return True
        if self._is_open or self._possible_graph.reaches(path):
            return None
        if any(self._may_import(importer, path) for importer in self._possible_graph.dynamic_importers()):
            return None
        return False

    @cached_property
    def is_settled(self) -> bool:
        """Whether a module that is not seen to load is proved not to: the project says how Celery is started."""
        if not self._named or any(map(OPTION_FROM_VARIABLE.search, self._commands)):
            return False
        return not self.program.contains(*STARTS_FROM_CODE) and not self._possible_graph.dynamic_importers()

    def loads_with_app(self, path: str) -> bool | None:
        """Whether it is imported before the settings are first read, which is before any include."""
        if self._own_graph.reaches(path):
            return True
        if not self.apps or any(b"django.setup(" in app.at.module.source for app in self.apps):
            return None
        if ImportGraph(self.program, self._own + self._settings + self._entries, Follow.ALL_IMPORTS).reaches(path):
            return None
        return False

    def other_root(self, path: str, root: str) -> str | None:
        """The folder from which the application imports this file, where that is never `root`."""
        if not self.apps or self._certain_graph.uses_root(root) or self._possible_graph.uses_root(root):
            return None
        return max((other for other in self._certain_graph.roots() if path.startswith(other)), key=len, default=None)

    @cached_property
    def _own_graph(self) -> ImportGraph:
        return ImportGraph(self.program, self._own, Follow.TOP_LEVEL)

    @cached_property
    def _certain_graph(self) -> ImportGraph:
        return ImportGraph(self.program, self._own + self._settings + self._certain, Follow.TOP_LEVEL)

    @cached_property
    def _commands_graph(self) -> ImportGraph:
        """What every command that starts Celery loads."""
        return ImportGraph(self.program, self._named[0] if len(self._named) == 1 else (), Follow.TOP_LEVEL)

    @cached_property
    def _possible_graph(self) -> ImportGraph:
        start = self._own + self._settings + self._certain + self._possible + self._entries
        return ImportGraph(self.program, start, Follow.NAMES)

    @cached_property
    def _commands(self) -> list[bytes]:
        tree = self.program.files.tree
        contents = map(tree.read, filter(COMMAND_FILE.fullmatch, tree.sources()))
        return [content for content in contents if b"celery" in content]

    @cached_property
    def _named(self) -> list[frozenset[Import]]:
        """The files of each module that the project's commands give to `celery -A` or `-I`."""
        names = set()
        for content in self._commands:
            names.update(b",".join(MODULE_OPTION.findall(content)).decode().split(","))
        named = {frozenset(self._resolve_app(name, app.at)) for name in names for app in self.apps}
        return list(filter(None, named))

    @cached_property
    def _entries(self) -> list[Import]:
        """The other modules that `celery -A` may be given: those that are named, or else a guess."""
        program, files = self.program, self.program.files
        if self._named:
            return [found for named in self._named for found in named]
        guessed = [path for path in files.sources if STARTS_CELERY.search(posixpath.basename(path))]
        guessed = [path for path in guessed if not re.search(rb"\n@[\w.]*task\b", files.sources[path])]
        if any(enclosing_function(app.at.node) for app in self.apps):  # celery = make_celery(app), in any module
            guessed += [path for path in files.sources if re.search(rb"\n\w*celery\w* = ", source_of(program, path))]
        return [Import(path) for path in guessed]

    def _resolve_app(self, name: str, at: Expr) -> list[Import]:
        """`shop.worker`, or `shop.worker.app`."""
        return self._resolve(name, at) or self._resolve(name.rpartition(".")[0], at)

    def _resolve(self, name: str, at: Expr) -> list[Import]:
        if not name:
            return []
        return resolve(self.program, name, at.module.path)

    def _add(self, name: str, at: Expr, *, is_certain: bool) -> None:
        if is_certain:
            self._certain += self._resolve(name, at)
        else:
            self._possible += self._resolve(name, at)

    def _read_configuration(self, configuration: Configuration) -> None:
        at = configuration.at
        root = module_code(configuration.holder, at)
        if root:
            self._settings.append(Import(root.module.path))
        if not configuration.is_known and not configuration.is_django:
            self._is_open = True
        for setting in INCLUDE_SETTINGS:
            for value in configuration.held(setting):
                self._include(value, at)

    def _read_django(self) -> None:
        """Celery sets Django up, and runs its checks, which load the URLs and so the views."""
        for app in self.apps:
            for name in INCLUDE_SETTINGS[2:]:  # the environment may choose other settings
                for _, given in settings_named(self.program, name):
                    self._include(given.value, app.at, is_certain=False)
            for package, is_certain in self._django_apps(app.at):
                self._add(package, app.at, is_certain=is_certain)
                self._add(f"{package}.models", app.at, is_certain=is_certain)
        self._possible += map(Import, filter(DJANGO_MAY_IMPORT.search, self.program.files.sources))

    def _read_includes(self) -> None:
        """`Celery(include=[...])`, `app.conf.update(imports=[...])` and `app.conf.include = [...]`."""
        for setting in INCLUDE_SETTINGS:
            for at, settings in keyword_settings(self.program):
                if setting in settings.by_key:
                    self._include(settings.get(setting), at)
            for mention in mentions(self.program, setting, within=self.program.files.containing(f"conf.{setting}")):
                if mention.parent.text.endswith(f"conf.{setting}"):
                    value = value_given(mention)
                    self._include(value.value if value else mention.unknown(), mention)

    def _include(self, value: Value, at: Expr, *, is_certain: bool = True) -> None:
        for name, is_listed in _names(value, at):
            if name is None:
                self._is_open = True
            else:
                self._add(name, at, is_certain=is_certain and is_listed)

    def _read_autodiscovery(self) -> None:
        for call in calls_of(self.program, "autodiscover_tasks"):
            arguments = arguments_of(call)
            packages = arguments.find("packages", 0)
            related = arguments.get("related_name", 1) if arguments.find("related_name", 1) else "tasks"
            if not isinstance(related, str | None):
                self._is_open = True
                continue
            if packages is None or packages.value is None or packages.text.endswith("INSTALLED_APPS"):
                listed = self._django_apps(call)
                if any(name is None for name, _ in _names(django_setting("INSTALLED_APPS", call), call)):
                    self._discover_anywhere(related)
            else:
                listed = list(self._packages(packages, related))
            for package, is_certain in listed:
                if not self._resolve(package, call):  # Celery then tries the package above it
                    package = package.rpartition(".")[0]
                self._add(package, call, is_certain=is_certain)
                if related:
                    self._add(f"{package}.{related}", call, is_certain=is_certain)

    def _packages(self, packages: Expr, related: str | None) -> Iterator[tuple[str, bool]]:
        if packages.node.type == "lambda":
            packages = packages.field("body")
        for name, is_certain in dict.fromkeys(_names(packages.value, packages)):
            if name is not None:
                yield name, is_certain
            else:
                self._discover_anywhere(related)

    def _discover_anywhere(self, related: str | None) -> None:
        """For packages that are not known: any `tasks.py` may be found."""
        endings = (f"/{related}.py", f"/{related}/__init__.py")
        self._possible += [Import(path) for path in self.program.files.sources if f"/{path}".endswith(endings)]
        if not related:
            self._is_open = True

    def _django_apps(self, at: Expr) -> list[tuple[str, bool]]:
        """Those of the default settings are certain, and those of any other settings possible."""
        names: list[tuple[str | None, bool]] = []
        for configuration in configurations(self.program):
            values = configuration.held("INSTALLED_APPS")  # several, after `if DEBUG: INSTALLED_APPS += ...`
            certain = [self._certain_apps(choice, at) for value in values for choice in alternatives(value)]
            listed = [name for value in values for name, _ in _names(value, at)]
            names += [(name, all(name in apps for apps in certain)) for name in listed]
        names += [(name, False) for name, _ in _names(django_setting("INSTALLED_APPS", at), at)]
        return [(package_of_app(name), is_certain) for name, is_certain in names if name]

    def _certain_apps(self, value: Value, at: Expr) -> set[str | None]:
        """An `append` leaves those in the list itself certain. An `extend` may add another list under a condition."""
        if isinstance(value, ListValue) and not value.is_exact and not self.program.contains("APPS.extend("):
            value = ListValue(tuple(item for item in value.items if item.parent.node.type in ("list", "tuple")))
        return {name for name, is_certain in _names(value, at) if is_certain}

    def _may_import(self, importer: str, path: str) -> bool:
        """A package that imports all its modules, or code about tasks that works out what to import."""
        if path.startswith(posixpath.dirname(importer)) and importer.endswith("__init__.py"):
            return True
        return re.search(rb"(?i)celery|tasks", source_of(self.program, importer)) is not None


@memoized
def startup(program: PythonProgram) -> CeleryStartup:
    return CeleryStartup(program)


def runs_before(first: Expr, second: Expr) -> bool:
    """Whether that is known. Code that uses the app from another module runs after the app's own."""
    if first.module is second.module:
        return precedes(first.node, second.node) and not enclosing_function(first.node)
    return any(app.at.module is first.module for app in apps(first.program))


def _names(value: Value, at: Expr) -> Iterator[tuple[str | None, bool]]:
    """Each module's name, and whether it is sure to be listed. None stands for those that are not known."""
    choices = alternatives(value)
    is_certain = len(choices) == 1 and not is_conditional(at.node)
    for choice in choices:
        if isinstance(choice, str):
            yield choice, is_certain
        elif isinstance(choice, ListValue):
            for item in choice.items:
                for name, is_listed in _names(item.value, at):
                    yield name, is_certain and is_listed and choice.is_exact
            if choice.unknown_items:
                yield None, False
        elif choice is not None:
            yield None, False
