"""A Compose project's services as containers."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from cronctl.deployment.compose.context import ComposeContext, ComposeValue
from cronctl.deployment.compose.environment import find_variable
from cronctl.deployment.compose.project import ProjectLoader
from cronctl.deployment.compose.service import Service
from cronctl.deployment.files import DeploymentFiles, display_path
from cronctl.deployment.launch.command import UNKNOWN
from cronctl.deployment.processes import Build, Container, Replicas, Startup
from cronctl.errors import CronctlError
from cronctl.formats.env_file import EnvFile, EnvFiles
from cronctl.formats.nodes import Node
from cronctl.formats.variables import EnvValue, Variables, look_up

FALSE_WORDS = ("false", "no", "n", "off")
SOURCE_MARKS = ("package.json", "pyproject.toml", "requirements.txt", "manage.py", "__init__.py", "main.ts")


def read_compose(
    paths: Sequence[Path], variables: Variables, profiles: Sequence[str], names: Sequence[str], files: DeploymentFiles
) -> list[Container]:
    named = variables("COMPOSE_PROFILES") or EnvValue("")
    enabled = {*(profiles or (named.value or "").replace(",", " ").split())}
    context = ComposeContext(paths[0].parent, variables)
    active_reader = _VariableReader(variables, files)
    inactive_reader = _VariableReader(variables, DeploymentFiles())  # whose warnings nobody needs
    containers = []
    try:
        for name, service in ProjectLoader(files).load(paths, context).items():
            why_inactive = _why_inactive(service, enabled)
            if why_inactive:
                values, startup, replicas = inactive_reader.read_if_possible(service, names), Startup(), Replicas(0, 0)
            else:
                startup, replicas = active_reader.startup(service), _replicas(service)
                values = look_up(names, startup.variables)
            container = Container(
                name,
                service.node.place,
                values,
                replicas,
                _image(service),
                _build(service, context.folder),
                why_inactive=why_inactive,
                startup=startup,
                mounts_source=_mounts_source(service),
            )
            containers.append(container)
    except RecursionError:
        raise CronctlError(
            f"{display_path(paths[0])}: a service is merged from too many definitions to follow."
        ) from None
    return containers


def _why_inactive(service: Service, enabled: set[str]) -> str | None:
    profiles = service.values("profiles")
    if not profiles or "*" in enabled or any(profile.text in enabled for profile in profiles):
        return None
    return f"is behind the profile {' or '.join(profile.node.text for profile in profiles)}"


def _image(service: Service) -> str | None:
    """Services that take their image from one variable share it, whether or not the variable is set here."""
    image = service.fields.get(("image",))
    if not image:
        return None
    return image.text.strip("/:") or image.node.text


def _build(service: Service, project_folder: Path) -> Build | None:
    if not service.values("build"):
        return None
    folder = project_folder
    written = service.fields.get(("build", "context"))
    if written:
        folder = written.context.path(written.node)
    dockerfile = folder / (service.text("build", "dockerfile") or "Dockerfile")
    return Build(folder.resolve(), dockerfile.resolve(), service.text("build", "target"))


def _mounts_source(service: Service) -> bool:
    """`.:/app` or `./backend:/code`, and not `./media:/app/media`."""
    for volume in service.values("volumes"):
        source = volume.node.long_form("source").text.partition(":")[0]
        folder = volume.context.folder / source
        if source.startswith(".") and any(os.path.exists(folder / name) for name in SOURCE_MARKS):
            return True
    return False


def _replicas(service: Service) -> Replicas:
    written = [service.fields[key] for key in (("scale",), ("deploy", "replicas")) if key in service.fields]
    counts = [value.node.count(value.text) for value in written]
    if len(set(counts)) > 1:
        scale, replicas = written
        raise scale.node.error(f"differs from deploy.replicas at {replicas.node.place}, which Compose refuses")
    if service.text("deploy", "mode") == "global":
        return Replicas(1, None, service.fields["deploy", "mode"].node.place, "one on each node")
    if not written:
        return Replicas()
    return Replicas(counts[0], counts[0], written[0].node.place)


class _VariableReader:
    """Works out a service's variables: its env files, then `environment`."""

    def __init__(self, project: Variables, files: DeploymentFiles) -> None:
        self.project = project
        self.files = files
        self.env_files: dict[tuple[Path, str, bool, bool], EnvFile | EnvValue | None] = {}

    def startup(self, service: Service) -> Startup:
        words: dict[str, tuple[str, ...]] = {}
        place, is_private = None, False
        for key in ("entrypoint", "command"):
            for part in service.values(key):
                if part.node:
                    expanded = [part.context.interpolate(node, UNKNOWN) for node in part.node.items()]
                    words[key] = _words(part.node, [value.value or "" for value in expanded])
                    place, is_private = part.node.place, is_private or any(value.private for value in expanded)
        return Startup(words.get("entrypoint"), words.get("command"), self._given(service), None, place, is_private)

    def _given(self, service: Service) -> Variables:
        def in_environment(name: str) -> EnvValue | None:
            return find_variable(service.environment, name, self.project, self.files.warnings)

        def seen_by_env_files(name: str) -> EnvValue | None:
            found = self.project(name) or in_environment(name)
            if found and found.value is None:
                return None
            return found

        listed = map(self._env_file, service.values("env_file"))
        env_files = EnvFiles([file for file in listed if file], seen_by_env_files)
        return lambda name: in_environment(name) or env_files.get(name)

    def read_if_possible(self, service: Service, names: Sequence[str]) -> dict[str, EnvValue]:
        """Compose never opens an inactive service's env files. Its variables only help to recognise the application."""
        try:
            return look_up(names, self._given(service))
        except (CronctlError, OSError):
            return {}

    def _env_file(self, item: ComposeValue) -> EnvFile | EnvValue | None:
        """An unknown value for a required file that is not here, and None for an optional one."""
        entry, context = item
        node = entry.long_form("path")
        is_optional = "required" in entry and context.text(entry["required"]).lower() in FALSE_WORDS
        is_raw = "format" in entry and context.text(entry["format"]) == "raw"
        key = context.folder, context.text(node), is_raw, is_optional
        if key not in self.env_files:
            path = context.path(node)
            if os.path.exists(path):
                self.env_files[key] = self.files.compose_env_file(path, raw=is_raw)
            elif is_optional:
                self.env_files[key] = None
            else:
                self.files.warnings.append(f"{node.place}: the env file {node.text} is not here.")
                note = f"it may come from the env file {node.text}, which is not here"
                self.env_files[key] = EnvValue("", node.place, note, unknown=True, guessed=True)
        return self.env_files[key]


def _words(command: Node, texts: list[str]) -> tuple[str, ...]:
    if command.is_list:
        return tuple(texts)
    try:
        return tuple(shlex.split(" ".join(texts)))
    except ValueError:
        raise command.error("has a quote that is not closed") from None
