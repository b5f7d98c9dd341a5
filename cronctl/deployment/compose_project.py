"""Compose files to merged services: `include`, then `extends`, then each file over the one before."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from cronctl.deployment.compose_context import Context
from cronctl.deployment.compose_service import Service
from cronctl.deployment.env_file import EnvFile, EnvFiles
from cronctl.deployment.files import STDIN, Files, shown
from cronctl.deployment.interpolation import shell
from cronctl.deployment.nodes import Node
from cronctl.deployment.processes import Variables

DEFAULT_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
OVERRIDE_NAMES = (
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
)
REMOTE = re.compile(r"\w+://|git@")
MAX_CHAIN = 100
MAX_INCLUDES = 10_000
Services = dict[str, Service]


def project_variables(folder: Path, env_files: Sequence[Path], files: Files, outside: Variables = shell) -> Variables:
    """For the project that is started, whose env files this shell can choose too."""
    named = env_files or [Path(one) for one in os.environ.get("COMPOSE_ENV_FILES", "").split(",") if one]
    if not named and os.environ.get("COMPOSE_DISABLE_ENV_FILE", "").lower() in ("1", "t", "true"):
        return outside
    return _variables(folder, named, files, outside)


def _variables(folder: Path, env_files: Sequence[Path], files: Files, outside: Variables) -> Variables:
    """What `${NAME}` sees: `outside`, then the named env files or else the folder's .env."""
    paths = env_files or [path for path in [folder / ".env"] if path.is_file()]
    return EnvFiles([EnvFile.read(path, files) for path in paths], outside).under_outside if paths else outside


def files_in(folder: Path) -> list[Path]:
    """The Compose file of a folder, and the override that loads by itself."""
    main, override = (
        [folder / name for name in names if (folder / name).is_file()][:1] for names in (DEFAULT_NAMES, OVERRIDE_NAMES)
    )
    return main and main + override


def default_files(env_files: Sequence[Path]) -> list[Path]:
    """What Compose picks when it is given no file."""
    variables = project_variables(Path(), env_files, Files())
    if (named := variables("COMPOSE_FILE")) and named.value:
        separator = variables("COMPOSE_PATH_SEPARATOR")
        return [Path(name) for name in named.value.split((separator and separator.value) or os.pathsep)]
    return next(filter(None, map(files_in, (Path.cwd(), *Path.cwd().parents))), [])


class Loader:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.includes = 0

    def load(self, paths: Sequence[Path], context: Context, chain: tuple[Path, ...] = ()) -> Services:
        services: Services = {}
        for path in paths:
            for document in self.files.documents(path):
                included = self.included(document["include"], context, (*chain, _real(path)))
                written = document["services"]
                scope = _Scope(self.files, written, context, included)
                services = {} if written.tagged else services
                for name, node in written.entries().items():
                    if node.tagged:
                        services.pop(name, None)
                    elif name in services:
                        services[name] = services[name].cleared_by(node)
                for name in scope.names:
                    service = scope.service(name)
                    services[name] = (services[name].under(service) if name in services else service).settled()
        return services

    def included(self, includes: Node, context: Context, chain: tuple[Path, ...]) -> Services:
        services: Services = {}
        for include in includes.items():
            paths = [_local(node, context) for node in (include["path"] if include.is_mapping else include).items()]
            self.check_include(include, paths, chain)
            options = include if include.is_mapping else Node(None, include.file, include.line)
            folder = context.path(options["project_directory"]) if options["project_directory"] else paths[0].parent
            env_files = [context.path(node) for node in options["env_file"].items()]
            inner = Context(folder, _variables(folder, env_files, self.files, context.variables))
            for name, loaded in self.load(paths, inner, chain).items():
                service = loaded.included()
                services[name] = service.under_included(services[name]) if name in services else service
        return services

    def check_include(self, include: Node, paths: list[Path], chain: tuple[Path, ...]) -> None:
        self.includes += 1
        if not paths:
            raise include.wrong("needs a path")
        for path in map(_real, paths):
            if path in chain:
                raise include.wrong(f"goes in a circle: {' -> '.join(map(shown, (*chain[chain.index(path) :], path)))}")
        if len(chain) > MAX_CHAIN or self.includes > MAX_INCLUDES:
            raise include.wrong(f"passes the limit of {MAX_CHAIN} levels and {MAX_INCLUDES:,} includes")


class _Scope:
    """The services of one document, which `extends` may name."""

    def __init__(self, files: Files, written: Node, context: Context, included: Services) -> None:
        self.files, self.written, self.context, self.included = files, written, context, included
        self.nodes = {name: node for name, node in written.entries().items() if node}
        self.names = list(included | self.nodes)
        self.resolved: Services = {}
        self.others: dict[Path, _Scope] = {}

    def service(self, name: str, chain: tuple[tuple[str, str], ...] = ()) -> Service:
        if name not in self.nodes:
            return self.included[name]
        if name not in self.resolved:
            node = self.nodes[name]
            service = Service.written(node, self.context)
            if name in self.included:
                service = self.included[name].cleared_by(node).under(service)
            if node["extends"]:
                base = self.base(node["extends"], (*chain, (node.file, name)))
                service = base.cleared_by(node).under(service)._replace(node=node)
            self.resolved[name] = service
        return self.resolved[name]

    def base(self, extends: Node, chain: tuple[tuple[str, str], ...]) -> Service:
        if chain[-1] in chain[:-1]:
            raise extends.wrong(f"goes in a circle: {' -> '.join(name for _, name in chain[chain.index(chain[-1]) :])}")
        if len(chain) > MAX_CHAIN:
            raise extends.wrong(f"passes the limit of {MAX_CHAIN} levels")
        target = extends["service"] if extends.is_mapping else extends
        scope = self.other(_local(extends["file"], self.context)) if "file" in extends else self
        if (name := self.context.text(target)) not in scope.nodes and name not in scope.included:
            raise extends.wrong(f"names the service {target.text}, which {scope.written.file} does not have")
        return scope.service(name, chain)

    def other(self, path: Path) -> "_Scope":
        if path not in self.others:
            document = next(iter(self.files.documents(path)), Node(None, shown(path), 1))
            context = Context(path.parent, self.context.variables, foreign=True)
            self.others[path] = _Scope(self.files, document["services"], context, {})
        return self.others[path]


def _local(node: Node, context: Context) -> Path:
    if REMOTE.match(context.text(node)):
        raise node.wrong(
            "is remote, and cronctl reads only local files. Use `docker compose config | cronctl role check -`"
        )
    if not os.path.exists(path := context.path(node)):
        raise node.wrong(f"names {node.text}, which does not exist")
    return path


def _real(path: Path) -> Path:
    return path if path == STDIN else Path(os.path.realpath(path))
