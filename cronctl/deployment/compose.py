"""A Compose project's services as containers."""

import os
import shlex
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from cronctl.deployment.compose_context import Context, Written
from cronctl.deployment.compose_environment import variable
from cronctl.deployment.compose_project import Loader
from cronctl.deployment.compose_service import Service, env_file_path
from cronctl.deployment.env_file import EnvFile, EnvFiles
from cronctl.deployment.files import Files, shown
from cronctl.deployment.processes import Container, Replicas, Setting, Variables, at
from cronctl.deployment.start_command import after_command
from cronctl.errors import CronctlError


def read_compose(
    paths: Sequence[Path], variables: Variables, profiles: Sequence[str], names: Sequence[str], files: Files
) -> list[Container]:
    if not profiles and (named := variables("COMPOSE_PROFILES")):
        profiles = [profile.strip() for profile in (named.value or "").split(",")]
    context = Context(paths[0].parent, variables)
    project = _Project(context, set(profiles), names, files)
    try:
        return [project.container(name, service) for name, service in Loader(files).load(paths, context).items()]
    except RecursionError:
        raise CronctlError(f"{shown(paths[0])}: a service is merged from too many definitions to follow.") from None


class _Project:
    def __init__(self, context: Context, profiles: set[str], names: Sequence[str], files: Files) -> None:
        self.context, self.profiles, self.names, self.files = context, profiles, names, files
        self.env_files: dict[tuple[Path, str, bool], EnvFile | Setting | None] = {}

    def container(self, name: str, service: Service) -> Container:
        profiles = [key[1] for key in service.parts if key[0] == "profiles"]
        written = " or ".join(part.node.text for part in service.listed("profiles"))
        active = not profiles or not self.profiles.isdisjoint([*profiles, "*"])
        return Container(
            name,
            service.node.place,
            self.settings(service) if active else self.idle_settings(service),
            _replicas(service) if active else Replicas(0, 0),
            image=_image(service),
            build=self.build(service),
            inactive=None if active else f"is behind the profile {written}",
        )

    def build(self, service: Service) -> str | None:
        if not service.listed("build"):
            return None
        written = service.parts.get(("build", "context"))
        folder = written.context.path(written.node) if written else self.context.folder
        dockerfile = os.path.abspath(folder / (service.text("build", "dockerfile") or "Dockerfile"))
        return f"{os.path.abspath(folder)} {dockerfile} {service.text('build', 'target')}"

    @cached_property
    def idle(self) -> "_Project":
        """A twin for the services that do not start, whose warnings nobody needs."""
        return _Project(self.context, self.profiles, self.names, Files())

    def idle_settings(self, service: Service) -> dict[str, Setting]:
        """These only help to recognise the application. Compose never opens an idle service's env files."""
        try:
            return self.idle.settings(service)
        except (CronctlError, OSError):
            return {}

    def settings(self, service: Service) -> dict[str, Setting]:
        own = partial(variable, service.environment, project=self.context.variables, warnings=self.files.warnings)

        def outside(name: str) -> Setting | None:
            found = self.context.variables(name) or own(name)
            return found if found and found.value is not None else None

        env_files = EnvFiles([file for part in service.listed("env_file") if (file := self.env_file(part))], outside)
        start = [part for key in ("entrypoint", "command") if (part := service.parts.get((key,))) and part.node]
        settings = {name: _started(start, name, own(name) or env_files.own(name)) for name in self.names}
        return {name: setting for name, setting in settings.items() if setting}

    def env_file(self, part: Written) -> EnvFile | Setting | None:
        entry, context = part.node, part.context
        node = env_file_path(entry)
        required = not ("required" in entry and context.text(entry["required"]).lower() in ("false", "no", "n", "off"))
        raw = "format" in entry and context.text(entry["format"]) == "raw"
        key = context.folder, f"{raw} {context.text(node)}", required
        if key not in self.env_files:
            if os.path.exists(path := context.path(node)):
                self.env_files[key] = EnvFile.read(path, self.files, raw=raw)
            elif required:
                self.files.warnings.append(f"{at(node.place)}: the env file {node.text} is not here.")
                note = f"it may come from the env file {node.text}, which is not here"
                self.env_files[key] = Setting("", node.place, note, unknown=True, guessed=True)
            else:
                self.env_files[key] = None
        return self.env_files[key]


def _started(parts: list[Written], name: str, given: Setting | None) -> Setting | None:
    """The variable after the service's entrypoint and command."""
    if not (naming := [part for part in parts if name in str(part.node.value)]):
        return given
    words: list[str] = []
    private = False
    for part in parts:
        for node in part.node.items():
            setting = part.context.setting(node)
            private |= setting.private
            try:
                words += [setting.value or ""] if part.node.is_list else shlex.split(setting.value or "")
            except ValueError:
                raise node.wrong("has a quote that is not closed") from None
    return after_command(words, Setting("", naming[-1].node.place, private=private), name, given)


def _image(service: Service) -> str | None:
    """Services that take their image from one variable share it, whether or not the variable is set here."""
    part = service.parts.get(("image",))
    return part and (part.context.text(part.node).strip("/:") or part.node.text)


def _replicas(service: Service) -> Replicas:
    parts = [part for key in (("scale",), ("deploy", "replicas")) if (part := service.parts.get(key))]
    counts = {part.node.count(part.context.text(part.node)) for part in parts}
    if len(counts) > 1:
        raise parts[0].node.wrong(f"differs from deploy.replicas at {at(parts[1].node.place)}, which Compose refuses")
    if service.text("deploy", "mode") == "global":
        return Replicas(1, None, service.parts["deploy", "mode"].node.place, "one on each node")
    return Replicas(min(counts), max(counts), parts[0].node.place) if parts else Replicas()
