"""Compose files to merged services: `include`, then `extends`, then each file over the one before."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from cronctl.config.deployment import COMPOSE_FILES
from cronctl.deployment.compose.context import ComposeContext
from cronctl.deployment.compose.service import Service
from cronctl.deployment.files import STDIN, DeploymentFiles, display_path
from cronctl.formats.env_file import EnvFiles
from cronctl.formats.nodes import Node
from cronctl.formats.variables import Variables, from_shell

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


def project_variables(
    folder: Path, env_files: Sequence[Path], files: DeploymentFiles, outside: Variables = from_shell
) -> Variables:
    """For the project that is started, whose env files this shell can choose too."""
    if not env_files:
        env_files = [Path(name) for name in os.environ.get("COMPOSE_ENV_FILES", "").split(",") if name]
    if not env_files and os.environ.get("COMPOSE_DISABLE_ENV_FILE", "").lower() in ("1", "t", "true"):
        return outside
    return _variables(folder, env_files, files, outside)


def _variables(folder: Path, env_files: Sequence[Path], files: DeploymentFiles, outside: Variables) -> Variables:
    """What `${NAME}` sees: `outside`, then the named env files or else the folder's .env."""
    paths = env_files or _first_present(folder, [".env"])
    if not paths:
        return outside
    return EnvFiles([files.compose_env_file(path) for path in paths], outside).get_outside_first


def compose_files_in(folder: Path) -> list[Path]:
    """The Compose file of a folder, and the override that loads by itself."""
    main = _first_present(folder, COMPOSE_FILES)
    if not main:
        return []
    return main + _first_present(folder, OVERRIDE_NAMES)


def _first_present(folder: Path, names: Sequence[str]) -> list[Path]:
    """A list of one file, or of none."""
    return [folder / name for name in names if (folder / name).is_file()][:1]


def default_files(env_files: Sequence[Path]) -> list[Path]:
    """What Compose picks when it is given no file."""
    variables = project_variables(Path(), env_files, DeploymentFiles())
    named = variables("COMPOSE_FILE")
    if named and named.value:
        separator = variables("COMPOSE_PATH_SEPARATOR")
        return [Path(name) for name in named.value.split((separator and separator.value) or os.pathsep)]
    for folder in (Path.cwd(), *Path.cwd().parents):
        found = compose_files_in(folder)
        if found:
            return found
    return []


class ProjectLoader:
    def __init__(self, files: DeploymentFiles) -> None:
        self.files = files
        self.include_count = 0

    def load(self, paths: Sequence[Path], context: ComposeContext, chain: tuple[Path, ...] = ()) -> Services:
        """`chain` has the files whose `include` led here."""
        services: Services = {}
        for path in paths:
            for document in self.files.documents(path):
                included = self._load_includes(document["include"], context, (*chain, _real_path(path)))
                resolver = _ExtendsResolver(self.files, document["services"], context, included)
                services = _after_resets(services, document["services"])
                for name in resolver.names:
                    service = resolver.service(name)
                    if name in services:
                        service = services[name].overridden_by(service)
                    services[name] = service.deduplicated()
        return services

    def _load_includes(self, includes: Node, context: ComposeContext, chain: tuple[Path, ...]) -> Services:
        services: Services = {}
        for include in includes.items():
            paths = [_local_path(node, context) for node in include.long_form("path").items()]
            self._check_include(include, paths, chain)
            folder = paths[0].parent
            env_files = []
            if include.is_mapping:
                if include["project_directory"]:
                    folder = context.path(include["project_directory"])
                env_files = [context.path(node) for node in include["env_file"].items()]
            inner = ComposeContext(folder, _variables(folder, env_files, self.files, context.variables))
            for name, loaded in self.load(paths, inner, chain).items():
                service = loaded.as_included()
                if name in services:
                    service = service.included_after(services[name])
                services[name] = service
        return services

    def _check_include(self, include: Node, paths: list[Path], chain: tuple[Path, ...]) -> None:
        self.include_count += 1
        if not paths:
            raise include.error("needs a path")
        for path in map(_real_path, paths):
            if path in chain:
                circle = (*chain[chain.index(path) :], path)
                raise include.error(f"goes in a circle: {' -> '.join(map(display_path, circle))}")
        if len(chain) > MAX_CHAIN or self.include_count > MAX_INCLUDES:
            raise include.error(f"passes the limit of {MAX_CHAIN} levels and {MAX_INCLUDES:,} includes")


def _after_resets(services: Services, later: Node) -> Services:
    """What is left of the earlier files' services, once a `later` file's !reset and !override have been applied."""
    if later.tagged:
        return {}
    kept = dict(services)
    for name, node in later.entries().items():
        if node.tagged:
            kept.pop(name, None)
        elif name in kept:
            kept[name] = kept[name].reset_by(node)
    return kept


class _ExtendsResolver:
    """The services of one document, each merged over what it includes and extends."""

    def __init__(self, files: DeploymentFiles, services: Node, context: ComposeContext, included: Services) -> None:
        self.files = files
        self.file = services.file
        self.context = context
        self.included = included
        self.nodes = {name: node for name, node in services.entries().items() if node}
        self.names = list(included | self.nodes)
        self.resolved: Services = {}
        self.other_files: dict[Path, _ExtendsResolver] = {}

    def service(self, name: str, chain: tuple[tuple[str, str], ...] = ()) -> Service:
        """`chain` has the file and name of each service whose `extends` led here."""
        if name not in self.nodes:
            return self.included[name]
        if name not in self.resolved:
            node = self.nodes[name]
            service = Service.parse(node, self.context)
            if name in self.included:
                service = self.included[name].reset_by(node).overridden_by(service)
            if node["extends"]:
                base = self._base(node["extends"], (*chain, (node.file, name)))
                service = base.reset_by(node).overridden_by(service)._replace(node=node)
            self.resolved[name] = service
        return self.resolved[name]

    def _base(self, extends: Node, chain: tuple[tuple[str, str], ...]) -> Service:
        if chain[-1] in chain[:-1]:
            circle = chain[chain.index(chain[-1]) :]
            raise extends.error(f"goes in a circle: {' -> '.join(name for _, name in circle)}")
        if len(chain) > MAX_CHAIN:
            raise extends.error(f"passes the limit of {MAX_CHAIN} levels")
        resolver = self
        if "file" in extends:
            resolver = self._resolver_for(_local_path(extends["file"], self.context))
        target = extends.long_form("service")
        name = self.context.text(target)
        if name not in resolver.nodes and name not in resolver.included:
            raise extends.error(f"names the service {target.text}, which {resolver.file} does not have")
        return resolver.service(name, chain)

    def _resolver_for(self, path: Path) -> "_ExtendsResolver":
        if path not in self.other_files:
            documents = self.files.documents(path) or [Node(None, display_path(path), 1)]
            context = ComposeContext(path.parent, self.context.variables, via_extends=True)
            self.other_files[path] = _ExtendsResolver(self.files, documents[0]["services"], context, {})
        return self.other_files[path]


def _local_path(node: Node, context: ComposeContext) -> Path:
    if REMOTE.match(context.text(node)):
        raise node.error(
            "is remote, and cronctl reads only local files. Use `docker compose config | cronctl role check -`"
        )
    path = context.path(node)
    if not os.path.exists(path):
        raise node.error(f"names {node.text}, which does not exist")
    return path


def _real_path(path: Path) -> Path:
    if path == STDIN:
        return path
    return Path(os.path.realpath(path))
